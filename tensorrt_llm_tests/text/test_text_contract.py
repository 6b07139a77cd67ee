"""The contract of streamed text, on random requests, through the real result class."""

from collections import Counter
from itertools import accumulate

from result_test_utils import generate, logprobs_of, new_response, new_result, receive, steps_of

from ..support.text_cases import random_case, seeded_cases
from ..support.text_oracle import Expected
from ..support.text_tokenizers import (
    BACKENDS,
    byte_fallback,
    byte_level,
    metaspace,
    t5,
    text_of,
    use_backend,
)

FAMILIES = [
    (byte_level, ["<|endoftext|>"]),
    (byte_fallback, ["</s>", "<turn>"]),
    (metaspace, ["</s>", "<turn>"]),
    (t5, ["</s>"]),
]
REASONS = {"END_ID": "stop", "LENGTH": "length", "TIMED_OUT": "timeout", "CANCELLED": "cancelled"}


def check_output(output, expected, end):
    assert output.text == expected.text
    assert output.stop_reason == expected.stop_reason
    assert output.finish_reason == (REASONS[end] if expected.stop_reason is None else "stop")
    assert output.logprobs == logprobs_of(output.token_ids)
    assert output.token_ids == expected.generated[: expected.length]


def check_client(client, output):
    assert client.text == client.text_at_finish == output.text
    assert client.token_ids == output.token_ids
    assert client.logprobs == output.logprobs


def check_each_step(result, responses, expected):
    """Text is out as soon as it is certain, and the engine is stopped when nothing is live."""
    counts = Counter()
    for response in steps_of(result, responses):
        index = response.result.sequence_index
        counts[index] += len(response.result.output_token_ids[0])
        output = result.outputs[index]
        assert expected[index].text.startswith(output.text)
        if output.finish_reason is None:
            text, ended = expected[index].due(counts[index])
            assert output.text.startswith(text) and not ended
        assert result._done == all(output.finish_reason for output in result.outputs)
        assert result.aborted() == (result._done and not response.result.is_final)


def check_case(rng, seen):
    load, special_tokens = rng.choice(FAMILIES)
    tokenizer = load()
    mode = rng.choice(["n", "n", "n", "best_of", "beams"])
    count = rng.randint(1, 3) if mode == "n" else rng.randint(2, 3)
    n = rng.randint(1, count - 1) if mode == "best_of" else count
    case = random_case(rng, tokenizer, count, special_tokens)
    expected = [Expected(tokenizer, text_of(tokenizer), case, ids) for ids in case.candidates]
    ends = rng.choices(list(REASONS), k=count)
    scores = [list(accumulate(logprobs_of(ids), initial=0.0)) for ids in case.candidates]
    totals = [score[e.num_scored] for score, e in zip(scores, expected, strict=True)]
    order = list(range(count))
    if mode == "best_of":
        order.sort(key=lambda i: -totals[i])
    options = {
        "n": n,
        "best_of": count,
        "use_beam_search": mode == "beams",
        "stop": case.stops,
        "stop_token_ids": case.stop_token_ids,
        "include_stop_str_in_output": case.include_stop,
        "skip_special_tokens": case.skip_special_tokens,
        "spaces_between_special_tokens": rng.random() < 0.9,
        "stream_interval": rng.choice([case.step, case.step, 24]),
    }

    def responses(result):
        if mode != "beams":
            return generate(result, case.candidates, case.step, ends, lambda i, k: scores[i][k])
        beams = [candidate.generated for candidate in expected]
        lengths = range(1, max(map(len, beams)), case.step) if result._streaming else ()
        steps = [[ids[:length] for ids in rng.sample(beams, count)] for length in lengths]
        reasons = [
            "STOP_WORDS" if e.engine_stop is not None else ends[i] for i, e in enumerate(expected)
        ]
        early = [new_response(step, [None] * count, False) for step in steps]
        last = [score[len(ids)] for score, ids in zip(scores, beams, strict=True)]
        return [*early, new_response(beams, reasons, True, scores=last)]

    for streaming in (True, False):
        result = new_result(tokenizer, streaming, **options)
        received = receive(result, responses(result))
        for output, client, i in zip(result.outputs, received, order[:n], strict=True):
            check_output(output, expected[i], ends[i])
            check_client(client, output)
            assert output.cumulative_logprob == totals[i]
    if mode == "n":
        result = new_result(tokenizer, **options)
        check_each_step(result, responses(result), expected)

    seen[mode] += 1
    for candidate in expected:
        seen["stopped by ids"] += candidate.engine_stop is not None
        seen["stopped by text"] += candidate.stop_reason != candidate.engine_stop
        seen["broken characters"] += "�" in candidate.text


def test_streamed_text_is_the_decoded_text():
    seen = Counter()
    for seed, rng in seeded_cases(600):
        with use_backend(rng.choice(BACKENDS)):
            try:
                check_case(rng, seen)
            except AssertionError as error:
                error.add_note(f"seed {seed}")
                raise
    print(dict(seen))
    assert len(seen) == 6 and all(seen.values()), "the cases miss a kind"
