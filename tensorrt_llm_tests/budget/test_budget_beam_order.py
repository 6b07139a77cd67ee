"""Each beam gets its own next token of the end tag, wherever the search has put it."""

from ..support.budget_engine import forced_in, id_budget

EARLY, LATE = [0, 1, 5, 5, 5], [0, 0, 1, 5, 5]


def test_beams_swap_places_mid_tag():
    processor = id_budget(3, end=[2, 3])
    assert forced_in(processor, [EARLY, LATE]) == [2, None]
    assert forced_in(processor, [[*LATE, 5], [*EARLY, 2]]) == [2, 3]
    assert forced_in(processor, [[*EARLY, 2, 3], [*LATE, 5, 2]]) == [None, 3]


def test_beam_forks_mid_tag():
    processor = id_budget(3, end=[2, 3, 4])
    assert forced_in(processor, [EARLY, LATE]) == [2, None]
    assert forced_in(processor, [[*LATE, 5], [*EARLY, 2]]) == [2, 3]
    assert forced_in(processor, [[*EARLY, 2, 3], [*EARLY, 2, 3]]) == [4, 4]


def test_beams_swap_places_with_a_stale_view():
    processor = id_budget(3, end=[2, 3, 4])
    closed = [0, 1, 2, 3, 4]
    assert forced_in(processor, [EARLY, closed]) == [2, None]
    assert forced_in(processor, [closed, EARLY]) == [None, 3]
    assert forced_in(processor, [[*EARLY, 2], [*closed, 7]]) == [4, None]
