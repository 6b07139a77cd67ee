"""Starts the loopback server on the tree in STREAMFIX_TREE."""

import sys
from pathlib import Path

from tests.shared.process import serve


def serve_toy(folder):
    command = [sys.executable, "-m", f"{__package__}.loopback"]
    env = {"PYTHONPATH": str(Path(__file__).parents[2]), "OMP_NUM_THREADS": "1"}
    return serve(command, env, folder, start_seconds=300)
