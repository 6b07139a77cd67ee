"""A processor that many requests share does not grow with their number."""

import gc
import pickle
import sys

import torch

from ..support.budget_engine import forced_in, id_budget


def cut_off_mid_tag(processor, req_ids):
    logits = torch.zeros(1, 1, 8)
    for req_id in req_ids:
        processor(req_id, logits, [[1, 5, 5]], None, None)


def footprint(root):
    seen, size, todo = set(), 0, [root]
    while todo:
        item = todo.pop()
        if id(item) not in seen and not isinstance(item, type):
            seen.add(id(item))
            size += sys.getsizeof(item)
            todo += gc.get_referents(item)
    return size


def test_pickle_carries_no_requests():
    processor = id_budget(2, end=[2, 3])
    before = len(pickle.dumps(processor))
    cut_off_mid_tag(processor, range(1000))
    assert len(pickle.dumps(processor)) == before


def test_memory_is_bounded_and_a_live_request_is_kept():
    processor = id_budget(2, end=[2, 3, 4, 6, 0])
    forced, sizes = [], []
    for step in range(4):
        # The view stays stale, so only the processor knows how far the tag has come.
        forced += forced_in(processor, [[1, 5, 5]], req_id=0)
        cut_off_mid_tag(processor, range(1 + step * 9000, 1 + (step + 1) * 9000))
        if step % 2:
            sizes.append(footprint(processor))
    assert forced == [2, 3, 4, 6]
    assert sizes[1] < 1.3 * sizes[0]
