"""The `streamfix` command."""

import json
import os
import shutil
import sys
import tomllib
from argparse import REMAINDER, ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import asdict, fields
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from packaging.version import Version

from . import DATA, Error, image, pr, sources, status
from .apply import apply, revert
from .checkout import Checkout, open_tree
from .export import export
from .series import PROJECTS, Series
from .suite import with_python
from .table import print_table
from .tree import top_of


def _root(series: Series, args: Namespace, otherwise: Callable[[Series, str], Path]) -> Path:
    if args.installed:
        return sources.installed(series.project, args.python)
    if args.path:
        return top_of(args.path, series.project)
    return otherwise(series, args.release or series.default)


def _apply(series: Series, args: Namespace) -> None:
    """apply the series: one commit a patch on a git checkout, else to the files"""
    tree = open_tree(_root(series, args, sources.working_copy))
    release = args.release or tree.release(series)
    print(f"{series.project} {release} in {tree.root}", flush=True)
    apply(series, tree, release, args.patch, args.skip, args.resolve)


def _revert(series: Series, args: Namespace) -> None:
    """take the series out again"""
    tree = open_tree(_root(series, args, sources.working_copy))
    revert(series, tree, args.release or tree.release(series), args.skip)


def _export(series: Series, args: Namespace) -> None:
    """write a checkout's commits to patches/ in the current directory"""
    series = Series.load(series.project, Path.cwd())
    tree = Checkout(top_of(args.path, series.project))
    export(series, tree, args.release or tree.release(series), args.base, args.pin)


def _status(series: Series, args: Namespace) -> int:
    """say of each patch: applied, applies, conflicts or fixed upstream"""
    with TemporaryDirectory(prefix="streamfix-") as folder:
        if args.ref:
            sources.clone(series, args.ref, root := Path(folder))
        else:
            root = _root(series, args, sources.fetch)
        release = args.release or open_tree(root).release(series)
        rows = status.status(series, root, release, with_python(args.python))
    if args.json:
        report = {"project": series.project, "release": release, "patches": [*map(asdict, rows)]}
        print(json.dumps(report, indent=2))
    else:
        print(f"{series.project} {args.ref or f'{release} in {root}'}")
        print_table(("Patch", "State", "Note"), [(r.patch, r.state, r.note) for r in rows])
    return status.exit_code(rows)


def _pr(series: Series, args: Namespace) -> None:
    """make a branch and a description for one patch's upstream pull request"""
    options = pr.Options(*(getattr(args, field.name) for field in fields(pr.Options)))
    tree = Checkout(top_of(args.path, series.project))
    pr.prepare(series, tree, args.patch, options, with_python(args.python))


def _base_image(series: Series, args: Namespace) -> str:
    return series.image.format(release=args.release or series.default)


def _build_image(series: Series, args: Namespace) -> None:
    """build the patched image"""
    engine = image.Engine.find(args.engine, args.platform)
    base = args.base or _base_image(series, args)
    image.build(series, engine, base, args.tag, args.patch, args.skip)


def _run_in_image(series: Series, args: Namespace, suite: str, env: dict[str, str]) -> int:
    engine = image.Engine.find(args.engine, args.platform)
    patched = image.default_tag(series, args.release or series.default)
    name = args.tag or (_base_image(series, args) if args.unpatched else patched)
    if not (args.tag or args.unpatched or engine.has(name)):
        raise Error(f"{engine.program} has no image {name}; run build-image first")
    options = [f"--env={key}={value}" for key, value in env.items() if value]
    options += engine.gpu_options() if args.command == "gpu" else []
    return image.run_suite(engine, name, options, [suite, *args.pytest])


def _test_image(series: Series, args: Namespace) -> int:
    """run the CPU suite inside the image"""
    env = {"STREAMFIX_CUDA_STUB": series.cuda_stub}
    return _run_in_image(series, args, f"{series.project}_tests", env)


def _gpu(series: Series, args: Namespace) -> int:
    """run the GPU suite inside the image"""
    profiles = tomllib.loads(
        (DATA / "tests" / "shared" / "profiles.toml").read_text(encoding="utf-8")
    )
    if args.profile not in profiles:
        raise Error(f"there is no profile {args.profile}; choose from {', '.join(profiles)}")
    env = {"STREAMFIX_PROFILE": args.profile, "STREAMFIX_MODEL": args.model}
    return _run_in_image(series, args, f"{series.project}_tests/gpu", env)


def release(text: str) -> str:
    return text if text == "latest" else Version(text).public


def program(name: str) -> str:
    """Absolute, as tests run in another folder; not resolved, as a venv's Python is a link."""
    return os.path.abspath(shutil.which(name) or name)


def _parser() -> ArgumentParser:
    parser = ArgumentParser(prog="streamfix", description="Patches for TensorRT-LLM and vLLM.")
    parser.add_argument("--version", action="version", version=version("streamfix"))
    commands = parser.add_subparsers(dest="command", required=True)

    def command(run: Callable[[Series, Namespace], int | None]) -> ArgumentParser:
        name = run.__name__[1:].replace("_", "-")
        sub = commands.add_parser(name, help=run.__doc__, description=run.__doc__)
        sub.set_defaults(run=run)
        sub.add_argument("project", choices=PROJECTS)
        sub.add_argument("--release", type=release, help="default: the tree's, or else the pin")
        return sub

    apply, revert, export, status, pr = map(command, (_apply, _revert, _export, _status, _pr))
    build, test, gpu = map(command, (_build_image, _test_image, _gpu))
    flag = "store_true"
    names: dict[str, Any] = {"action": "append", "default": [], "metavar": "NAME"}

    for sub in (apply, revert, status):
        where = sub.add_mutually_exclusive_group()
        where.add_argument("path", nargs="?", type=Path, help="default: fetch the release")
        where.add_argument("--installed", action=flag, help="the package that --python imports")
        if sub is status:
            where.add_argument("--ref", help="fetch this branch, tag or commit from upstream")
    for sub in (export, pr):
        sub.add_argument("path", type=Path, help="a git checkout of upstream")
    for sub in (apply, revert, status, pr):
        sub.add_argument("--python", type=program, default=sys.executable, help="default: our own")
    for sub in (apply, build):
        sub.add_argument("--patch", **names, help="only this patch and those that it needs")
    for sub in (apply, revert, pr, build):
        sub.add_argument("--skip", **names, help="leave this patch out")
    for sub in (build, test, gpu):
        sub.add_argument("--tag", help="default: localhost/streamfix/PROJECT:RELEASE")
        sub.add_argument("--platform", choices=("amd64", "arm64"), help="default: the engine's")
        sub.add_argument("--engine", help="docker or podman; default: the first that answers")
    for sub in (test, gpu):
        sub.add_argument("--unpatched", action=flag, help="test upstream's image instead")
        sub.add_argument("--pytest", nargs=REMAINDER, default=[], help="the rest goes to pytest")

    apply.add_argument("--resolve", action=flag, help="merge, and leave a conflict for git")
    export.add_argument("--base", help="the commit under the series; default: found by subjects")
    export.add_argument("--pin", action=flag, help="make the checkout's release the default pin")
    status.add_argument("--json", action=flag, help="print JSON instead of a table")
    pr.add_argument("patch", help="its name in patches/series.toml")
    pr.add_argument("--upstream", help="remote or URL; default: `upstream`, or else the project's")
    pr.add_argument("--fork", default="origin", help="the remote to push to; default: origin")
    pr.add_argument("--branch", help="default: streamfix/PATCH")
    pr.add_argument("--signoff", action=flag, help="sign off as your own git identity")
    pr.add_argument("--despite-duplicate", action=flag, help="go on though upstream has a PR")
    build.add_argument("--base", help="default: upstream's image of the release")
    gpu.add_argument("--profile", required=True, help="h200 or gb10")
    gpu.add_argument("--model", help="default: the profile's")
    return parser


def _parse() -> Namespace:
    parser = _parser()
    args, rest = parser.parse_known_args()
    # Argparse in Python 3.11 misses an optional PATH that comes after an option.
    lacks_path = getattr(args, "path", "") is None and not (args.installed or vars(args).get("ref"))
    if lacks_path and rest and not rest[0].startswith("-"):
        args.path = Path(rest.pop(0))
    if rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    return args


def main() -> int:
    args = _parse()
    try:
        series = Series.load(args.project)
        if args.release == "latest":
            args.release = sources.latest(series)
        return args.run(series, args) or 0
    except (Error, OSError) as error:
        print(f"streamfix: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("streamfix: interrupted", file=sys.stderr)
        return 130
