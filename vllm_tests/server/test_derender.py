"""/v1/completions/derender turns tokens into the text that a completion would give."""

import pytest

from streamfix.check.characters import squeeze
from streamfix.check.transport import ServerError

from .tokens import SAMPLES, cuts, output_text, tokenize


def derender(server, prompts, outputs):
    responses = [
        {"choices": [{"index": 0, "token_ids": output, "finish_reason": "length"}]}
        for output in outputs
    ]
    reply = server.post(
        "/v1/completions/derender",
        generate_responses=responses,
        prompt_token_ids=prompts,
    )
    return [squeeze(choice["text"]) for choice in reply["choices"]]


@pytest.fixture(scope="module")
def derenderer(server):
    # A server that reads prompt_token_ids refuses a list of the wrong length.
    try:
        derender(server, [], [tokenize(server, "ok")])
    except ServerError as error:
        if error.status in (403, 404, 501):
            pytest.skip("the server does not offer derender")
        if "prompt_token_ids" not in str(error):
            raise
        return server
    pytest.skip("this release's derender takes no prompt")


@pytest.mark.parametrize("sample", SAMPLES)
def test_every_cut_and_the_rest_of_the_text(derenderer, sample):
    token_ids = tokenize(derenderer, SAMPLES[sample])
    prompts = [cut.prompt for cut in cuts(derenderer, SAMPLES[sample])]
    outputs = [token_ids[len(prompt) :] for prompt in prompts]
    assert derender(derenderer, prompts, outputs) == [
        output_text(derenderer, *pair) for pair in zip(prompts, outputs, strict=True)
    ]
