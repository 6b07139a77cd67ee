"""Seeded random requests for the contract tests."""

import os
import random
from dataclasses import dataclass
from functools import cache

from tests.shared.oracle import Oracle, cut_at_stop, metaspace_bytes

from .detokenizer_test_utils import spell

NUM_CASES = int(os.environ.get("STREAMFIX_CASES", 1200))
TEXTS = [
    *(
        "Hello world",
        " ok",
        " then",
        "\n",
        "  ",
        ", it's .",
        " café",
        "\ufffd",
        " caf\ufffd",
    ),
    *("สวัสดี", "๑๒๓", "ပုံပြင်လေး", "ကခဂဃ", "我很感谢你的热情", "データーベース", "한국어"),
    *("🌶️", " 🙂", "👩‍💻", "𠜎"),
]


@cache
def make_oracle(tokenizer):
    if backend := getattr(tokenizer, "backend_tokenizer", None):
        return Oracle.from_backend(backend)

    model, ids = tokenizer.tokenizer, range(len(tokenizer))
    # Mistral's tool call markers survive skip_special_tokens, so they stay out of the table.
    ordinary = set(ids) - {0, *tokenizer.all_special_ids}
    if tokenizer.is_tekken:
        table = {i: model.id_to_byte_piece(i) for i in ordinary}
    else:
        table = {i: metaspace_bytes(model.id_to_piece(i)) for i in ordinary}
    return Oracle(table, {tokenizer.eos_token_id}, not tokenizer.is_tekken)


@cache
def make_pools(tokenizer):
    """Lists of ids to draw from: any, special, and those that are not whole characters."""
    oracle = make_oracle(tokenizer)
    partial = [
        i
        for i, data in oracle.table.items()
        if "\ufffd" in data.decode(errors="replace")
    ]
    pools = [oracle.table, oracle.special_ids, partial or oracle.table]
    if hasattr(tokenizer, "backend_tokenizer"):
        pools.append(
            [len(tokenizer) + 7]
        )  # A model's vocabulary can outgrow its tokenizer's.
    return [sorted(pool) for pool in pools]


def draw_ids(rng, tokenizer):
    """Valid text, and in half of the draws other tokens put anywhere into it."""
    ids = spell(tokenizer, *rng.choices(TEXTS, k=rng.randint(1, 5)))
    for _ in range(rng.choice([0, 0, 0, 1, 2, 5])):
        pool, at = rng.choice(make_pools(tokenizer)), rng.randint(0, len(ids))
        count = rng.choice([1, 1, 1, 2, 3, 9, 20, 40])
        ids[at:at] = (
            rng.choices(pool, k=count)
            if rng.random() < 0.7
            else [rng.choice(pool)] * count
        )
    return ids or [tokenizer.eos_token_id]


@dataclass
class Request:
    prompt: list[int]
    outputs: list[list[int]]
    params: dict
    ends_on_stop_token: bool
    step: int

    def expected(self, tokenizer, output):
        """The text and the stop string of one choice."""
        include_stop = self.params["include_stop_str_in_output"]
        if self.ends_on_stop_token and not include_stop:
            output = output[:-1]
        skip = self.params["skip_special_tokens"]
        _, text = make_oracle(tokenizer).split(self.prompt, output, skip)
        return cut_at_stop(text, self.params["stop"], include_stop)


def draw_request(rng, tokenizer):
    ids = draw_ids(rng, tokenizer)
    cut = rng.randrange(len(ids))
    prompt, outputs = (
        ids[:cut],
        [ids[cut : rng.choice([None, rng.randint(cut + 1, len(ids))])]],
    )
    outputs += [draw_ids(rng, tokenizer) for _ in range(rng.choice([0, 0, 0, 2]))]
    skip = rng.random() < 0.7
    # Stop strings come from the prompt's text as well as the output's.
    text = "".join(make_oracle(tokenizer).split(prompt, outputs[0], skip))
    starts = rng.choices(range(len(text)), k=rng.choice([0, 0, 1, 3])) if text else []
    params = {
        "skip_special_tokens": skip,
        "spaces_between_special_tokens": rng.random() < 0.7,
        "stop": [text[start : start + rng.randint(1, 4)] for start in starts],
        "include_stop_str_in_output": rng.random() < 0.3,
    }
    return Request(
        prompt, outputs, params, rng.random() < 0.3, rng.choice([1, 1, 2, 5, 1000])
    )


def draw_requests(tokenizer, count):
    """Yields a generator of further random choices, and a request."""
    for seed in range(count):
        rng = random.Random(seed)
        yield rng, draw_request(rng, tokenizer)
