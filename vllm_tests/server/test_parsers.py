"""An unmet stop string leaves a parsed stream whole, through the real `vllm serve`."""

import os

import pytest

from tests.shared.client import streamed_and_not

pytestmark = pytest.mark.skipif(
    bool(os.environ.get("STREAMFIX_URL")), reason="it starts its own scripted servers"
)
REPLIES = {
    "deepseek_r1": ("Easy.</think>Yes", ("Easy.", "Yes", [])),
    "glm45+glm47": (
        "Hm.</think><tool_call>now</tool_call>",
        ("Hm.", "", [("now", "{}")]),
    ),
}


@pytest.fixture(scope="module", params=REPLIES)
def scripted(request, tmp_path_factory):
    # Imported here, so that testing a deployment needs only pytest.
    pytest.importorskip("vllm", minversion="0.36.0")
    from ..support.chat_setups import SETUPS
    from .cpu.launch import serve_scripted

    setup = SETUPS[request.param]
    flags = ["--reasoning-parser", setup.reasoning_parser]
    if setup.tool_parser:
        flags += ["--enable-auto-tool-choice", "--tool-call-parser", setup.tool_parser]
    folder = tmp_path_factory.mktemp("vllm")
    with serve_scripted(setup.chat.tokenizer, folder, *flags) as server:
        yield server, setup


@streamed_and_not
@pytest.mark.parametrize("step", [1, 2])
def test_unmet_stop_changes_nothing(scripted, stream, step):
    server, setup = scripted
    output, expected = REPLIES[setup.name]
    script = {"script": setup.chat.encode(output)[:-1], "step": step}
    [choice] = server.chat(
        "Hi", stream=stream, stop=["###"], vllm_xargs=script, **setup.chat.fields
    )
    assert (choice.reasoning, choice.text, choice.calls) == expected
