"""StopPrefixes against a search of every suffix."""

from tensorrt_llm.executor.stop_prefixes import StopPrefixes

from ..support.text_cases import seeded_cases
from ..support.text_oracle import undecided


def test_overlap_of_text_and_of_ids():
    for seed, rng in seeded_cases(2000):
        text, *stops = ("".join(rng.choices("abc", k=rng.randint(0, 6))) for _ in range(4))
        ids, *stop_ids = (list(item.encode()) for item in (text, *stops))
        assert StopPrefixes(stops).overlap(text) == undecided(text, stops), seed
        assert StopPrefixes(stop_ids).overlap(ids) == undecided(text, stops), seed


def test_stop_that_encodes_to_nothing():
    assert StopPrefixes([[]]).overlap([1, 2]) == 0
