"""Makes any model say a known word, with `logit_bias` and no tokenizer."""

import re
from dataclasses import dataclass
from typing import Any

from .case import Undecided, once
from .client import Server

PROMPT = "Say something."
# Past the bytes and the reserved tokens with which vocabularies begin.
FIRST_ID = 2000


@dataclass(frozen=True)
class Word:
    token_id: int
    text: str
    first: str  # some tokenizers drop the space at the start of an output

    def times(self, count: int) -> str:
        return self.first + self.text * (count - 1)


def only(*words: Word) -> dict[str, Any]:
    """The fields of a request that leave the model no other token."""
    bias = {str(word.token_id): 100 for word in words}
    # TensorRT-LLM refuses n > 1 with greedy decoding.
    return {"logit_bias": bias, "temperature": 1, "top_p": 1}


def word_of(server: Server, token_id: int) -> Word | None:
    """The token, if it is a word or a part of one, with several letters and none twice."""
    (choice,) = server.complete(PROMPT, max_tokens=3, logit_bias={str(token_id): 100})
    match = re.fullmatch(r"( ?([a-zA-Z]{2,}))( ?\2)\3", choice.text)
    if match and len(set(match[2])) == len(match[2]):
        return Word(token_id, match[3], match[1])
    return None


@once
def find_word(server: Server) -> Word:
    for token_id in range(FIRST_ID, FIRST_ID + 10):
        if word := word_of(server, token_id):
            return word
    raise Undecided("logit_bias did not make the model repeat a word")
