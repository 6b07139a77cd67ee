"""A random model, and the budget's contract for each text that it may reach.

Where reasoning is comes from the real parser, which reads all of the text at every step. The
prompt's last turn decides where the reply starts. If it closes the block, the reply is outside
one until it writes a start tag, even for a parser that starts in reasoning and is not told of the
prompt: an end tag forced there would land in an answer.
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
    start: bytes
    ends: list[bytes]  # the end tag, then the parser's other markers that end a block
    phrases: list[bytes]  # what the model says
    budget: int
    grammar: float  # how often a grammar masks the end tag
    is_closed: bool  # whether the prompt closes a block

    def is_reasoning(self, text):
        if self.is_closed and self.start not in text and self.reads_as_reasoning(b""):
            return False
        return self.reads_as_reasoning(text)

    def reads_as_reasoning(self, text):
        probe = (text + b"~" + self.ends[0] + b"!").decode(errors="replace")
        return "~" in self.parser.parse(probe).reasoning_content

    def begun(self, text, end):
        return next(n for n in reversed(range(len(end))) if text.endswith(end[:n]))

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
        begun = [self.world.begun(text, end) for end in self.world.ends]
        content, offset = 0, len(self.block[0])
        for data in self.block[1:]:
            content += offset < len(text) - max(begun)
            offset += len(data)
        # An invalid byte is a whole character, so a token that makes one is not waited for.
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        newest = [decoder.decode(data) for data in self.block][-1]
        is_whole = not decoder.getstate()[0] or "\ufffd" in newest
        return self.world.ends[0][begun[0] :] if content >= self.world.budget and is_whole else None

    def block_after(self, data):
        world, text = self.world, self.text + data
        if self.block is not None:
            # The parser may leave the block at the first part of its end tag.
            begun = world.begun(b"".join(self.block) + data, world.ends[0])
            if begun and world.is_reasoning(text[:-begun]):
                return (*self.block, data)
        if not world.is_reasoning(text):
            return None
        if self.block is not None and world.is_reasoning(self.text):
            return (*self.block, data)
        cuts = range(len(self.text) + 1, len(text) + 1)
        return (text[next(n for n in cuts if world.is_reasoning(text[:n])) :],)

    def after(self, token_id):
        if token_id not in self.children:
            data = self.world.spelling.tokens[token_id]
            text, block = self.text + data, self.block_after(data)
            plan = self.plan[len(data) :] if self.plan.startswith(data) else b""
            ids = (*self.ids, token_id)
            self.children[token_id] = Hypothesis(self.world, text, block, ids, plan)
        return self.children[token_id]
