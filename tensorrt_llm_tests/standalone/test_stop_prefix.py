"""StopPrefix against a search of every suffix."""

import tracemalloc

import pytest

from tensorrt_llm.executor.stop_prefix import StopPrefix, spell_ids

from ..support.text_cases import seeded_cases
from ..support.text_oracle import undecided


@pytest.mark.parametrize("spell", [str, lambda text: spell_ids(250 * ord(c) + 30000 for c in text)])
def test_prefix_is_the_longest_end_that_starts_a_stop(spell):
    for seed, rng in seeded_cases(1000):
        stops = ["".join(rng.choices("abc", k=rng.randint(1, 9))) for _ in range(3)]
        prefix, text = StopPrefix(map(spell, stops)), ""
        for _ in range(8):
            start = len(text)
            if rng.random() < 0.5:
                text += rng.choice(stops)[prefix.size :][: rng.randint(1, 4)]
            else:
                text += "".join(rng.choices("aabbcx", k=rng.randint(0, 4)))
            recent = prefix.feed(spell(text[start:]))
            completed = any(spell(stop) in recent for stop in stops)
            size = undecided(text, stops)
            assert prefix.stop[: prefix.size] == spell(text[len(text) - size :]), seed
            assert completed == any(stop in text for stop in stops), seed
            if completed:
                break


def test_stop_that_encodes_to_nothing():
    prefix = StopPrefix([spell_ids([])])
    assert (prefix.feed("ab"), prefix.size) == ("", 0)


def test_long_prefix_is_not_copied_as_it_grows():
    prefix = StopPrefix(["ab" * 50000 + "!", "END"])
    prefix.feed("ab" * 40000)
    tracemalloc.start()
    try:
        prefix.feed("ab")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert prefix.size == 80002 and peak < 2000
