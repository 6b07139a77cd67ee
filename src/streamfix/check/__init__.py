"""`streamfix check URL`: whether a live server has the faults that the patches fix.

The server suites run these cases inside images, so the package needs only the standard library.
"""

from .command import add_arguments, run

__all__ = ["add_arguments", "run"]
