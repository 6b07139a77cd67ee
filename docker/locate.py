"""Finds an installed package without importing it: locate.py PACKAGE [PATTERN...]

Prints the folder that holds the package, and then a tar stream of the files in it that match.
It runs on any Python 3 that an engine's image may have, with the standard library alone.
"""

import sys

if not getattr(sys.flags, "safe_path", False):
    del sys.path[0]  # the current folder, or this script's, is no installation

import glob
import os
import tarfile
from importlib.util import find_spec

package, *files = sys.argv[1:]
spec = find_spec(package)
if spec is None or spec.origin is None:
    sys.exit(f"{package} is not installed for {sys.executable}")
folder = os.path.dirname(spec.origin)
# An image's package is its own wherever a link leads. On a host, the link must stay in view.
site = os.path.dirname(os.path.realpath(folder) if files else folder)
print(site, flush=True)
if files:
    with tarfile.open(fileobj=sys.stdout.buffer, mode="w|", dereference=True) as tar:
        for pattern in files:
            for file in glob.glob(os.path.join(glob.escape(site), pattern)):
                tar.add(file, os.path.relpath(file, site))
