"""A block still closes when a forced token is not the one that is sampled."""

import pytest

from ..support.budget_engine import decode_greedily, id_budget, id_thinker


@pytest.mark.parametrize("overlap", [False, True])
@pytest.mark.parametrize("chunks", [2, 3, 6])
@pytest.mark.parametrize("end", [[2], [2, 3]])
@pytest.mark.parametrize("budget", [0, 1])
def test_tag_that_went_to_a_prefill_chunk(budget, end, chunks, overlap):
    model = id_thinker([], end)
    output = decode_greedily(id_budget(budget, end), [1], model, 10, chunks=chunks, overlap=overlap)
    assert output.count(2) == 1
    content = output.index(2)
    assert content <= 3
    assert output[content:] == [*end, *[7] * 10][: 10 - content]
