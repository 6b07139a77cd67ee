import pytest

from tests.shared.process import PLAIN_CHAT_TEMPLATE, serve
from tests.shared.profiles import require_profile


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    profile = require_profile("vllm")
    command = [
        *("vllm", "serve", profile.model, "--chat-template", PLAIN_CHAT_TEMPLATE),
        *(f"--{flag}={value}" for flag, value in profile.options.items()),
    ]
    env = {"VLLM_SERVER_DEV_MODE": "1"}  # for derender
    with serve(
        command, env, tmp_path_factory.mktemp("vllm"), profile.start_seconds
    ) as server:
        yield server
