"""Finds upstream's source: in the cache, from the package index, from git, or installed."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from httpx2 import HTTPError
from platformdirs import user_cache_path
from unearth import Package, PackageFinder
from unearth.errors import UnpackError

from . import DATA, Error
from .git import Git, GitError
from .series import Series


class Unreachable(Error):
    """The source is not in the cache and cannot be fetched."""


def cache() -> Path:
    return Path(os.environ.get("STREAMFIX_CACHE") or user_cache_path("streamfix")).resolve()


def fetch(series: Series, release: str) -> Path:
    """The unpatched source of `release`. It is shared: callers copy before they change it."""
    folder = cache() / f"{series.project}-{release}"
    if (package := folder / series.project).is_dir():
        return folder
    if folder.exists() and any(folder.iterdir()):
        raise Error(f"{folder} should hold the {series.project}/ package, but does not")
    print(f"Fetching {series.project} {release} into {folder}", file=sys.stderr)
    pin = (series.releases | series.pins).get(release, "")
    ref = pin if len(pin) == 40 else "main" if release == series.main else f"v{release}"
    try:
        with _building(folder) as draft:
            if series.source == "sdist":
                finder, sdist = find_sdist(series, release)
                hashes = {"sha256": [pin]} if pin else None
                finder.download_and_unpack(sdist.link, draft, hashes=hashes)
            elif not (found := clone(series, ref, draft)).startswith(pin):
                raise Error(f"{ref} should be commit {pin}, but is {found}")
    except (Unreachable, HTTPError) as error:
        advice = f"To supply it yourself, put the package at {package}, or set STREAMFIX_CACHE."
        raise Unreachable(f"{error}\n{advice}") from None
    except UnpackError as error:
        raise Error(str(error)) from None
    return folder


@contextmanager
def _building(folder: Path) -> Iterator[Path]:
    """A draft that becomes `folder` once it is complete, unless another run got there first."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder.parent, prefix=".draft-") as parent:
        (draft := Path(parent, folder.name)).mkdir()
        yield draft
        if not any(folder.glob("*")):
            draft.replace(folder)


def clone(series: Series, ref: str, folder: Path) -> str:
    """Check out the package and its unit tests in the empty `folder`; return `ref`'s commit."""
    git = Git(folder)
    git("init")
    git("config", "core.autocrlf", "false")
    git("remote", "add", "origin", series.repository)
    git("sparse-checkout", "set", "--cone", series.project, "tests/unittest")
    try:
        git("fetch", "--depth=1", "--filter=blob:none", "--", "origin", ref)
        git("checkout", "--detach", "FETCH_HEAD", GIT_LFS_SKIP_SMUDGE="1")
    except GitError as error:
        raise Unreachable(f"cannot fetch {ref} from {series.repository}: {error}") from None
    return git("rev-parse", "HEAD")


def find_sdist(series: Series, release: str | None) -> tuple[PackageFinder, Package]:
    """The sdist of `release`, or the newest, on the package index or lying in the cache."""
    if series.source != "sdist":
        raise Error(f"{series.project} publishes no sdist, so name the release")
    index = list(filter(None, [os.environ.get("PIP_INDEX_URL")]))
    finder = PackageFinder(index_urls=index, no_binary=[series.project], ignore_compatibility=True)
    if release and (cache() / f"{series.project}-{release}.tar.gz").exists():
        finder.sources = [{"type": "find_links", "url": str(cache())}]
    requirement = f"{series.project}=={release}" if release else series.project
    if not (package := finder.find_best_match(requirement).best):
        raise Unreachable(f"the package index offers no sdist of {requirement}, or is out of reach")
    return finder, package


def working_copy(series: Series, release: str) -> Path:
    """The git checkout of `release` that commands use when they are given no tree."""
    folder = cache() / "patched" / f"{series.project}-{release}"
    if not folder.exists():
        source, junk = fetch(series, release), shutil.ignore_patterns("__pycache__")
        print(f"Making a checkout in {folder}", file=sys.stderr)
        with _building(folder) as draft:
            shutil.copytree(source, draft, symlinks=True, ignore=junk, dirs_exist_ok=True)
            if not (draft / ".git").is_dir():
                git = Git(draft, isolated=True)
                git("init")
                git("add", "--force", ".")
                # Git must not start repacking in the background, as the folder is about to move.
                config = "-c user.name=streamfix -c user.email= -c maintenance.auto=false"
                git(*config.split(), "commit", "-m", f"{series.project} {release}")
    return folder


def installed(project: str, python: str) -> Path:
    """The package that `python` would import."""
    done = subprocess.run([python, DATA / "docker/locate.py", project], capture_output=True)
    if done.returncode:
        raise Error(os.fsdecode(done.stderr).strip())
    return Path(os.fsdecode(done.stdout).splitlines()[-1], project)
