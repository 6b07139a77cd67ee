"""Builds a patched image, and runs the suites inside one."""

import hashlib
import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tomllib
from argparse import Namespace
from importlib.metadata import distribution
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from . import DATA, Error
from .apply import Choice, apply
from .files import read_files, write_files
from .patch import paths_of
from .series import Series
from .tree import Tree

PROFILES = list(tomllib.loads((DATA / "tests/shared/profiles.toml").read_text(encoding="utf-8")))
_TAG = "localhost/streamfix/{}:{}"
# Pytest and what it imports. All are pure Python, so the host can lend them to any image.
_PYTEST = ("pytest", "pluggy", "iniconfig", "packaging", "pygments")
# Passed by name, so that no value appears in a command line.
_FORWARDED = ("HF_TOKEN", "HF_ENDPOINT", "HF_HUB_OFFLINE", "STREAMFIX_CASES")


class Engine:
    def __init__(self, program: str | None, platform: str | None) -> None:
        self.platform = [f"--platform=linux/{platform}"] if platform else []
        candidates = [program] if program else ["docker", "podman"]
        for self.program in filter(shutil.which, candidates):
            if self.ask("info") is not None:
                return
        raise Error(f"no container engine answers to `{' info` or `'.join(candidates)} info`")

    def command(self, verb: str, *args: str) -> list[str]:
        return [self.program, verb, *self.platform, *args]

    def ask(self, *args: str) -> str | None:
        done = subprocess.run([self.program, *args], capture_output=True, text=True)
        return None if done.returncode else done.stdout.strip()


def build(series: Series, engine: Engine, base: str, tag: str | None, choice: Choice) -> None:
    """Patch the base's own files here, where git is, and lay the results over the base."""
    with TemporaryDirectory(prefix="streamfix-") as folder:
        context = Path(shutil.copytree(DATA / "docker", Path(folder, "context")))
        site, paths = _copy_out(engine, base, tree := Tree(series, Path(folder, "tree").resolve()))
        before = read_files(tree.root, paths)
        apply(tree, tree.release(), choice)

        changed = {p: new for p, new in read_files(tree.root, paths).items() if new != before[p]}
        removed = [path for path, new in changed.items() if new is None]
        write_files(context / "files", {p: changed[p] for p in changed if p not in removed})
        expected = {p: (old := before[p]) and hashlib.sha256(old).hexdigest() for p in changed}
        (context / "expected.json").write_text(json.dumps(expected))
        tag, record = tag or _TAG.format(series.project, tree.release()), tree.record()
        user = engine.ask("image", "inspect", "--format={{.Config.User}}", "--", base) or "0"
        values = {"BASE": base, "SITE": site, "REMOVED": " ".join(removed), "BASE_USER": user}
        args = [f"--tag={tag}", f"--target={'pruned' if removed else 'patched'}"]
        args += [f"--build-arg={key}={value}" for key, value in values.items()]
        args += [f"--label=org.opencontainers.image.base.name={base}"]
        args += [f"--label=streamfix.version={record.streamfix}"]
        args += [f"--label=streamfix.patches={','.join(record.patches)}", str(context)]
        # Only buildx's default driver stores an image unasked. The old builder has no such flag.
        load = ["--load"] * ("--load" in (engine.ask("build", "--help") or ""))
        # Podman's own default format would drop the base's SHELL and HEALTHCHECK.
        env = os.environ | {"BUILDAH_FORMAT": "docker"}
        failed = subprocess.run(engine.command("build", *load, *args), env=env).returncode
        if failed or not engine.ask("image", "inspect", tag):
            raise Error(f"{engine.program} could not build and store {tag}")
    print(f"Built {tag}")


def _copy_out(engine: Engine, image: str, tree: Tree) -> tuple[str, set[str]]:
    """Fill `tree` with the image's files that matter. Returns their folder there, and the paths."""
    series, script = tree.series, (DATA / "docker/locate.py").read_text(encoding="utf-8")
    print(f"Reading {series.project} in {image}", file=sys.stderr)
    args = ["--rm", "--network=none", "--entrypoint=python3", "--", image, "-c", script]
    args += [series.project, f"{series.project}-*.dist-info/RECORD", series.version_file]
    paths = {tree.record_path, *series.unrecorded, *paths_of(series.stored().values())}
    while True:
        done = subprocess.run(engine.command("run", *args, *paths), stdout=subprocess.PIPE)
        if done.returncode:
            raise Error(f"cannot read the {series.project} package in {image}")
        site, _, archive = done.stdout.partition(b"\n")
        with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
            names = [name for name in tar.getnames() if name[0] != "/" and ".." not in name]
            write_files(tree.root, {n: f.read() for n in names if (f := tar.extractfile(n))})
        if paths >= (recorded := set(tree.record().files)):
            return site.decode(), paths
        paths |= recorded


def _tests_for(series: Series, engine: Engine, image: str) -> list[str]:
    """Pytest's arguments for the whole suite or, if the record has less, for just those patches."""
    with TemporaryDirectory(prefix="streamfix-") as folder:
        _copy_out(engine, image, tree := Tree(series, Path(folder)))
        held, (patches, left_out) = tree.record().patches, series.select(tree.release())
    if held.keys() - series.entries:
        raise Error(f"another streamfix made {image}; test it with that one, or build it again")
    if held and any(patch.name not in held for patch in patches):
        return [series.entries[name].test for name in held]
    return [f"{series.project}_tests", *(f"--ignore={series.entries[n].test}" for n in left_out)]


def test(series: Series, engine: Engine, options: Namespace) -> int:
    """Run pytest in the image, on its installed package. The host lends the suites and pytest."""
    release = options.release or series.default
    base, patched = series.image.format(release=release), _TAG.format(series.project, release)
    image = options.tag or (base if options.unpatched else patched)
    if image == patched and not engine.ask("image", "inspect", image):
        raise Error(f"{engine.program} has no image {image}; run build-image first")
    if not find_spec("pytest"):
        raise Error("this needs pytest beside streamfix: pip install pytest")
    hub = Path(os.environ.get("HF_HOME", "~/.cache/huggingface"), "hub")
    models = Path(os.environ.get("HF_HUB_CACHE", hub)).expanduser().resolve()
    models.mkdir(parents=True, exist_ok=True)
    args = ["--rm", "--init", "--security-opt=label=disable", "--workdir=/streamfix"]
    lent = [DATA / name for name in ("docker", "tests", f"{series.project}_tests")]
    args += [f"--volume={f}:/streamfix/{f.name}:ro" for f in [*lent, Path(__file__).parent]]
    for tool in map(distribution, _PYTEST):
        for name in sorted({file.parts[0] for file in tool.files or ()} - {"..", "__pycache__"}):
            args.append(f"--volume={tool.locate_file(name)}:/streamfix-tools/{name}:ro")
    args += [f"--volume={models}:/streamfix-models", "--env=HF_HUB_CACHE=/streamfix-models"]
    args += [f"--env={name}" for name in _FORWARDED if name in os.environ]
    if options.command == "gpu":
        is_podman = "podman" in Path(engine.program).name
        args += ["--device=nvidia.com/gpu=all" if is_podman else "--gpus=all", "--ipc=host"]
        args += [f"--env=STREAMFIX_PROFILE={options.profile}"]
        args += [f"--env=STREAMFIX_MODEL={options.model or ''}"]
        tests = [f"{series.project}_tests/gpu"]
    else:
        args += [f"--env=STREAMFIX_CUDA_STUB={series.cuda_stub}"]
        tests = _tests_for(series, engine, image)
    args += ["--entrypoint=bash", "--", image, "docker/run-tests.sh", *tests, *options.pytest]
    return subprocess.run(engine.command("run", *args)).returncode
