"""An end tag that the model has begun is finished, not started again."""

import pytest
import torch

from tensorrt_llm.llmapi.thinking_budget import ThinkingBudgetLogitsProcessor

pytestmark = pytest.mark.cpu_only


def forced_after(processor, token_ids):
    logits = torch.zeros(1, 1, 8)
    processor(0, logits, [token_ids], None, None)
    return int(logits.argmax()) if logits.isinf().any() else None


def test_end_tokens_are_not_content():
    assert forced_after(ThinkingBudgetLogitsProcessor(3, [1], [2, 3]), [1, 5, 6, 2]) is None


@pytest.mark.parametrize("end", [[2, 3], [2, 3, 4], [2, 3, 4, 6]])
@pytest.mark.parametrize("content", range(5))
def test_own_close_gives_one_tag(end, content):
    processor = ThinkingBudgetLogitsProcessor(4, [1], end)
    script = [1, *[5] * content, *end, 7, 7]
    for step in range(1, len(script)):
        assert forced_after(processor, script[:step]) in (None, script[step])


def test_spent_budget_resumes_the_tag():
    assert forced_after(ThinkingBudgetLogitsProcessor(2, [1], [2, 3, 4]), [1, 5, 6, 2, 3]) == 4


def test_start_tag_is_no_part_of_the_end_tag():
    assert forced_after(ThinkingBudgetLogitsProcessor(0, [1, 2], [2, 3]), [1, 2]) == 2
