"""What only looks like the start of an end tag cannot carry a block over its budget."""

import pytest

from ..support.budget_engine import decode_greedily, id_budget, id_thinker

END = [2, 3, 4]


@pytest.mark.parametrize("script", [[5, 5, 5, 2, 5], [5, 5, 2, 3, 5], [5, 5, 5, 2, 2, 2]])
def test_tag_is_finished_if_dropping_it_would_overspend(script):
    content = script[: script.index(2)]
    output = decode_greedily(id_budget(4, END), [1], id_thinker(script, END), len(content) + 4)
    assert output == [*content, *END, 7]


def test_tag_may_be_dropped_within_the_budget():
    output = decode_greedily(id_budget(4, END), [1], id_thinker([5, 2, 3, 5], END), 8)
    assert output == [5, 2, 3, 5, *END, 7]
