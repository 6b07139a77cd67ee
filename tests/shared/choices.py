"""Tests of n > 1 and stop strings in the plain OpenAI API, for either engine and any model.

`logit_bias` narrows the output to a few known words. So each response is checked on its own, and
no test needs a GPU to sample the same tokens twice.
"""

import functools
import random
import re
from dataclasses import dataclass

import openai
import pytest

from .client import Server, streamed_and_not

PROMPT = "Say something."
LENGTH = 8


@dataclass(frozen=True)
class Word:
    token_id: int
    text: str


def only(*words: Word) -> dict[str, object]:
    # TensorRT-LLM refuses n > 1 with greedy decoding.
    bias = {str(word.token_id): 100 for word in words}
    return {"logit_bias": bias, "temperature": 2, "top_p": 1}


@functools.cache
def find_words(server: Server) -> list[Word]:
    """Five tokens of several letters each. The first shares no letter with the rest."""
    found: list[Word] = []
    for token_id in range(1000, 1500):
        (choice,) = server.complete(PROMPT, max_tokens=2, logit_bias={str(token_id): 100})
        match = re.fullmatch(r"([a-z]{2,})\1", choice.text)
        if match and len(set(match[1])) == len(match[1]):
            found.append(Word(token_id, match[1]))
        for word in found:
            others = [other for other in found if set(other.text).isdisjoint(word.text)]
            if len(others) >= 4:
                return [word, *others[:4]]
    pytest.fail("logit_bias did not make the server repeat a token", pytrace=False)


class TestChoices:
    @pytest.fixture
    def word(self, server):
        return find_words(server)[0]

    @pytest.fixture(params=["complete", "chat"])
    def ask(self, request, server, word):
        """Each choice's text and finish reasons, when `word` is all that the model can say."""

        def ask(**body):
            send = getattr(server, request.param)
            choices = send(PROMPT, max_tokens=LENGTH, **only(word), **body)
            return [(choice.reasoning + choice.text, choice.finish_reasons) for choice in choices]

        if request.param == "chat":
            try:
                [(text, _)] = ask()
            except openai.APIStatusError as error:
                if "chat template" not in error.message.replace("_", " ").lower():
                    raise
                pytest.skip("the model has no chat template")
            if not text:
                pytest.skip("the chat endpoint drops output that is not in the model's own format")
        return ask

    @streamed_and_not
    def test_each_choice_says_its_tokens_once(self, ask, word, stream):
        assert [text for text, _ in ask(n=3, stream=stream)] == [word.text * LENGTH] * 3

    def test_each_choice_has_one_finish_chunk(self, ask):
        assert [reasons for _, reasons in ask(n=3, stream=True)] == [["length"]] * 3

    @streamed_and_not
    @pytest.mark.parametrize("n", [1, 3])
    @pytest.mark.parametrize("start", [0, 1], ids=["whole-tokens", "inside-a-token"])
    def test_no_part_of_a_stop_string_is_sent(self, ask, word, start, n, stream):
        stop = (word.text * 3)[start:]
        assert ask(n=n, stop=[stop], stream=stream) == [(word.text[:start], ["stop"])] * n

    @streamed_and_not
    def test_text_held_for_a_stop_that_never_comes_is_sent(self, ask, word, stream):
        choices = ask(n=3, stop=[word.text * 3 + "!"], stream=stream)
        assert choices == [(word.text * LENGTH, ["length"])] * 3

    @streamed_and_not
    @pytest.mark.parametrize("start", [0, 1], ids=["whole-tokens", "inside-a-token"])
    def test_choices_stop_independently(self, server, start, stream):
        words = last, *others = find_words(server)
        other = f"(?:{'|'.join(word.text for word in others)})"
        patterns = {"stop": f"{other}*{last.text[:start]}", "length": f"{other}{{{LENGTH}}}"}
        for seed in range(16):
            # After a random mix of the words, a model gives each a fair chance.
            prompt = [word.token_id for word in random.Random(seed).choices(words, k=16)]
            choices = server.complete(
                prompt,
                n=4,
                max_tokens=LENGTH,
                stop=[last.text[start:]],
                stream=stream,
                **only(*words),
            )
            assert [len(choice.finish_reasons) for choice in choices] == [1] * 4
            for choice in choices:
                assert re.fullmatch(patterns[choice.finish_reasons[0]], choice.text)
            lengths = [len(re.findall(other, choice.text)) for choice in choices]
            if min(lengths) + 2 < max(lengths):
                return
        pytest.fail("no choice stopped while another went on")
