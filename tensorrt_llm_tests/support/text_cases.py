"""Random stop-heavy requests. Imports nothing from upstream."""

import os
import random
from dataclasses import dataclass

FRAGMENTS = [
    *["a", "b", "ab", "aab", " a", " ok", "END", " END", "E", "Observation:", "serv"],
    *[" ", "  ", "\n", "\n\n", ".", " .", " ,", " ' ", "'", "s", " n't", " n", " 've", "re"],
    *["ข้อ", " ๒", "๓", "ก", "คำตอบ:", "你好", "世界", "ー", "🌶", "🙂", " 🙂", "�"],
]


@dataclass
class TextCase:
    candidates: list
    stops: list
    stop_token_ids: list
    include_stop: bool
    skip_special_tokens: bool
    step: int


def seeded_cases(default):
    """A random generator for each case, with its seed. STREAMFIX_CASES sets how many."""
    for seed in range(int(os.environ.get("STREAMFIX_CASES", default))):
        yield seed, random.Random(seed)


def split(rng, items, most):
    """Parts of `items`, of one to `most` each."""
    start = 0
    while start < len(items):
        yield items[start : (start := start + rng.randint(1, most))]


def random_case(rng, tokenizer, count, special_tokens):
    """A request for `count` candidates, whose text keeps coming close to its stop strings."""

    def encode(text):
        return tokenizer.encode(text, add_special_tokens=False)

    fragments = rng.sample(FRAGMENTS, 6)
    if rng.random() < 0.3:
        fragments.append(rng.choice(special_tokens))

    def phrase(most):
        return "".join(rng.choices(fragments, k=rng.randint(1, most)))

    def part_of(items):
        start = rng.randrange(len(items) or 1)
        return items[start : start + rng.randint(1, 6)]

    stops = [phrase(3) for _ in range(rng.choice([0, 1, 1, 2, 3]))]
    if stops and rng.random() < 0.3:
        stops.insert(rng.randint(0, len(stops)), part_of(rng.choice(stops)))

    def spell(text):
        """Ids for `text` that the engine does not know as a stop word: a character at a time."""
        return [i for char in text for i in encode(f"Z{char}")[len(encode("Z")) :]]

    def some_ids():
        stop = rng.choice(stops or fragments)
        makers = [
            lambda: encode(phrase(3)),
            lambda: spell(phrase(2)),
            lambda: part_of(encode(phrase(2))),
            lambda: encode(stop)[:-1],
            lambda: spell(stop[: rng.randint(1, len(stop))]),
            lambda: encode(stop),
        ]
        return rng.choices(makers, [6, 4, 2, 4, 4, 1])[0]()

    candidates = []
    for _ in range(count):
        ids = [i for _ in range(rng.randint(1, 6)) for i in some_ids()]
        ids = ids[: rng.randint(0, 40)]
        if rng.random() < 0.1:  # Far from both ends, a stop's last token takes longer to find.
            before, after = (encode(rng.choice(FRAGMENTS) * 60) for _ in range(2))
            ids = before[: rng.randint(0, 60)] + ids + after[: rng.randint(0, 60)]
        candidates.append(ids)
    return TextCase(
        candidates,
        stops,
        stop_token_ids=encode(phrase(1))[-1:] if rng.random() < 0.15 else [],
        include_stop=rng.random() < 0.3,
        skip_special_tokens=rng.random() < 0.7,
        step=rng.choice([1, 1, 1, 2, 3, 8]),
    )
