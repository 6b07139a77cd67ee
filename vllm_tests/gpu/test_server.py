"""The whole server suite, and the bug report's request with its own token ids."""

import os

import pytest

from tests.shared.client import streamed_and_not

from ..server.test_check import test_the_server_is_not_affected  # noqa: F401
from ..server.test_choices import *  # noqa: F403
from ..server.test_concurrency import *  # noqa: F403
from ..server.test_derender import *  # noqa: F403
from ..server.test_prompts import *  # noqa: F403
from ..server.test_prompts import assert_continues
from ..server.test_stops import *  # noqa: F403
from ..server.tokens import tokenize

# "Hello world " and three of the four bytes of an emoji, for facebook/opt-125m.
REPORTED_PROMPT = [31414, 232, 8103, 14285]


@streamed_and_not
def test_the_reports_token_prompt(server, stream):
    prompt = tokenize(server, "Hello world 🌶")[:-1]
    if prompt != REPORTED_PROMPT and os.environ.get("STREAMFIX_MODEL"):
        pytest.skip("STREAMFIX_MODEL does not have OPT's vocabulary")
    assert prompt == REPORTED_PROMPT
    assert_continues(server, prompt, stream)
