"""What a candidate's text must be, worked out the slow way. Imports nothing from upstream."""

import itertools
import re

from .text_sampler import sample_until_stop


def fallback_text(pieces):
    """Byte-fallback text in which the characters before an invalid byte survive it."""
    text = ""
    for is_bytes, run in itertools.groupby(pieces, lambda piece: piece.startswith("<0x")):
        if not is_bytes:
            text += "".join(run).replace("▁", " ")
            continue
        data = bytes(int(piece[3:5], 16) for piece in run)
        try:
            text += data.decode()
        except UnicodeDecodeError as error:
            text += data[: error.start].decode() + "�" * (len(data) - error.start)
    return text.removeprefix(" ")


def first_stop(text, stops):
    """The stop string that completes first, and where it ends."""
    for end in range(len(text) + 1):
        for stop in stops:
            if text.endswith(stop, 0, end):
                return stop, end
    return None, len(text)


def undecided(items, stops):
    """How many items at the end are the start of a stop."""
    sizes = [n for stop in stops for n in range(1, len(stop)) if items[-n:] == stop[:n]]
    return max(sizes, default=0)


class Expected:
    """`text`, `stop_reason` and `token_ids` of a candidate whose model would write `ids`."""

    def __init__(self, tokenizer, case, ids):
        self.tokenizer, self.case = tokenizer, case
        self.stop_ids = [tokenizer.encode(stop, add_special_tokens=False) for stop in case.stops]
        words = [[i] for i in case.stop_token_ids] + self.stop_ids
        self.generated, index = sample_until_stop(ids, words)
        self.engine_stop = None if index is None else [*case.stop_token_ids, *case.stops][index]
        trimmed = 0 if index is None or case.include_stop else len(words[index])
        self.token_ids = self.generated[: len(self.generated) - trimmed]

        is_string = isinstance(self.engine_stop, str)
        text = self.decode(self.generated if is_string else self.token_ids)
        stop, end = first_stop(text, case.stops)
        self.text = text[: end if stop is None or case.include_stop else end - len(stop)]
        self.stop_reason = stop or self.engine_stop
        # The ids of a stop string can say more than it does, such as a space before it.
        if trimmed and is_string and self.stop_reason == self.engine_stop:
            kept = self.decode(self.token_ids)
            self.text = kept if stop is None or len(kept) < len(self.text) else self.text

    def decode(self, ids):
        skip = self.case.skip_special_tokens
        text = self.tokenizer.decode(ids, skip_special_tokens=skip)
        if "��" in text and hasattr(self.tokenizer, "tokenizer"):
            pieces = self.tokenizer.convert_ids_to_tokens(ids)
            if any(piece.startswith("<0x") for piece in pieces):
                return fallback_text(p for p in pieces if not skip or p not in ("</s>", "<turn>"))
        return text

    def settled(self, count):
        """The text of the first `count` ids that no later id can change."""
        while (text := self.decode(self.generated[:count])).endswith("�"):
            count -= 1
        if getattr(self.tokenizer, "clean_up_tokenization_spaces", False):
            return re.sub(r"[ 'nvr]*$", "", text)
        return text

    def due(self, count):
        """The least text that must be out after `count` ids, and whether it has ended."""
        text = self.settled(count)
        if first_stop(text, self.case.stops)[0]:
            return self.text, True
        if self.case.include_stop:
            return text, False
        before_stop_ids = self.settled(count - undecided(self.generated[:count], self.stop_ids))
        text = text[: len(text) - undecided(text, self.case.stops)]
        return min(text, before_stop_ids, key=len), False
