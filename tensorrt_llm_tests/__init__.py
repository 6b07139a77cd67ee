"""What patched TensorRT-LLM must do.

Tests the tree in STREAMFIX_TREE, with stand-ins, or else the installed package, with none.
"""

import os

if tree := os.environ.get("STREAMFIX_TREE"):
    from .stand_ins import install

    install(tree)
