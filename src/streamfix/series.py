"""The manifest, patches/series.toml: pins, order, and the patch file that serves a release."""

import tomllib
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from . import DATA, Error
from .patch import Patch

PROJECTS = ("tensorrt_llm", "vllm")
MANIFEST = "patches/series.toml"
Names = Collection[str]


@dataclass(frozen=True)
class Entry:
    """One patch. docs/maintaining.md explains the keys here and below."""

    name: str
    kind: str = "fix"
    reported: bool = False
    status: str = "unreported"
    link: str = ""
    test: str = ""
    test_folder: str = ""
    needs: list[str] = field(default_factory=list)
    leave_out: dict[str, str] = field(default_factory=dict)
    limits: list[str] = field(default_factory=list)

    @property
    def has_pull_request(self) -> bool:
        return self.status in ("open-pr", "merged")

    def left_out(self, release: str) -> str | None:
        """Why this patch is not used on `release`, if it is not."""
        reasons = ((SpecifierSet(releases), why) for releases, why in self.leave_out.items())
        return next((why for r, why in reasons if r.contains(release, prereleases=True)), None)


@dataclass(frozen=True)
class Series:
    project: str
    root: Path
    entries: dict[str, Entry]
    rules: dict[str, Any]
    repository: str
    source: str
    version_file: str
    image: str
    default: str
    pins: dict[str, str]
    releases: dict[str, str] = field(default_factory=dict)
    main: str = ""
    cuda_stub: str = ""
    unrecorded: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def load(cls, project: str, root: Path = DATA) -> "Series":
        try:
            table = tomllib.loads((root / MANIFEST).read_text(encoding="utf-8"))[project]
            entries = {entry["name"]: Entry(**entry) for entry in table.pop("patches", [])}
            return cls(project, root, entries, **table)
        except FileNotFoundError:
            raise Error(f"no {MANIFEST} here; run this at the top of a streamfix clone") from None
        except (tomllib.TOMLDecodeError, KeyError, TypeError) as error:
            raise Error(f"{root / MANIFEST} is not valid: {error}") from None

    @property
    def supported(self) -> list[str]:
        return sorted({*self.pins, *self.releases}, key=Version)

    def stored(self) -> dict[tuple[str, str], Patch]:
        """Every patch file, by name and the release that it was made on."""
        folder = self.root / "patches" / self.project
        return {
            (p.name, self.default if p.file.parent == folder else p.file.parent.name): p
            for p in map(Patch, sorted(folder.rglob("*.patch")))
        }

    def patch(self, name: str, release: str) -> Patch:
        if not (files := {r: patch for (n, r), patch in self.stored().items() if n == name}):
            raise Error(f"{MANIFEST} lists {name}, which has no file")
        return files[self.nearest(release, files)]

    def nearest(self, release: str, candidates: Names) -> str:
        """The first candidate on the way from `release` towards the default, or else the last."""
        way = sorted([release, *candidates], key=Version)
        way = way if Version(release) <= Version(self.default) else way[::-1]
        return [*way, way[-2]][way.index(release) + 1]

    def closure(self, name: str) -> set[str]:
        """The patch, and all that it needs."""
        return {name}.union(*map(self.closure, self.entries[name].needs))

    def select(
        self, release: str, only: Names = (), skip: Names = (), fixed: Names = ()
    ) -> tuple[list[Patch], dict[str, str]]:
        """The patches to use on `release`, and the reason for each one that is left out."""
        fixes = {name for name, entry in self.entries.items() if entry.kind == "fix"}
        groups = {"reported": [name for name, entry in self.entries.items() if entry.reported]}
        groups["fixes"] = [name for name in fixes if self.closure(name) <= fixes]
        asked = [name for word in only for name in groups.get(word, [word])]
        if unknown := sorted({*asked, *skip, *fixed} - set(self.entries)):
            known = ", ".join(self.entries)
            raise Error(f"{self.project} has no patch named {unknown[0]}. It has: {known}")
        wanted = {each for name in (asked if only else self.entries) for each in self.closure(name)}
        patches, left_out, missing = [], {}, set[str]()
        for name in filter(wanted.__contains__, self.entries):
            lacks = ", ".join(filter(missing.__contains__, self.entries[name].needs))
            if why := self.entries[name].left_out(release):
                left_out[name] = why
            elif name in fixed:
                left_out[name] = "the tree has this fix already"
            elif name in skip or lacks:
                left_out[name] = "skipped as asked" if name in skip else f"it needs {lacks}"
                missing.add(name)
            else:
                patches.append(self.patch(name, release))
        return patches, left_out
