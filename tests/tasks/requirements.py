"""Installs the requirements that the default vLLM pin lists for itself."""

import subprocess
import sys

from streamfix import sources
from streamfix.series import Series

from .trees import not_run

if __name__ == "__main__":
    series = Series.load("vllm")
    try:
        listed = sources.fetch(series, series.default) / "requirements" / "common.txt"
        install = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "-r", listed.name]
        sys.exit(subprocess.run(install, cwd=listed.parent).returncode)
    except sources.Unreachable as error:
        not_run("the installation of vLLM's requirements", error)
