"""Finds an installed package without importing it: locate.py PACKAGE [FILE...]

Prints the folder that holds the package, and then a tar stream of those FILEs that exist in it.
It runs on any Python 3 that an engine's image may have, with the standard library alone.
"""

import sys

if not getattr(sys.flags, "safe_path", False):
    del sys.path[0]  # the current folder, or this script's, is no installation

import os
import tarfile
from importlib.util import find_spec

package, *files = sys.argv[1:]
spec = find_spec(package)
if spec is None or spec.origin is None:
    sys.exit(f"{package} is not installed for {sys.executable}")
site = os.path.dirname(os.path.realpath(os.path.dirname(spec.origin)))
print(site, flush=True)
if files:
    with tarfile.open(fileobj=sys.stdout.buffer, mode="w|", dereference=True) as tar:
        for file in files:
            if os.path.exists(os.path.join(site, file)):
                tar.add(os.path.join(site, file), file)
