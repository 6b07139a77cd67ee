"""The `streamfix` command."""

import json
import os
import shutil
import sys
from argparse import REMAINDER, ArgumentParser, Namespace
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from packaging.version import Version

from . import Error, check, image, pr, print_table, sources, status
from .apply import apply, revert
from .checkout import Checkout, open_tree
from .export import export
from .series import MANIFEST, PROJECTS, Series
from .suite import spawn
from .tree import Tree


def _tree(series: Series, args: Namespace, otherwise: Callable[[Series, str], Path]) -> Tree:
    path = sources.installed(series.project, args.python) if args.installed else args.path
    return open_tree(series, path or otherwise(series, args.release or series.default))


def _apply(series: Series, args: Namespace) -> None:
    """bring a tree to the series, or to a part of it: as commits on a git checkout"""
    tree = _tree(series, args, sources.working_copy)
    release = args.release or tree.release()
    print(f"{series.project} {release} in {tree.root}", flush=True)
    apply(tree, release, (args.patch, args.skip, args.fixed), args.resolve)


def _revert(series: Series, args: Namespace) -> None:
    """take out all that the tree's record lists"""
    revert(_tree(series, args, sources.working_copy))


def _export(series: Series, args: Namespace) -> None:
    """write a checkout's commits to patches/ in the current directory"""
    tree = Checkout(series, open_tree(series, args.path).root)
    export(tree, args.release or tree.release(), args.base, args.pin)


def _status(series: Series, args: Namespace) -> int:
    """say what a tree holds, and whether each other patch applies"""
    with TemporaryDirectory(prefix="streamfix-") as folder:
        if args.ref:
            args.path = Path(folder)
            sources.clone(series, args.ref, args.path)
        tree = _tree(series, args, sources.fetch)
        release, by = args.release or tree.release(), tree.record().streamfix or None
        rows = status.status(tree, release, partial(spawn, args.python))
    tested = release in series.supported
    if args.json:
        report = {"project": series.project, "release": release, "tested": tested, "patched_by": by}
        print(json.dumps(report | {"patches": [*map(vars, rows)]}, indent=2))
    else:
        notes = ", an untested release" * (not tested) + f", patched by streamfix {by}" * bool(by)
        print(f"{series.project} {args.ref or f'{release} in {tree.root}'}{notes}")
        print_table(("Patch", "State", "Note"), [(r.patch, r.state, r.note) for r in rows])
    return status.exit_code(rows)


def _pr(series: Series, args: Namespace) -> None:
    """make a branch and a description for a patch's pull request, or list the queue"""
    release = args.release or series.main or series.default
    tree = args.path and Checkout(series, open_tree(series, args.path).root)
    if not args.patch:
        return print_table(("Patch", "Kind", "State", "Note"), pr.queue(series, release))
    pr.prepare(tree, args.patch, release, args)


def _build_image(series: Series, args: Namespace) -> None:
    """build the patched image"""
    base = args.base or series.image.format(release=args.release or series.default)
    engine = image.Engine(args.engine, args.platform)
    image.build(series, engine, base, args.tag, (args.patch, args.skip, args.fixed))


def _test_image(series: Series, args: Namespace) -> int:
    """run the CPU tests of what the image holds, inside it"""
    return image.test(series, image.Engine(args.engine, args.platform), args)


def release(text: str) -> str:
    return text if text == "latest" else Version(text).public


def program(name: str) -> str:
    """Absolute, as tests run in another folder; not resolved, as a venv's Python is a link."""
    return os.path.abspath(shutil.which(name) or name)


def _parse() -> Namespace:
    parser = ArgumentParser(prog="streamfix", description="Patches for TensorRT-LLM and vLLM.")
    parser.add_argument("--version", action="version", version=version("streamfix"))
    commands = parser.add_subparsers(dest="command", required=True)
    check.add_arguments(commands.add_parser("check", help="say which faults a live server has"))

    def command(run: Callable[..., int | None], name: str = "", about: str = "") -> ArgumentParser:
        name, about = name or run.__name__[1:].replace("_", "-"), about or str(run.__doc__)
        sub = commands.add_parser(name, help=about, description=about)
        sub.set_defaults(run=run)
        sub.add_argument("project", choices=PROJECTS)
        sub.add_argument("--release", type=release, help="default: the tree's, or else the pin")
        return sub

    apply, revert, export, status, pr = map(command, (_apply, _revert, _export, _status, _pr))
    build, test = map(command, (_build_image, _test_image))
    gpu = command(_test_image, "gpu", "run the GPU suite inside the image")
    flag = "store_true"
    names: dict[str, Any] = {"action": "append", "default": [], "metavar": "NAME"}

    for sub in (apply, revert, status):
        where = sub.add_mutually_exclusive_group()
        where.add_argument("path", nargs="?", type=Path, help="default: fetch the release")
        where.add_argument("--installed", action=flag, help="the package that --python imports")
    where.add_argument("--ref", help="fetch this branch, tag or commit from upstream")
    for sub in (apply, revert, status, pr):
        sub.add_argument("--python", type=program, default=sys.executable, help="default: our own")
    for sub in (apply, build):
        sub.add_argument("--patch", **names, help="only this and its needs; or reported, or fixes")
        sub.add_argument("--skip", **names, help="leave this out, with all that needs it")
        sub.add_argument("--fixed", **names, help="leave this alone out: the tree has its own fix")
    for sub in (build, test, gpu):
        sub.add_argument("--tag", help="default: localhost/streamfix/PROJECT:RELEASE")
        sub.add_argument("--platform", choices=("amd64", "arm64"), help="default: the engine's")
        sub.add_argument("--engine", help="docker or podman; default: the first that answers")
    for sub in (test, gpu):
        sub.add_argument("--unpatched", action=flag, help="test upstream's image instead")
        sub.add_argument("--pytest", nargs=REMAINDER, default=[], help="the rest goes to pytest")
    apply.add_argument("--resolve", action=flag, help="merge, and leave a conflict for git")
    export.add_argument("path", type=Path, help="a git checkout of upstream")
    export.add_argument("--base", help="the commit under the series; default: the first patch's")
    export.add_argument("--pin", action=flag, help="make the checkout's release the default pin")
    status.add_argument("--json", action=flag, help="print JSON instead of a table")
    pr.add_argument("path", nargs="?", type=Path, help="your clone of upstream or of a fork")
    pr.add_argument("patch", nargs="?", help="its name; without one, list the queue")
    pr.add_argument("--skip", **names, help="a needed patch that upstream has fixed")
    pr.add_argument("--upstream", help="remote or URL; default: `upstream`, or else the project's")
    pr.add_argument("--fork", default="origin", help="the remote to push to; default: origin")
    pr.add_argument("--branch", help="default: streamfix/PATCH")
    pr.add_argument("--signoff", action=flag, help="sign off as your own git identity")
    pr.add_argument("--despite-duplicate", action=flag, help="go on though upstream has a PR")
    build.add_argument("--base", help="default: upstream's image of the release")
    gpu.add_argument("--profile", required=True, choices=image.PROFILES)
    gpu.add_argument("--model", help="default: the profile's")

    args, rest = parser.parse_known_args()
    # Argparse in Python 3.11 misses optional positionals that come after an option.
    for name, kind in (("path", Path), ("patch", str)):
        taken = vars(args).get("installed") or vars(args).get("ref")
        if getattr(args, name, "") is None and not taken and rest and rest[0][:1] != "-":
            setattr(args, name, kind(rest.pop(0)))
    if rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    return args


def _run(args: Namespace) -> int:
    """Export works on the current folder. The rest use the patches that the command carries."""
    series = here = Series.load(args.project)
    if args.command == "export" or Path(MANIFEST).exists():
        here = Series.load(args.project, Path.cwd())
    if args.command == "export":
        series = here
    elif [p.text for p in here.stored().values()] != [p.text for p in series.stored().values()]:
        advice = f"Use `nox -s {args.command}`, or `pip install .` again, or leave this folder."
        raise Error(f"the patches in this folder are not the ones that this command has. {advice}")
    if args.release == "latest":
        args.release = str(sources.find_sdist(series, None)[1].version)
    return args.run(series, args) or 0


def main() -> int:
    args = _parse()
    try:
        return check.run(args) if args.command == "check" else _run(args)
    except (Error, OSError) as error:
        print(f"streamfix: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
