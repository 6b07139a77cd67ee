"""What patched TensorRT-LLM must do.

Tests the tree in STREAMFIX_TREE, with stand-ins, or else the installed package, with none.
"""

import os
import sys

# Upstream's test folders are not packages, so a test imports its helper file by bare name.
sys.path.append(os.path.join(os.path.dirname(__file__), "support"))

if tree := os.environ.get("STREAMFIX_TREE"):
    from .support.stand_ins import install

    install(tree)
