"""The thinking budget's contract, on seeded random requests, through the executor's own steps.

A case is one prompt and one model, served a few times in a shared batch, each time scheduled in
another way. Every row that is sampled must be untouched, or force just what the contract says.
STREAMFIX_CASES sets the number of cases.
"""

import copy
import functools
import os
import random
from collections import Counter

import numpy as np
import pytest
import torch
from sampling_step_test_utils import Batch, Executor, Request

from tensorrt_llm.llmapi.reasoning_parser import ReasoningParserFactory as Parsers

from ..support.budget_model import Hypothesis, World
from ..support.budget_text import TURN, budget_tokenizer, served_budget, spelling_of

CASES = int(os.environ.get("STREAMFIX_CASES", 400))
TOKENIZERS = ["byte-level", "byte-level+tags", "byte-fallback", "byte-fallback+tags"]
THINK = "<think>", "</think>"
NEXT = "<|eom|><|start|>assistant"
FAMILIES = {
    "qwen3 qwen3_5 deepseek-r1 minimax_m2 minimax_m2_append_think": THINK,
    "deepseek_v4 deepseek_v41 poolside_v1 laguna": THINK,
    "glm glm45 glm47 glm_moe_dsa nemotron-v3 nano-v3 k-exaone": (*THINK, "<tool_call>"),
    "kimi_k2 kimi_k25": (*THINK, "<|tool_calls_section_begin|>"),
    "minimax_m3": ("<mm:think>", "</mm:think>"),
    "gemma4": ("<|channel>", "<channel|>"),
    "musespark": (
        *(" to=self<|message|>", f"{NEXT} to=user<|message|>"),
        *("<|eom|>", "<|start|>", "<|eot|>", "<|end_of_text|>"),
    ),
}
FAMILIES = {names: tags for names, tags in FAMILIES.items() if names.split()[0] in Parsers.keys()}  # noqa: SIM118
TAGS = {name: tags for names, tags in FAMILIES.items() for name in names.split()}
HEADERS = [lead + to + "<|message|>" for lead in ("", NEXT) for to in ("", " to=self", " to=add")]
TEMPLATE_KWARGS = [None, None, *({"thinking": on, "enable_thinking": on} for on in (True, False))]
WORDS = [" hm", " so", ".", " ", "\n", "\n\n", "é", "๓๓", "🌶", " 🌶", "</div>", " <", "<tool_call>"]
# Overlap and draft length. Drafters run without the overlap scheduler.
MODES = [*[(True, 0)] * 3, (False, 0), (False, 2)]
BROKEN = [b"\xe0", b"\x9f", b"\xf0\x9f"]


def random_prompt(rng, name, kwargs, spelling, budget):
    """The prompt's ids and the empty reply. None if no chat template would render this prompt."""
    start, end, *_ = TAGS[name]
    history = rng.choice(["", f"{start} hm{end} OK", f" {start} so", f"{end} so", " so" * 20])
    turn = rng.choice([TURN, TURN, ""] if "<" not in history else [TURN])
    role = {"minimax_m3": "]~b]ai\n", "musespark": "<|start|>assistant"}.get(name, " so")
    thoughts = "".join(rng.choices(WORDS[:-1], k=rng.choice([0, 0, 1, 2, 12])))
    ending = rng.choice(["", "", start + thoughts, start + thoughts, f"{start}\n{end}\n"])
    # As the server does for its parser, though not for the budget, once it has rendered the prompt.
    if (mode := Parsers.resolve_prefilled_thinking(name, role + ending)) is not None:
        kwargs = {**(kwargs or {}), "enable_thinking": mode, "thinking": mode}
    parser = Parsers.create_reasoning_parser(name, kwargs)
    ends = [tag.encode() for tag in TAGS[name][1:]]
    texts = [*WORDS, *WORDS[:3], *TAGS[name], start, start, end[:4]]
    phrases = [text.encode() for text in texts + HEADERS * (name == "musespark")]
    phrases += [TURN.encode(), *BROKEN] * (rng.random() < 0.2)
    grammar, is_closed = rng.choice([0, 0, 0.4]), end in ending
    world = World(rng, spelling, parser, start.encode(), ends, phrases, budget, grammar, is_closed)

    tail = world.split((role + ending).encode())
    ids = world.split(history.encode()) + spelling.ids[TURN.encode()] * bool(turn) + tail
    starts_inside = world.is_reasoning(b"")
    if not ending:
        first = rng.choice([start, start, f"\n{start}", ""]).encode()
        return ids, Hypothesis(world, b"", (b"",) if starts_inside else None, plan=first)
    if end in ending:
        return ids, Hypothesis(world, b"", None)
    # The parser reads the block that the prompt opens, as if the model had written it.
    text, block = thoughts.encode(), []
    pieces = [spelling.tokens[i] for i in tail]
    while sum(map(len, block)) + len(pieces[-1]) <= len(text):
        block.insert(0, pieces.pop())
    block.insert(0, text[: len(text) - sum(map(len, block))])
    text = text if starts_inside else start.encode() + text
    return (ids, Hypothesis(world, text, tuple(block))) if world.is_reasoning(text) else None


class Served:
    """One request, and the truth about it that the executor's copy may lag behind."""

    def __init__(self, rng, executor, prompt, root, processor, drafts, others):
        self.rng, self.executor, self.prompt, self.root = rng, executor, prompt, root
        self.processor, self.drafts = processor, drafts
        self.vetoed, self.has_bans = others
        self.hands_off = rng.random() < 0.25
        self.pauses = rng.choice([0, 0.5])
        self.reply, self.unsent = root, []
        self.admit()
        self.prefill()

    def admit(self):
        self.request = Request(self.prompt, self.processor)
        self.request.py_guided_decoding_params = self.root.world.grammar or None
        self.request.py_no_repeat_ngram_size = self.has_bans
        self.executor.admit(self.request)

    def prefill(self):
        self.chunks = self.rng.choice([1, 1, 2, 3])
        self.request.py_draft_tokens = None

    def rows(self):
        """The hypothesis for each row of logits, or None if the row is not sampled."""
        if self.chunks:
            self.request.is_last_context_chunk = self.chunks == 1
            return [self.reply if self.chunks == 1 else None]
        rows = [self.reply]
        for _ in range(self.rng.randint(0, self.drafts)):
            rows.append(rows[-1].after(self.rng.choice(rows[-1].wishes)))
        self.request.py_draft_tokens = [row.ids[-1] for row in rows[1:]]
        return rows

    def accept(self, rows, tokens):
        if self.chunks:
            self.chunks -= 1
        if rows[0] is None:
            return
        for row, token in zip(rows, tokens, strict=True):
            if row is not self.reply:
                break
            self.reply = row.after(token)
            self.unsent.append(token)

    def update(self):
        if self.unsent and self.hands_off:
            self.hands_off, self.processor = False, copy.deepcopy(self.processor)
            self.admit()
        for token in self.unsent:
            self.request.add_new_token(token, 0)
        self.unsent = []

    def maybe_pause(self):
        if not self.chunks and self.rng.random() < self.pauses:
            self.request.reset_for_recompute()
            self.prefill()


def veto(token_ids, req_id, logits, *args):
    logits[..., token_ids] = -np.inf


def check_row(row, before, after, has_bans, seen):
    if row is None or row.owed is None or row.masked:
        assert before.tobytes() == after.tobytes(), f"changed: {row and (row.text, row.block)}"
        seen["masked" if row and row.owed else "free"] += 1
        return
    (left,) = (after > after.max() - 1000).nonzero()
    # Only a sampler that may ban the tag is left the other tokens, as they were.
    rest = np.delete(before if has_bans else np.full_like(before, -np.inf), left)
    assert rest.tobytes() == np.delete(after, left).tobytes(), f"others: {row.text, row.block}"
    assert len(left) == 1, f"not forced: {row.text, row.block}"
    data = row.world.spelling.tokens[left[0]]
    assert data and row.owed.startswith(data), f"forced {data}: {row.text, row.block}"
    seen["forced"] += 1


def run_step(rng, executor, live, overlap, seen):
    chosen = [served for served in live if rng.random() < 0.9]
    chosen.sort(key=lambda served: -served.chunks)
    batch = Batch(
        [served.request for served in chosen if served.chunks],
        [served.request for served in chosen if not served.chunks],
    )
    layout = [served.rows() for served in chosen]
    rows = [row for own in layout for row in own]
    scores = np.zeros((len(rows), len(live[0].root.world.spelling.tokens)), np.float32)
    for row, own in zip(rows, scores, strict=True):
        if row:
            own[row.wishes[1]], own[row.wishes[0]] = 1, 2
    before, logits = scores.copy(), torch.from_numpy(scores)

    executor.forward(batch, logits)
    for row, old, new in zip(rows, before, scores, strict=True):
        old[live[0].vetoed] = -np.inf
        if row:
            old[row.masked] = new[row.masked] = -np.inf
    for served in live:
        served.update()
        if served not in chosen:
            served.maybe_pause()
    tokens = iter(executor.sample(batch, logits).tolist())

    for row, old, new in zip(rows, before, scores, strict=True):
        check_row(row, old, new, live[0].has_bans, seen)
    for served, own in zip(chosen, layout, strict=True):
        served.accept(own, [next(tokens) for _ in own])
        if not overlap or served.hands_off:
            served.update()


def run_case(rng, seen):
    tokens = "gpt2" if rng.random() < 0.01 else rng.choice(TOKENIZERS)
    budget = rng.choice([0, 1, 2, 3, rng.randrange(4, 12)])
    made = None
    while made is None:
        name, kwargs = rng.choice(rng.choice(list(FAMILIES)).split()), rng.choice(TEMPLATE_KWARGS)
        made = random_prompt(rng, name, kwargs, spelling_of(tokens), budget)
    tokenizer = budget_tokenizer(tokens)
    overlap, drafts = rng.choice(MODES)
    # Another processor may mask the end tag. With drafts, upstream gives it the wrong rows.
    vetoed = spelling_of(tokens).starts(TAGS[name][1].encode()) * (
        not drafts and rng.random() < 0.2
    )
    other = functools.partial(veto, vetoed) if vetoed else None
    executor, processor = Executor(tokenizer), served_budget(tokenizer, budget, name, kwargs, other)
    options = drafts, (vetoed, rng.random() < 0.2)
    # Like the children of n > 1, the requests share one processor.
    requests = [Served(rng, executor, *made, processor, *options) for _ in range(2)]
    length = budget + rng.randrange(6, 18) * (1 + (name == "musespark"))
    while live := [served for served in requests if len(served.reply.ids) < length]:
        run_step(rng, executor, live, overlap, seen)
    assert len({served.reply.ids[:length] for served in requests}) == 1


def test_every_other_parser_refuses_a_budget():
    for name in Parsers.keys() - TAGS:
        if name == "kimi_k3" and hasattr(Parsers.create_reasoning_parser(name), "reasoning_end"):
            pytest.skip("this release gives kimi_k3 tags, and the budget knows only those two")
        with pytest.raises(ValueError, match="does not define a reasoning start"):
            served_budget(budget_tokenizer("byte-level"), 1, name)


@pytest.mark.parametrize("part", range(2))
def test_contract(part):
    seen = Counter()
    for seed in range(part, CASES, 2):
        try:
            run_case(random.Random(seed), seen)
        except AssertionError as error:
            error.add_note(f"seed {seed}")
            raise
    print(dict(seen))
    assert CASES < 100 or min(seen[kind] for kind in ("free", "forced", "masked")) > CASES / 20
