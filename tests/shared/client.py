"""The server under test, through the client of `streamfix check`."""

import os
import sys

import pytest

from streamfix import Error
from streamfix.check.client import Server
from streamfix.check.transport import Limits, Transport

__all__ = ["REQUEST_SECONDS", "Server", "connect", "deployment", "streamed_and_not"]

REQUEST_SECONDS = 120
LIMITS = Limits(REQUEST_SECONDS, size=100_000_000, requests=sys.maxsize)

streamed_and_not = pytest.mark.parametrize("stream", [True, False], ids=["streamed", "unstreamed"])


def connect(url: str, model: str | None = None, api_key: str = "") -> Server:
    """Connect to the server at `url`, with or without its /v1. The default model is its first."""
    return Server(Transport(url, api_key, LIMITS), model)


def deployment() -> Server | None:
    """The server that STREAMFIX_URL names, if it is set."""
    if not (url := os.environ.get("STREAMFIX_URL")):
        return None
    try:
        return connect(url, os.environ.get("STREAMFIX_MODEL"), os.environ.get("OPENAI_API_KEY", ""))
    except Error as error:
        problem = f"The server at STREAMFIX_URL cannot be tested: {error}"
    pytest.exit(problem, returncode=pytest.ExitCode.USAGE_ERROR)
