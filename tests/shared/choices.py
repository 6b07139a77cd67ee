"""Tests of n > 1 and stop strings for either engine and any model: `check`'s, in every variant."""

import random
import re

import pytest

from streamfix.check.case import once
from streamfix.check.choices import Parrot
from streamfix.check.client import Server
from streamfix.check.transport import ServerError
from streamfix.check.words import FIRST_ID, Word, find_word, only, word_of

from .client import streamed_and_not

LENGTH = 8

each_start = pytest.mark.parametrize("skip", [0, 1], ids=["whole-tokens", "inside-a-token"])


@once
def find_words(server: Server) -> list[Word]:
    """Five tokens with no space. The first shares no letter with the rest."""
    find_word(server)  # gives up soon if logit_bias has no effect
    found: list[Word] = []
    for token_id in range(FIRST_ID, FIRST_ID + 500):
        if (new := word_of(server, token_id)) and new.text.isalpha():
            found.append(new)
        for word in found:
            others = [other for other in found if set(other.text).isdisjoint(word.text)]
            if len(others) >= 4:
                return [word, *others[:4]]
    pytest.fail("the vocabulary has too few words where they were sought", pytrace=False)


class TestChoices:
    @pytest.fixture(params=["complete", "chat"])
    def parrot(self, request: pytest.FixtureRequest, server: Server, stream: bool) -> Parrot:
        parrot = Parrot(server, find_words(server)[0], request.param == "chat", stream)
        if parrot.chat:
            try:
                (choice,) = parrot.ask()
            except ServerError as error:
                if "chat template" not in str(error).replace("_", " ").lower():
                    raise
                pytest.skip("the model has no chat template")
            if not (choice.reasoning or choice.text):
                pytest.skip("the chat endpoint drops output that is not in the model's own format")
        return parrot

    @streamed_and_not
    def test_each_choice_says_its_tokens_once(self, parrot: Parrot) -> None:
        parrot.each_choice_says_its_tokens_once()

    @streamed_and_not
    @pytest.mark.parametrize("n", [1, 3])
    @pytest.mark.parametrize("skip", [None, 0, 1], ids=["length", "stop", "stop-inside-a-token"])
    def test_each_choice_finishes_once(self, parrot: Parrot, n: int, skip: int | None) -> None:
        parrot.each_choice_finishes_once(n, skip)

    @streamed_and_not
    @pytest.mark.parametrize("n", [1, 3])
    @each_start
    def test_no_part_of_a_stop_string_is_sent(self, parrot: Parrot, n: int, skip: int) -> None:
        parrot.no_part_of_a_stop_string_is_sent(n, skip)

    @streamed_and_not
    def test_text_held_for_a_stop_that_never_comes_is_sent(self, parrot: Parrot) -> None:
        parrot.text_held_for_a_stop_that_never_comes_is_sent()

    @streamed_and_not
    @each_start
    def test_choices_stop_independently(self, server: Server, skip: int, stream: bool) -> None:
        words = find_words(server)
        last, *others = words
        other = f"(?:{'|'.join(word.text for word in others)})"
        patterns = {"stop": f"{other}*{last.text[:skip]}", "length": f"{other}{{{LENGTH}}}"}
        for seed in range(16):
            # After a random mix of the words, a model gives each a fair chance.
            prompt = [word.token_id for word in random.Random(seed).choices(words, k=16)]
            choices = server.complete(
                prompt,
                n=4,
                max_tokens=LENGTH,
                stop=[last.text[skip:]],
                stream=stream,
                **only(*words) | {"temperature": 2},
            )
            assert [len(choice.finish_reasons) for choice in choices] == [1] * 4
            for choice in choices:
                assert re.fullmatch(patterns[choice.finish_reasons[0]], choice.text)
            lengths = [len(re.findall(other, choice.text)) for choice in choices]
            if min(lengths) + 2 < max(lengths):
                return
        pytest.fail("no choice stopped while another went on")
