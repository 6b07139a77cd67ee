"""What patched vLLM must do. Tests the tree in STREAMFIX_TREE, or else the installed package."""

import os
import sys

if tree := os.environ.get("STREAMFIX_TREE"):
    # After our own folder: a checkout of vLLM has a `tests` package too.
    sys.path.insert(1, tree)
