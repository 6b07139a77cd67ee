"""The work for a token does not depend on the length of the context."""

import pytest

from ..support.budget_engine import forced_in, id_budget


class CountedIds(list):
    reads = 0

    def __getitem__(self, index):
        found = super().__getitem__(index)
        self.reads += len(found) if isinstance(index, slice) else 1
        return found

    def __iter__(self):
        self.reads += len(self)
        return super().__iter__()


def reads_per_step(context, beams):
    processor = id_budget(100_000, end=[2, 3])
    forced_in(processor, [[1] + [5] * context])
    # The beams differ: all but the first close their block.
    outputs = [[5, 5] if beam == 0 else [2, 3] for beam in range(beams)]
    reads = []
    for step in range(1, 8):
        views = [CountedIds([1] + [5] * context + (out + [5] * 8)[:step]) for out in outputs]
        assert forced_in(processor, views) == [None] * beams
        reads.append(sum(view.reads for view in views))
        outputs.reverse()
    return reads


@pytest.mark.parametrize("beams", [1, 3])
def test_reads_do_not_grow_with_the_context(beams):
    assert reads_per_step(4096, beams) == reads_per_step(64, beams)


def test_first_call_stops_at_the_last_end_tag():
    view = CountedIds([5] * 4096 + [1, 5, 2, 3, 7, 1, 5, 5])
    assert forced_in(id_budget(2, end=[2, 3]), [view]) == [2]
    assert view.reads < 2048


def test_request_id_that_is_used_again_starts_afresh():
    processor = id_budget(2, end=[2])
    assert forced_in(processor, [[1, 5, 2, 7, 7, 7]]) == [None]
    assert forced_in(processor, [[1, 5, 5]]) == [2]
