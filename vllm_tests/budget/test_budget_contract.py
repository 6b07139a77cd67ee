"""Both runners close a block where the contract says, for seeded random replies."""

import os
import random
import re

import pytest

from ..support.cases import TEXTS, make_oracle
from ..support.detokenizer_test_utils import fallback
from ..support.mistral_tokenizers import tekken
from ..support.thinking_budget_test_utils import generate, gpt2, make_config

pytest.importorskip(
    "vllm.tokenizers.partial_tokens", reason="needs budget-whole-characters"
)

NUM_CASES = int(os.environ.get("STREAMFIX_CASES", 200))
LACKS_BYTES = re.compile(
    rb"(?:[\xc2-\xdf]|[\xe0-\xef][\x80-\xbf]?|[\xf0-\xf4][\x80-\xbf]{0,2})\Z"
)


def expected(prompt, script, budget):
    start, end, call = map(
        gpt2().convert_tokens_to_ids, ["<think>", "</think>", "<tool_call>"]
    )
    content = prompt[len(prompt) - prompt[::-1].index(start) :]
    for at, token in enumerate(script):
        if end in content or call in content:
            break
        is_whole = not LACKS_BYTES.search(make_oracle(gpt2()).join(content, False))
        if len(content) >= budget + (0 if is_whole else 16):
            return script if token == end else [*script[:at], end, *script[at:]]
        content.append(token)
    return script


# The interpreter takes about 20 ms a step.
@pytest.mark.parametrize("runner, share", [("cpu", 1), ("triton", 25)])
def test_block_closes_on_the_first_whole_character_past_the_budget(runner, share):
    config = make_config(gpt2(), reasoning_parser="qwen3")
    parts = [*TEXTS, *["<tool_call>"] * 4, "</think>", "</tool_call>"]
    for seed in range(NUM_CASES // share):
        rng = random.Random(seed)
        ids = gpt2().encode("".join(rng.choices(parts, k=3)))[:12]
        cut = rng.choice([0, rng.randrange(len(ids))])
        prompt = gpt2().encode(rng.choice(parts) + "<think>") + ids[:cut]
        case = prompt, ids[cut:], rng.randrange(8)
        output = generate(runner, config, *case, num_drafts=rng.choice([0, 1, 4]))
        assert output == expected(*case), seed


@pytest.mark.parametrize("runner, share", [("cpu", 5), ("triton", 500)])
def test_opener_of_several_tokens_ends_the_budget_as_its_text_does(runner, share):
    config = make_config(gpt2(), reasoning_parser="deepseek_v4")
    openers = [f"<｜DSML｜{name}>" for name in ("tool_calls", "toolcalls", "tool")]
    parts = [*openers, "</｜DSML｜tool>", "<｜DSML｜tool", " ", ".", "\n", " so"]
    end = gpt2().encode("</think>")
    for seed in range(max(NUM_CASES // share, 2)):
        rng = random.Random(seed)
        ids = gpt2().encode("".join(rng.choices(parts, k=3)) + " so so")
        while "\ufffd" in gpt2().decode(ids[: (budget := rng.randrange(len(ids)))]):
            pass
        cut = rng.randint(max(budget - 8, 0), budget)
        case = gpt2().encode("<think>") + ids[:cut], ids[cut:], budget
        output = generate(runner, config, *case, num_drafts=rng.choice([0, 1, 4]))
        is_call = any(opener in gpt2().decode(ids[:budget]) for opener in openers)
        assert output == ids[cut:budget] + end * (not is_call) + ids[budget:], seed


@pytest.mark.parametrize("make_tokenizer", [gpt2, fallback, tekken])
def test_every_partial_token_is_listed(make_tokenizer):
    tokenizer = make_tokenizer()
    config = make_config(tokenizer, reasoning_start_str="a", reasoning_end_str="b")
    table = make_oracle(tokenizer).table
    lacking = {i for i, data in table.items() if LACKS_BYTES.search(data)}
    assert {i for i, count in config.missing_bytes.items() if count > 0} == lacking
