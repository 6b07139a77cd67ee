"""Finds upstream's source: in the cache, from the package index, from git, or installed."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from platformdirs import user_cache_path

from . import DATA, Error
from .git import Git, GitError
from .series import Series

if TYPE_CHECKING:
    from unearth import Package, PackageFinder


class Unreachable(Error):
    """The source is not in the cache and cannot be fetched."""


def cache() -> Path:
    return Path(os.environ.get("STREAMFIX_CACHE") or user_cache_path("streamfix")).resolve()


def fetch(series: Series, release: str) -> Path:
    """The unpatched source of `release`. It is shared: callers copy before they change it."""
    folder = cache() / f"{series.project}-{release}"
    if (folder / series.project).is_dir():
        return folder
    if folder.exists() and any(folder.iterdir()):
        raise Error(f"{folder} should hold the {series.project}/ package, but does not")
    print(f"Fetching {series.project} {release} into {folder}", file=sys.stderr)
    try:
        with _building(folder) as draft:
            if series.source == "sdist":
                _download(series, release, draft)
            else:
                clone(series, series.pins.get(release, f"v{release}"), draft)
    except Unreachable as error:
        raise Unreachable(
            f"{error}\nTo supply it yourself, put the source in {folder} (so that "
            f"{series.project}/ is directly inside), or set STREAMFIX_CACHE to a cache that has it."
        ) from None
    return folder


@contextmanager
def _building(folder: Path) -> Iterator[Path]:
    """A draft that becomes `folder` only once it is complete."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder.parent, prefix=".draft-") as parent:
        draft = Path(parent, folder.name)
        draft.mkdir()
        yield draft
        draft.replace(folder)


def clone(series: Series, ref: str, folder: Path) -> None:
    """Check out the package alone, at `ref`, in the empty `folder`."""
    git = Git(folder)
    git("init")
    git("config", "core.autocrlf", "false")
    git("remote", "add", "origin", series.repository)
    git("sparse-checkout", "set", "--cone", series.project)
    try:
        git("fetch", "--depth=1", "--filter=blob:none", "--", "origin", ref)
        git("checkout", "--detach", "FETCH_HEAD", GIT_LFS_SKIP_SMUDGE="1")
    except GitError as error:
        raise Unreachable(f"cannot fetch {ref} from {series.repository}: {error}") from None


def find_sdist(series: Series, release: str | None) -> tuple["PackageFinder", "Package"]:
    """The sdist of `release`, or the newest, on the package index or lying in the cache."""
    from unearth import PackageFinder  # slow to import, and most commands never need it

    index = os.environ.get("PIP_INDEX_URL")
    finder = PackageFinder(
        index_urls=[index] if index else [], no_binary=[series.project], ignore_compatibility=True
    )
    if release and (cache() / f"{series.project}-{release}.tar.gz").exists():
        finder.sources = [{"type": "find_links", "url": str(cache())}]
    requirement = f"{series.project}=={release}" if release else series.project
    if not (package := finder.find_best_match(requirement).best):
        raise Unreachable(f"the package index offers no sdist of {requirement}, or is out of reach")
    return finder, package


def latest(series: Series) -> str:
    if series.source != "sdist":
        raise Error(f"{series.project} publishes no sdist, so name the release")
    return str(find_sdist(series, None)[1].version)


def _download(series: Series, release: str, folder: Path) -> None:
    from httpx2 import HTTPError
    from unearth.errors import UnpackError

    hashes = {"sha256": [series.pins[release]]} if release in series.pins else None
    try:
        finder, package = find_sdist(series, release)
        finder.download_and_unpack(package.link, folder, hashes=hashes)
    except HTTPError as error:
        raise Unreachable(f"cannot download {series.project} {release}: {error}") from None
    except UnpackError as error:
        raise Error(str(error)) from None


def working_copy(series: Series, release: str) -> Path:
    """The git checkout of `release` that commands use when they are given no tree."""
    folder = cache() / "patched" / f"{series.project}-{release}"
    if not folder.exists():
        source = fetch(series, release)
        print(f"Making a checkout in {folder}", file=sys.stderr)
        with _building(folder) as draft:
            junk = shutil.ignore_patterns("__pycache__")
            shutil.copytree(source, draft, symlinks=True, ignore=junk, dirs_exist_ok=True)
            if not (draft / ".git").is_dir():
                git = Git(draft, isolated=True)
                git("init")
                git("add", "--force", ".")
                # Git must not start repacking in the background, as the folder is about to move.
                config = ["user.name=streamfix", "user.email=", "maintenance.auto=false"]
                options = [word for setting in config for word in ("-c", setting)]
                git(*options, "commit", "-m", f"{series.project} {release}")
    return folder


def installed(project: str, python: str) -> Path:
    """The folder that `python` would import `project` from."""
    script = DATA / "docker" / "locate.py"
    done = subprocess.run([python, script, project], capture_output=True, text=True)
    if done.returncode:
        raise Error(done.stderr.strip())
    return Path(done.stdout.splitlines()[-1])
