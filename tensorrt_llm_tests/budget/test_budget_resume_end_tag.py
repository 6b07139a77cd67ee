"""An end tag that the model has begun is finished, not started again."""

import pytest

from ..support.budget_engine import decode_greedily, forced_in, id_budget, id_thinker


def test_end_tokens_are_not_content():
    assert forced_in(id_budget(3, end=[2, 3]), [[1, 5, 6, 2]]) == [None]


@pytest.mark.parametrize("end", [[2, 3], [2, 3, 4], [2, 3, 4, 6]])
@pytest.mark.parametrize("content", range(5))
def test_own_close_gives_one_tag(end, content):
    script = [5] * content + end
    output = decode_greedily(id_budget(4, end), [1], id_thinker(script, end), len(script) + 2)
    assert output == [*script, 7, 7]


def test_spent_budget_resumes_the_tag():
    assert forced_in(id_budget(2, end=[2, 3, 4]), [[1, 5, 6, 2, 3]]) == [4]


def test_start_tag_is_no_part_of_the_end_tag():
    assert forced_in(id_budget(0, end=[2, 3], start=[1, 2]), [[1, 2]]) == [2]
