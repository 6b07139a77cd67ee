"""Each beam's text is what its tokens say, for seeded random requests."""

import os

import pytest

from tests.shared.oracle import cut_at_stop

from ..support.cases import draw_requests, make_oracle
from ..support.detokenizer_test_utils import fallback, gpt2, smollm, t5
from ..support.mistral_tokenizers import sentencepiece, tekken

pytest.importorskip(
    "vllm.entrypoints.generate.beam_search.text", reason="needs beam-search-text"
)

from vllm.sampling_params import BeamSearchParams

from ..support.beam_search_test_utils import Offline, Online, following

NUM_CASES = int(os.environ.get("STREAMFIX_CASES", 160))
TOKENIZERS = [gpt2, smollm, fallback, t5, tekken, sentencepiece]


@pytest.mark.parametrize("make_tokenizer", TOKENIZERS)
def test_beams_say_what_their_tokens_do(make_tokenizer):
    tokenizer = make_tokenizer()
    oracle, other = make_oracle(tokenizer), tokenizer.encode("z")[-1]
    for rng, case in draw_requests(tokenizer, NUM_CASES // len(TOKENIZERS)):
        prompt, script = case.prompt or [other], case.outputs[0]
        params = BeamSearchParams(
            rng.randint(1, 3), len(script), rng.random() < 0.5, **case.params
        )
        engine = rng.choice([Online, Offline])
        skip, include = params.skip_special_tokens, params.include_stop_str_in_output
        for beam in engine(tokenizer, prompt, following(script, other)).search(params):
            ids = beam.token_ids if engine is Online else beam.tokens[len(prompt) :]
            echoed, uncut = oracle.split(prompt, ids, skip)
            text, stop = cut_at_stop(uncut, params.stop, include)
            assert beam.text == (text if engine is Online else echoed + text), case
            # The beam ends with the token that completes the stop, or releases it.
            _, before = oracle.split(prompt, ids[:-1], skip)
            if stop and not before.endswith("\ufffd"):
                assert cut_at_stop(before, params.stop, include)[1] is None, case
            assert stop == beam.stop_reason or not (
                stop or beam.stop_reason in params.stop
            )
