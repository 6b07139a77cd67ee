"""The whole server suite, against a trtllm-serve with its default scheduler."""

import pytest

from ..server.test_check import test_the_server_is_not_affected  # noqa: F401
from ..server.test_choices import *  # noqa: F403
from ..server.test_thinking import *  # noqa: F403


@pytest.fixture(scope="module")
def server(trtllm_serve):
    with trtllm_serve("--reasoning_parser", "qwen3") as server:
        yield server
