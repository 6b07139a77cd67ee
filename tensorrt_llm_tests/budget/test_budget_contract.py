"""The thinking budget's contract, on seeded random requests.

A case is a few requests that share a processor and take their steps in turns. STREAMFIX_CASES sets
the number of cases.
"""

import os
import pickle
import random
import re
from dataclasses import dataclass

import pytest
import torch

from tensorrt_llm.llmapi.reasoning_parser import ReasoningParserFactory

from ..support.budget_engine import id_budget, process_step
from ..support.budget_model import ANSWERS, THOUGHTS, Spelling, Thinker, blocks_of, spelling_of
from ..support.budget_text import budget_tokenizer, served_budget

CASES = int(os.environ.get("STREAMFIX_CASES", 300))
TOKENIZERS = ["byte-level", "byte-level+tags", "byte-fallback", "byte-fallback+tags"]
TAGS = {"qwen3": ("<think>", "</think>"), "gemma4": ("<|channel>", "<channel|>")}
ID_SPLITS = [
    (["<think>"], ["</think>"]),
    (["<think>"], ["</", "think>"]),
    (["<t", "hi", "nk>"], ["</", "th", "in", "k>"]),
]


@dataclass
class Setup:
    processor: object
    spelling: Spelling
    parser: str
    budget: int
    overlap: bool
    served: bool


def random_setup(rng):
    budget = rng.choice([0, 1, 2, 3, rng.randrange(4, 10), rng.randrange(4, 24)])
    overlap = rng.random() < 0.5
    if rng.random() < 0.25:
        start, end = rng.choice(ID_SPLITS)
        words = sorted({*start, *end, " hm", " so", " OK", "\n"})
        processor = id_budget(budget, map(words.index, end), map(words.index, start))
        spelling = Spelling([word.encode() for word in words])
        return Setup(processor, spelling, "qwen3", budget, overlap, served=False)
    name = "gpt2" if rng.random() < 0.02 else rng.choice(TOKENIZERS)
    parser = rng.choice(list(TAGS))
    processor = pickle.loads(pickle.dumps(served_budget(budget_tokenizer(name), budget, parser)))
    return Setup(processor, spelling_of(name), parser, budget, overlap, served=True)


def random_request(rng, setup):
    """The prompt's ids, and a model that starts from it."""
    start, end = TAGS[setup.parser]
    thoughts = [*THOUGHTS, start] if setup.served else [" hm", " so", "</ hm", start]
    if not setup.served and b"</" not in setup.spelling.ids:
        thoughts.remove("</ hm")
    answers = ANSWERS if setup.served else [" OK"]
    script = ""
    for _ in range(rng.choice([1, 1, 2, 3])):
        length = rng.randrange(rng.choice([3, setup.budget + 2, setup.budget + 6]))
        script += start + "".join(rng.choices(thoughts, k=length)) + end
        script += "".join(rng.choices(answers, k=rng.randint(1, 3)))
    prompt = " so" + rng.choice(["", f"{start} hm{end} OK"])
    if setup.served:
        prompt += rng.choice(["", f" {start} so", f"{end} so"])
    opening = ""
    if rng.random() < 0.5:
        opening = start + (rng.choice(["", "\n", "\n\n"]) if setup.served else "")
        script = script.removeprefix(start)
    ids, rest = [], (prompt + opening).encode()
    while rest:
        ids.append(rng.choice(setup.spelling.starts(rest)))
        rest = rest[len(setup.spelling.tokens[ids[-1]]) :]
    tags = start.encode(), end.encode()
    return ids, Thinker(setup.spelling, *tags, script.encode(), opening.encode())


def run_request(rng, setup, req_id):
    """Yields after every step, and checks each beam at the end."""
    prompt, thinker = random_request(rng, setup)
    width, chunks = rng.choice([1, 1, 3]), rng.choice([1, 1, 1, 2, 3, 5])
    sits_out = range(rng.randrange(2, 8), 600, rng.choice([3, 5, 600]))
    beams = [thinker]
    while any(beam.rest or beam.reasoning for beam in beams):
        assert len(beams[0].ids) < 600, beams[0].text
        logits = torch.zeros(len(beams), 1, len(setup.spelling.tokens))
        scores = logits.numpy()[:, 0]
        for row, beam in zip(scores, beams, strict=True):
            wishes = beam.wishes(rng)
            row[wishes[::-1]] = range(1, len(wishes) + 1)
        wanted = scores.copy()
        overlap = setup.overlap and len(beams[0].ids) not in sits_out
        outputs = [beam.ids for beam in beams]
        options = {"overlap": overlap, "chunks": chunks, "req_id": req_id}
        process_step(setup.processor, logits, prompt, outputs, **options)
        for row, before, beam in zip(scores, wanted, beams, strict=True):
            check_step(setup, chunks, beam, before, row)
        # Beams fork and change places.
        parents = rng.choices(range(len(beams)), k=width)
        beams = [beams[parent].after(int(scores[parent].argmax())) for parent in parents]
        yield
    for beam in beams:
        check_reply(setup, chunks, beam)


def check_step(setup, chunks, beam, before, after):
    current = not setup.overlap and chunks == 1
    forced = after.min() == float("-inf")
    if not beam.reasoning:
        assert not forced, f"forced outside a block: {beam.text}"
        if current:
            assert (before == after).all(), f"changed outside a block: {beam.text}"
        return
    if forced and not begins_end_tag(beam, beam.text):
        # Chunked prefill looks like the overlap scheduler, so the block may close a token early.
        *_, block = blocks_of(beam)
        assert block.tokens >= setup.budget - (chunks > 1), f"closed early: {beam.text}"
    if current and before.argmax() != after.argmax() and beam.cursor >= beam.own_end:
        # The model's own close stands while the budget lasts.
        closed = beam
        while closed.own_end == beam.own_end:
            closed = closed.after(closed.spelling.starts(closed.rest)[0])
        block = list(blocks_of(closed))[beam.text.count(beam.end)]
        assert block.tokens >= setup.budget or (not beam.ids and setup.budget == 1), beam.text


def check_reply(setup, chunks, beam):
    blocks = list(blocks_of(beam))
    assert all(block.closed for block in blocks), beam.text
    assert beam.text.count(beam.end) == len(blocks), beam.text
    for block in blocks:
        check_block(setup, chunks, beam, block)

    parser = ReasoningParserFactory.create_reasoning_parser(setup.parser)
    content = parser.parse(beam.text.decode(errors="replace")).content
    if setup.parser == "qwen3":  # which reads one block only
        content = content.partition("<think>")[0]
    assert not re.search("[a-z๓é🌶]", content), beam.text


def check_block(setup, chunks, beam, block):
    if block.by_prompt and chunks > 1 and setup.budget <= 1:
        # The first forced tag may go to a prefill chunk that is not sampled.
        assert block.tokens <= 3, beam.text
        return
    # With the overlap scheduler, the token after a start tag is sampled before that tag is seen.
    unseen = setup.overlap and not block.by_prompt
    assert block.tokens <= max(setup.budget, unseen), beam.text
    # So a tag or character that begins with a block's first token may not fit a small budget.
    stale = setup.overlap or chunks > 1
    if not (stale and b"<" in block.first and setup.budget <= len(beam.end)):
        assert not begins_end_tag(beam, block.text), beam.text
    if not (stale and not block.first.isascii() and setup.budget <= 3):
        assert "\ufffd" not in block.text.decode(errors="replace"), beam.text


def begins_end_tag(beam, text):
    return text.endswith(tuple(beam.end[:n] for n in range(1, len(beam.end))))


@pytest.mark.parametrize("part", range(4))
def test_contract(part):
    for seed in range(part, CASES, 4):
        rng = random.Random(seed)
        setup = random_setup(rng)
        requests = [run_request(rng, setup, req_id) for req_id in range(rng.choice([1, 1, 3]))]
        try:
            while requests:
                requests = [request for request in requests if next(request, False) is None]
        except AssertionError as error:
            error.add_note(f"seed {seed}: {setup}")
            raise
