"""Applies, exports and ships the streamfix patch series."""

from pathlib import Path

# A wheel carries the patches, recipes and suites in data/; a source checkout has them at its top.
_here = Path(__file__).parent
DATA = _here / "data" if (_here / "data").is_dir() else _here.parents[1]


class Error(Exception):
    """A failure that the user can act on, shown as one message."""
