"""Builds a patched image, and runs the suites inside one."""

import hashlib
import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
from collections.abc import Collection
from dataclasses import dataclass
from importlib.metadata import distribution, version
from pathlib import Path
from tempfile import TemporaryDirectory

from . import DATA, Error
from .apply import apply
from .patch import Patch, paths_of
from .series import Series
from .tree import Tree

_RECIPES = DATA / "docker"
# Pytest and what it imports. All are pure Python, so the host can lend them to any image.
_PYTEST = ("pytest", "pluggy", "iniconfig", "packaging", "pygments")
# Passed by name, so that no value appears in a command line.
_FORWARDED = ("HF_TOKEN", "HF_ENDPOINT", "HF_HUB_OFFLINE", "STREAMFIX_CASES")


@dataclass(frozen=True)
class Engine:
    program: str
    platform: str | None

    @classmethod
    def find(cls, program: str | None, platform: str | None) -> "Engine":
        candidates = [program] if program else ["docker", "podman"]
        for candidate in filter(shutil.which, candidates):
            if subprocess.run([candidate, "info"], capture_output=True).returncode == 0:
                return cls(candidate, platform)
        tried = " or ".join(f"`{candidate} info`" for candidate in candidates)
        raise Error(f"no container engine answers to {tried}")

    def command(self, verb: str, *args: str) -> list[str]:
        platform = [f"--platform=linux/{self.platform}"] if self.platform else []
        return [self.program, verb, *platform, *args]

    def has(self, image: str) -> bool:
        inspect = [self.program, "image", "inspect", image]
        return subprocess.run(inspect, capture_output=True).returncode == 0

    def gpu_options(self) -> list[str]:
        is_podman = "podman" in Path(self.program).name
        return ["--device=nvidia.com/gpu=all" if is_podman else "--gpus=all", "--ipc=host"]


def default_tag(series: Series, release: str) -> str:
    return f"localhost/streamfix/{series.project}:{release}"


def build(
    series: Series,
    engine: Engine,
    base: str,
    tag: str | None,
    only: Collection[str],
    skip: Collection[str],
) -> None:
    """Patch the base's own files here, where git is, and lay the results over the base."""
    with TemporaryDirectory(prefix="streamfix-") as folder:
        context = Path(shutil.copytree(_RECIPES, Path(folder, "context")))
        tree = Tree(Path(folder, "tree"))
        paths = paths_of(map(Patch.load, series.folder.rglob("*.patch")))
        site = _copy_out(engine, base, series.project, [series.version_file, *paths], tree.root)
        release, before = tree.release(series), tree.read(paths)
        patches = apply(series, tree, release, only, skip)

        changed = {path: new for path, new in tree.read(paths).items() if new != before[path]}
        Tree(context / "files").replace(changed)
        expected = {p: (old := before[p]) and hashlib.sha256(old).hexdigest() for p in changed}
        (context / "expected.json").write_text(json.dumps(expected))
        tag = tag or default_tag(series, release)
        labels = {
            "org.opencontainers.image.base.name": base,
            "streamfix.version": version("streamfix"),
            "streamfix.patches": ",".join(patch.name for patch in patches),
        }
        args = [f"--tag={tag}", f"--build-arg=BASE={base}", f"--build-arg=SITE={site}"]
        args += [f"--label={key}={value}" for key, value in labels.items()]
        # Podman's own default format would drop the base's SHELL and HEALTHCHECK.
        env = os.environ | {"BUILDAH_FORMAT": "docker"}
        sys.stdout.flush()
        if subprocess.run(engine.command("build", *args, str(context)), env=env).returncode:
            raise Error(f"{engine.program} could not build {tag}")
    print(f"Built {tag}")


def _copy_out(engine: Engine, base: str, project: str, paths: list[str], folder: Path) -> str:
    """Copy `paths` from the base's installed package to `folder`; return where they came from."""
    print(f"Reading {project} in {base}", file=sys.stderr)
    script = (_RECIPES / "locate.py").read_text(encoding="utf-8")
    args = ["--rm", "--network=none", "--entrypoint=python3", "--", base, "-c", script]
    done = subprocess.run(engine.command("run", *args, project, *paths), stdout=subprocess.PIPE)
    if done.returncode:
        raise Error(f"cannot read the {project} package in {base}")
    site, _, archive = done.stdout.partition(b"\n")
    (folder / project).mkdir(parents=True)
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(folder, filter="data")
    return site.decode()


def run_suite(engine: Engine, image: str, options: list[str], pytest_args: list[str]) -> int:
    """Run pytest in `image`, on its installed package. The host lends the suites and pytest."""
    hub = Path(os.environ.get("HF_HOME", "~/.cache/huggingface"), "hub")
    models = Path(os.environ.get("HF_HUB_CACHE", hub)).expanduser().resolve()
    models.mkdir(parents=True, exist_ok=True)
    args = ["--rm", "--init", "--security-opt=label=disable", "--workdir=/streamfix"]
    for name in ("docker", "tests", "tensorrt_llm_tests", "vllm_tests"):
        args.append(f"--volume={DATA / name}:/streamfix/{name}:ro")
    for tool in map(distribution, _PYTEST):
        for name in sorted({file.parts[0] for file in tool.files or ()} - {"..", "__pycache__"}):
            args.append(f"--volume={tool.locate_file(name)}:/streamfix-tools/{name}:ro")
    args += [f"--volume={models}:/streamfix-models", "--env=HF_HUB_CACHE=/streamfix-models"]
    args += [f"--env={name}" for name in _FORWARDED if name in os.environ]
    args += [*options, "--entrypoint=bash", "--", image, "docker/run-tests.sh", *pytest_args]
    return subprocess.run(engine.command("run", *args)).returncode
