"""A random model, and the budget's contract for each text that it may reach.

Where reasoning is comes from the real parser, which reads all of the text at every step.
"""

import codecs
from dataclasses import dataclass
from random import Random

from .budget_text import Spelling


@dataclass
class World:
    rng: Random
    spelling: Spelling
    parser: object
    ends: list[bytes]  # the end tag, then the parser's tool call marker
    phrases: list[bytes]  # what the model says
    budget: int
    grammar: float  # how often a grammar masks the end tag

    def is_reasoning(self, text):
        probe = (text + b"~" + self.ends[0] + b"!").decode(errors="replace")
        return "~" in self.parser.parse(probe).reasoning_content

    def split(self, text):
        """Any way to write `text` in tokens."""
        ids = []
        while text:
            ids.append(self.first_token(text))
            text = text[len(self.spelling.tokens[ids[-1]]) :]
        return ids

    def first_token(self, text):
        starts = self.spelling.starts(text)
        return starts[-1] if self.rng.random() < 0.7 else self.rng.choice(starts)


class Hypothesis:
    """A reply so far. It chooses once what it wants next, so every request finds it the same."""

    def __init__(self, world, text, block, ids=(), plan=b""):
        """`block` is None outside a block, else the bytes of each token after its start tag.

        Its first item is what the token that completed the tag holds beyond the tag.
        """
        self.world, self.text, self.block, self.ids, self.children = world, text, block, ids, {}
        while len(plan) < 4:
            plan += world.rng.choice(world.phrases)
        self.plan = plan
        self.wishes = [world.first_token(plan), world.first_token(world.rng.choice(world.phrases))]
        self.owed = None if block is None else self.rest_of_end_tag()
        self.masked = []
        if block is not None and world.rng.random() < world.grammar:
            self.masked = world.spelling.starts(self.owed or world.ends[0])

    def rest_of_end_tag(self):
        """What must be written now, or None if the model is free."""
        if len(self.block) - 1 < self.world.budget:
            return None
        text = b"".join(self.block)
        begun = [
            next(n for n in reversed(range(len(end))) if text.endswith(end[:n]))
            for end in self.world.ends
        ]
        content, offset = 0, len(self.block[0])
        for data in self.block[1:]:
            content += offset < len(text) - max(begun)
            offset += len(data)
        # An invalid byte is a whole character, so a token that makes one is not waited for.
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        newest = [decoder.decode(data) for data in self.block][-1]
        is_whole = not decoder.getstate()[0] or "\ufffd" in newest
        return self.world.ends[0][begun[0] :] if content >= self.world.budget and is_whole else None

    def after(self, token_id):
        if token_id not in self.children:
            data = self.world.spelling.tokens[token_id]
            text, block = self.text + data, None
            if self.world.is_reasoning(text):
                if self.block is not None:
                    block = (*self.block, data)
                else:
                    cuts = range(len(self.text) + 1, len(text) + 1)
                    block = (text[next(n for n in cuts if self.world.is_reasoning(text[:n])) :],)
            plan = self.plan[len(data) :] if self.plan.startswith(data) else b""
            ids = (*self.ids, token_id)
            self.children[token_id] = Hypothesis(self.world, text, block, ids, plan)
        return self.children[token_id]
