"""A language model small enough to read. It reasons, calls a tool, and repeats what it is told."""

import re
from collections.abc import Callable
from dataclasses import dataclass

START, END = "<think>", "</think>"
CALL = '<tool_call>\n{"name": "now", "arguments": {}}\n</tool_call>'
ANSWER = "One, two, three, four, five, six, seven, eight, nine, ten, eleven, twelve."


@dataclass(frozen=True)
class ToyModel:
    encode: Callable[[str], list[int]]
    decode: Callable[[list[int]], str]
    end_id: int
    opens_block: bool  # or else it reasons from its first token, as DeepSeek-R1 does

    def next_token(self, prompt: list[int], output: list[int]) -> int:
        question = self.decode(prompt)
        end = self.encode(END)
        for at in range(len(output)):
            if output[at : at + len(end)] == end:
                script, position = self.encode(_answer(question)), at + len(end)
                break
        else:
            reasoning = "Let me see. " * (40 if "primes" in question else 1) + "Easy."
            script = self.encode(START) * self.opens_block + self.encode(reasoning) + end
            position = 0
        rest = script[len(output) - position :]
        return rest[0] if rest else self.end_id


def _answer(question: str) -> str:
    if quoted := re.search('exactly "(.*)"', question):
        return quoted[1]
    return CALL if "the tool" in question else ANSWER
