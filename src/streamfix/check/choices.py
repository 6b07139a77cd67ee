"""Several choices and stop strings, in the plain OpenAI API.

The model can say one word only. So each response is judged on its own, and no case needs a GPU to
sample the same tokens twice.
"""

from dataclasses import dataclass, replace
from typing import Any

from .case import Undecided, expect, once
from .client import Choice, Server
from .words import PROMPT, Word, find_word, only

LONGEST_CHUNK = 32  # in tokens; a server that batches more is not tested


@dataclass(frozen=True)
class Parrot:
    """A server whose model repeats `word`. Each method but `ask` is a case."""

    server: Server
    word: Word
    chat: bool = False
    stream: bool = True
    span: int = 3  # the words in a stop string: more than a chunk has

    @property
    def length(self) -> int:
        return self.span + 5

    def ask(self, **body: Any) -> list[Choice]:
        send = self.server.chat if self.chat else self.server.complete
        return send(PROMPT, max_tokens=self.length, stream=self.stream, **only(self.word), **body)

    def each_choice_says_its_tokens_once(self) -> None:
        _each_says(self.ask(n=3), self.word.times(self.length))

    def no_part_of_a_stop_string_is_sent(self, n: int = 1, skip: int = 0) -> None:
        """The stop string starts `skip` characters into a token."""
        stop = (self.word.text * self.span)[skip:]
        before, _, _ = self.word.times(self.length).partition(stop)
        _each_says(self.ask(n=n, stop=[stop]), before)

    def each_choice_finishes_once(self, n: int = 3, skip: int | None = 1) -> None:
        """At a stop string as above, or with None at the length limit."""
        stop = [] if skip is None else [(self.word.text * self.span)[skip:]]
        choices, reason = self.ask(n=n, stop=stop), "stop" if stop else "length"
        reasons = [choice.finish_reasons for choice in choices]
        expect(choices[0], {"finish_reasons": reasons}, {"finish_reasons": [[reason]] * n})

    def text_held_for_a_stop_that_never_comes_is_sent(self) -> None:
        choices = self.ask(n=3, stop=[self.word.text * self.span + "!"])
        _each_says(choices, self.word.times(self.length))

    def offsets_follow_the_text(self, **body: Any) -> None:
        """Also while text is held for a stop string."""
        (choice,) = self.ask(logprobs=1, stop=[self.word.text * self.span + "!"], **body)
        if choice.text != self.word.times(self.length) or not choice.offsets:
            raise Undecided("the server gave no text_offset for the repeated word")
        starts = [0, *(len(self.word.times(count)) for count in range(1, self.length))]
        expect(choice, {"text_offset": choice.offsets}, {"text_offset": starts})


def _each_says(choices: list[Choice], text: str) -> None:
    for choice in choices:
        expect(choice, choice.reasoning + choice.text, text)


@once
def parrot(server: Server) -> Parrot:
    """One whose stop strings outlast a chunk, however many tokens the server puts in each."""
    wide = Parrot(server, find_word(server), span=LONGEST_CHUNK)
    (choice,) = wide.ask()
    if choice.text != wide.word.times(wide.length):
        raise Undecided("logit_bias did not make the model repeat a word in a stream")
    first = next(length for length, _ in choice.progress if length)
    if first == len(choice.text):
        raise Undecided(f"the server streams {wide.length} tokens as one chunk")
    return replace(wide, span=first // len(wide.word.first) + 2)


def offsets_are_where_tokens_start(server: Server) -> None:
    """For the model's own words, which differ in length."""
    (choice,) = server.complete("Once upon a time, there", max_tokens=8, logprobs=1)
    words = [token.strip() for token in choice.tokens]
    if len(choice.offsets) != len(words):
        raise Undecided("the server gave no text_offset")
    # Special tokens and parts of characters are not in the text.
    pairs = [(w, at) for w, at in zip(words, choice.offsets, strict=True) if w and w in choice.text]
    if len({len(word) for word, _ in pairs}) < 2:
        raise Undecided("the model wrote no tokens of different lengths")
    found = [choice.text[offset:].lstrip()[: len(word)] for word, offset in pairs]
    label = "text at each text_offset"
    expect(choice, {label: found}, {label: [word for word, _ in pairs]})
