"""The record in a plain tree: JSON lines, the first for the tree and then one for each file."""

import json
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from . import Error
from .files import UNTOUCHED

NAME = "streamfix-record.jsonl"
_FORMAT = 1


@dataclass(frozen=True)
class Record:
    streamfix: str = ""
    release: str = ""
    # Digests by name, in order.
    patches: dict[str, str] = field(default_factory=dict)
    complete: bool = True
    # By path: the file unpatched, patched and, until the record is complete, as it was found.
    files: dict[str, list[bytes | None]] = field(default_factory=dict)

    @classmethod
    def load(cls, file: Path) -> "Record":
        if not file.exists():
            return cls()
        try:
            head, *rows = map(json.loads, file.read_bytes().splitlines())
            if head.pop("format") != _FORMAT:
                raise Error(f"{file} needs streamfix {head['streamfix']} or newer. {UNTOUCHED}")
            files = {row["path"]: _convert(str.encode, row["states"]) for row in rows}
            if list(files) != head.pop("paths"):
                raise ValueError("a file's line is missing")
            for parts in (PurePosixPath(path).parts for path in files):
                if parts[0] != file.parent.name or ".." in parts:
                    raise ValueError("it names a file outside the package")
            return cls(**head, files=files)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            advice = "Reinstall the package, and delete the record."
            raise Error(f"{file} is damaged: {error}. {advice} {UNTOUCHED}") from None

    def dump(self) -> bytes:
        head = {"format": _FORMAT, **vars(self), "paths": list(self.files)}
        del head["files"]
        rows = [{"path": p, "states": _convert(bytes.decode, s)} for p, s in self.files.items()]
        return "".join(f"{json.dumps(line)}\n" for line in [head, *rows]).encode()


def _convert(method: Any, states: list[Any]) -> list[Any]:
    return [s if s is None else method(s, "utf-8", "surrogateescape") for s in states]
