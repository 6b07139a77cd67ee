"""What a candidate's text and ids must be, the slow way. Imports nothing from upstream."""

import re

from tests.shared.oracle import cut_at_stop


def sample_until_stop(ids, stop_words):
    """The ids that are generated, and the index of the stop word that ended them, if one did."""
    for end in range(1, len(ids) + 1):
        for index, word in enumerate(stop_words):
            if word and ids[max(end - len(word), 0) : end] == word:
                return ids[:end], index
    return ids, None


def undecided(items, stops):
    """How many items at the end are the start of a stop."""
    sizes = [n for stop in stops for n in range(1, len(stop)) if items[-n:] == stop[:n]]
    return max(sizes, default=0)


class Expected:
    """The outcome for a candidate whose model would write `ids`.

    `text_of(ids, skip_special_tokens)` says what ids read as. The text is that of the generated
    ids, cut at the first stop string to complete. A stop word that the engine trims adds no other
    text, and changes none. The ids end with the one that completes the stop string for good,
    and so does the cumulative logprob.
    """

    def __init__(self, tokenizer, text_of, case, ids):
        self.text_of, self.case = text_of, case
        self.cleans_up = getattr(tokenizer, "clean_up_tokenization_spaces", False)
        self.stop_ids = [tokenizer.encode(stop, add_special_tokens=False) for stop in case.stops]
        words = [[i] for i in case.stop_token_ids] + self.stop_ids
        self.generated, index = sample_until_stop(ids, words)
        self.engine_stop = None if index is None else [*case.stop_token_ids, *case.stops][index]
        kept = len(self.generated) - (
            0 if index is None or case.include_stop else len(words[index])
        )
        self.token_ids = self.generated[:kept]
        self.length, self.num_scored = kept, len(self.generated)

        text = self.decode(kept)
        self.text, stop = cut_at_stop(text, case.stops, case.include_stop)
        if stop:
            through = cut_at_stop(text, case.stops, True)[0]
            self.length = 1 + max(n for n in range(kept) if not self.decode(n).startswith(through))
            self.num_scored = self.length
        elif isinstance(self.engine_stop, str):
            whole = self.decode(len(self.generated))
            if whole.startswith(text):
                cut, stop = cut_at_stop(whole, case.stops, case.include_stop)
                self.text = cut if stop else text
        self.stop_reason = stop or self.engine_stop

    def decode(self, count):
        return self.text_of(self.generated[:count], self.case.skip_special_tokens)

    def settled(self, count):
        """The text of the first `count` ids that must not wait for later ids.

        Up to three ids may be an unfinished character, and clean-up looks three characters ahead.
        """
        text = self.decode(count)
        if "�" in text[-4:]:
            text = self.decode(max(count - 3, 0)).rstrip("�")
        return re.sub(r"[ ']*( *[^ ]){0,2} *$", "", text) if self.cleans_up else text

    def due(self, count):
        """The least text that must be out after `count` ids, and whether it has ended."""
        if not self.case.include_stop:
            count -= undecided(self.generated[:count], self.stop_ids)
        text = self.settled(count)
        if cut_at_stop(text, self.case.stops, False)[1]:
            return self.text, True
        held = 0 if self.case.include_stop else undecided(text, self.case.stops)
        return text[: len(text) - held], False
