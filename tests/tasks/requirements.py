"""Prints the requirements that the default vLLM pin lists for itself."""

from streamfix import sources
from streamfix.series import Series

from .trees import not_run

if __name__ == "__main__":
    series = Series.load("vllm")
    try:
        print((sources.fetch(series, series.default) / "requirements" / "common.txt").read_text())
    except sources.Unreachable as error:
        not_run("the installation of vLLM's requirements", error)
