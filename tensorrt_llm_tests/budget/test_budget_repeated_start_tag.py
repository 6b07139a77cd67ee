"""A start tag inside a block is content, and does not renew the budget."""

from ..support.budget_engine import decode_greedily, forced_in, id_budget, id_thinker


def test_repeated_start_tag_spends_the_budget():
    model = id_thinker([1, 5, 5] * 4, end=[2])
    assert decode_greedily(id_budget(4, end=[2]), [0], model, 8) == [1, 5, 5, 1, 5, 2, 7, 7]


def test_repeated_start_tag_in_the_first_view():
    assert forced_in(id_budget(4, end=[2]), [[1, 5, 5, 1, 5]]) == [2]


def test_next_block_has_its_own_budget():
    assert forced_in(id_budget(4, end=[2]), [[1, 5, 5, 5, 2, 1, 5]]) == [None]
