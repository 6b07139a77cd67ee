"""What patched vLLM must do. Tests the tree in STREAMFIX_TREE, or else the installed package."""

import os
import sys

if tree := os.environ.get("STREAMFIX_TREE"):
    sys.path.insert(0, tree)
