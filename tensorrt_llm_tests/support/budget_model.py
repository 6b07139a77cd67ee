"""A random scripted model, and an account of its blocks that shares no code with the processor."""

import functools
import re
from dataclasses import dataclass, replace

from .budget_text import budget_tokenizer

# Reasoning is in lower case and answers in upper case, so that a leak shows.
THOUGHTS = [" hm", " so", ".", " ", "\n", " hm", " so", "é", "๓๓", "🌶", " 🌶", "</div>", " <a"]
ANSWERS = [" OK", "\n\n", "</B>", " <B", "É", " OK"]


class Spelling:
    """The bytes of each token, and the tokens that a text could start with."""

    def __init__(self, tokens):
        self.tokens = tokens
        self.ids = {}
        for token_id, data in enumerate(tokens):
            self.ids.setdefault(data, []).append(token_id)

    def starts(self, text):
        return [i for n in range(1, min(len(text), 12) + 1) for i in self.ids.get(text[:n], ())]


@functools.cache
def spelling_of(name):
    tokenizer = budget_tokenizer(name).tokenizer
    tokens = tokenizer.convert_ids_to_tokens(range(len(tokenizer)))
    if name.startswith("byte-fallback"):
        return Spelling(
            [
                bytes.fromhex(t[3:5]) if t.startswith("<0x") else t.replace("▁", " ").encode()
                for t in tokens
            ]
        )
    hidden = [byte for byte in range(256) if byte == 32 or not chr(byte).isprintable()]
    return Spelling(
        [bytes(hidden[ord(c) - 256] if ord(c) > 255 else ord(c) for c in t) for t in tokens]
    )


@dataclass(frozen=True)
class Thinker:
    """One hypothesis of a model that wants to write `script`, split into tokens in any way."""

    spelling: Spelling
    start: bytes
    end: bytes
    script: bytes
    text: bytes = b""
    ids: tuple = ()
    cursor: int = 0

    @property
    def reasoning(self):
        return self.text.rfind(self.start) > self.text.rfind(self.end)

    @property
    def rest(self):
        return self.script[self.cursor :]

    @property
    def own_end(self):
        """Where the script has the end tag of the open block, or of the next."""
        ends = [match.start() for match in re.finditer(re.escape(self.end), self.script)]
        return [*ends, len(self.script)][min(self.text.count(self.end), len(ends))]

    def wishes(self, rng):
        wanted = self.spelling.starts(self.rest)
        wanted.sort(key=lambda i: -rng.random() * len(self.spelling.tokens[i]) ** 2)
        return [*wanted, self.spelling.ids[b" so" if self.reasoning else b" OK"][0]]

    def after(self, token_id):
        data = self.spelling.tokens[token_id]
        text, cursor = self.text + data, self.cursor
        if self.rest.startswith(data):
            cursor += len(data)
        elif self.reasoning:
            # Once steered, it drops a character that it had begun, and starts its end tag anew.
            cursor += len(self.rest) - len(self.rest.lstrip(bytes(range(0x80, 0xC0))))
            cursor = min(cursor, self.own_end)
        if text.count(self.end) > self.text.count(self.end):
            cursor = max(cursor, self.own_end + len(self.end))
        return replace(self, text=text, ids=(*self.ids, token_id), cursor=cursor)


@dataclass(frozen=True)
class ThoughtBlock:
    tokens: int  # that hold content, other than the one that opened the block
    text: bytes
    closed: bool
    first: bytes  # the text up to the end of its first token
    by_prompt: bool


def blocks_of(thinker):
    pieces = [thinker.spelling.tokens[i] for i in thinker.ids]
    offsets = [len(thinker.text) - sum(map(len, pieces))]
    for piece in pieces:
        offsets.append(offsets[-1] + len(piece))
    pattern = b"(?s)%s(.*?)(%s|\\Z)" % (re.escape(thinker.start), re.escape(thinker.end))
    for match in re.finditer(pattern, thinker.text):
        begin, stop = match.span(1)
        later = [offset for offset in offsets if offset >= begin]
        yield ThoughtBlock(
            tokens=sum(offset < stop for offset in later),
            text=match[1],
            closed=bool(match[2]),
            first=thinker.text[begin : later[:2][-1]],
            by_prompt=begin <= offsets[0],
        )
