"""The manifest, patches/series.toml: pins, order, and the patch file that serves a release."""

import tomllib
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from . import DATA, Error
from .patch import Patch

PROJECTS = ("tensorrt_llm", "vllm")
# The upstream statuses under which another pull request would be a duplicate.
HAS_PULL_REQUEST = ("open-pr", "merged")
STATUSES = ("unreported", "reported", *HAS_PULL_REQUEST)


@dataclass(frozen=True)
class Entry:
    name: str
    status: str = "unreported"
    link: str = ""
    test: str = ""
    needs: list[str] = field(default_factory=list)
    leave_out: dict[str, str] = field(default_factory=dict)
    benchmark: str = ""
    breaks: list[str] = field(default_factory=list)

    def left_out(self, release: str) -> str | None:
        """Why this patch is not used on `release`, if it is not."""
        for releases, why in self.leave_out.items():
            if SpecifierSet(releases).contains(release, prereleases=True):
                return why
        return None


@dataclass(frozen=True)
class Rules:
    """What upstream asks of a pull request."""

    title: str
    headings: list[str]
    line_length: int
    header: str
    # Where the test goes, by the first pattern that one of the patched files matches.
    test_folders: dict[str, str]
    tested_on: str = "a CPU"
    test_marker: str = ""
    test_list: str = ""
    reminder: str = ""
    # Commands for `uv tool run`, each with the patterns of the files that it checks.
    formatters: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Series:
    project: str
    folder: Path
    entries: dict[str, Entry]
    rules: Rules
    repository: str
    source: str
    version_file: str
    image: str
    default: str
    pins: dict[str, str]
    # The releases between the pins that the series is also tested on.
    between: list[str] = field(default_factory=list)
    cuda_stub: str = ""

    @classmethod
    def load(cls, project: str, root: Path = DATA) -> "Series":
        manifest = root / "patches" / "series.toml"
        try:
            table = tomllib.loads(manifest.read_text(encoding="utf-8"))[project]
            entries = {entry["name"]: Entry(**entry) for entry in table.pop("patches", [])}
            rules = Rules(**table.pop("rules"))
            return cls(project, manifest.parent / project, entries, rules, **table)
        except FileNotFoundError:
            raise Error(f"no {manifest}; run this at the top of a streamfix checkout") from None
        except (tomllib.TOMLDecodeError, KeyError, TypeError) as error:
            raise Error(f"{manifest} is not valid: {error}") from None

    def file(self, name: str, release: str) -> Path:
        """Where the patch `name` is stored when it was made on `release`."""
        return self.folder / ("" if release == self.default else release) / f"{name}.patch"

    def variants(self, name: str) -> list[str]:
        """The releases that have a file for the patch `name`, or for any patch if it is `*`."""
        return [self.default, *(file.parent.name for file in self.folder.glob(f"*/{name}.patch"))]

    def patch(self, name: str, release: str) -> Patch:
        return Patch.load(self.file(name, nearest(release, self.variants(name))))

    def select(
        self, release: str, only: Collection[str] = (), skip: Collection[str] = ()
    ) -> tuple[list[Patch], dict[str, str]]:
        """The patches to use on `release`, and the reason for each one that is left out."""
        if unknown := sorted({*only, *skip} - set(self.entries)):
            known = ", ".join(self.entries)
            raise Error(f"{self.project} has no patch named {unknown[0]}. It has: {known}")
        wanted = set(only or self.entries)
        for entry in reversed(self.entries.values()):
            if entry.name in wanted:
                wanted.update(entry.needs)
        patches, left_out = [], {}
        for name in filter(wanted.__contains__, self.entries):
            if name in skip:
                users = [n for n, e in self.entries.items() if name in e.needs and n in wanted]
                caveat = f"; the tree must have its own fix, for {', '.join(users)}"
                left_out[name] = "skipped as asked" + (caveat if users else "")
            elif why := self.entries[name].left_out(release):
                left_out[name] = why
            else:
                patches.append(self.patch(name, release))
        return patches, left_out


def nearest(release: str, candidates: Collection[str]) -> str:
    """The oldest candidate that is not older than `release`, or else the newest."""
    ordered = sorted(candidates, key=Version)
    return next((c for c in ordered if Version(c) >= Version(release)), ordered[-1])
