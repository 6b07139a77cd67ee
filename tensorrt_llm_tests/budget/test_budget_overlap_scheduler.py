"""The budget is exact, with one end tag, when the view is a token behind."""

import pytest
import torch

from ..support.budget_engine import decode_greedily, id_budget, id_thinker

END_TAGS = [[2], [2, 3], [2, 3, 4]]


def overlapped(budget, end, prompt, script, **options):
    model = id_thinker(script, end)
    processor = id_budget(budget, end)
    return prompt + decode_greedily(processor, prompt, model, 16, overlap=True, **options)


def expected(content, end):
    return [1, *[5] * content, *end, *[7] * 16]


@pytest.mark.parametrize("end", END_TAGS)
@pytest.mark.parametrize("budget", range(6))
def test_model_that_never_closes(budget, end):
    assert overlapped(budget, end, [1], []) == expected(budget, end)[:17]


@pytest.mark.parametrize("end", END_TAGS)
@pytest.mark.parametrize("content", range(1, 8))
def test_model_that_closes_around_the_budget(content, end):
    # A tag that might not be complete and seen in time is put off until the budget is spent.
    kept = content if content + len(end) < 6 else 6
    assert overlapped(6, end, [1], [5] * content + end) == expected(kept, end)[:17]


@pytest.mark.parametrize("budget", [0, 1])
def test_model_that_opens_and_closes_at_once(budget):
    # The token after the start tag is sampled before the processor sees that tag.
    assert overlapped(budget, [2], [0], [1, 2])[1:] == expected(1, [2])[:16]


def test_first_token_closes_the_block_of_the_prompt():
    assert overlapped(1, [2], [1], [2]) == expected(1, [2])[:17]


@pytest.mark.parametrize("content", range(4))
def test_own_close_after_a_tag_that_went_to_a_prefill_chunk(content):
    assert overlapped(0, [2], [1], [5] * content + [2], chunks=3).count(2) == 1


@pytest.mark.parametrize("step", range(2, 9))
def test_request_that_sits_out_a_step(step):
    assert overlapped(5, [2, 3, 4], [1], [], sits_out=[step]) == expected(5, [2, 3, 4])[:17]


def test_token_that_another_processor_requires_is_still_sampled():
    processor = id_budget(2, end=[2, 3, 99])  # 99 is beyond the model's vocabulary
    processor(0, torch.zeros(1, 1, 8), [[1]], None, None)
    logits = torch.full((1, 1, 8), float("-inf"))
    logits[..., 3] = 0
    processor(0, logits, [[1]], None, None)
    assert logits.softmax(-1).flatten().tolist() == [0, 0, 0, 1, 0, 0, 0, 0]
