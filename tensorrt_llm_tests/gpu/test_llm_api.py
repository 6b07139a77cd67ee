"""The bug reports' own cases, through the LLM API."""

import asyncio

import pytest

PROMPTS = [
    "Write two sentences about the sea.",
    "Explain in a few words why the sky is blue.",
    "Tell a very short story about a fox.",
]


@pytest.fixture(scope="module")
def llm(profile):
    # Imported once the profile has found its GPU: without one, the import itself fails.
    from tensorrt_llm import LLM

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DO_NOT_TRACK", "1")
        with LLM(model=profile.model, **profile.options) as llm:
            yield llm


def generate(llm, prompt, *, streaming, **settings):
    """Each finished output, and the deltas that led to it, joined."""
    from tensorrt_llm import SamplingParams

    async def read():
        params = SamplingParams(**settings)
        deltas = [""] * params.n
        async for result in llm.generate_async(prompt, sampling_params=params, streaming=streaming):
            for output in result.outputs:
                deltas[output.index] += output.text_diff
        return [(output, deltas[output.index]) for output in result.outputs]

    return asyncio.run(read())


def decode(llm, output):
    return llm.tokenizer.decode(output.token_ids, skip_special_tokens=True)


@pytest.mark.parametrize("prompt", PROMPTS)
def test_each_of_two_streamed_texts_equals_its_decoded_ids(llm, prompt):
    outputs = generate(
        llm, prompt, streaming=True, n=2, temperature=0.8, top_k=20, max_tokens=48, seed=1234
    )
    assert [len(output.token_ids) > 1 for output, _ in outputs] == [True, True]
    for output, deltas in outputs:
        assert output.text == decode(llm, output)
        assert deltas == output.text


@pytest.mark.parametrize(
    ("prompt", "stop"), [("ตัวเลขไทย: ๐ ๑", "๒"), ("ตัวเลขไทย: ๐ ๑ ๒", "๓")], ids=["two", "three"]
)
def test_a_thai_digit_stop_leaves_the_same_text_streamed_and_not(llm, prompt, stop):
    stop_ids = llm.tokenizer.encode(stop, add_special_tokens=False)
    assert len(stop_ids) > 1, f"{stop} is one token for this model"

    settings = {"stop": stop, "temperature": 0, "max_tokens": 16}
    [(whole, _)] = generate(llm, prompt, streaming=False, **settings)
    [(streamed, deltas)] = generate(llm, prompt, streaming=True, **settings)
    for output in (whole, streamed):
        assert (output.finish_reason, output.stop_reason) == ("stop", stop)
    assert whole.text == decode(llm, whole)
    assert (streamed.text, deltas) == (whole.text, whole.text)
