"""A real model, decoded greedily through the processor, closes its block once at every budget."""

import functools
import os

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache

from tensorrt_llm.llmapi.reasoning_parser import ReasoningParserFactory
from tensorrt_llm.tokenizer.tokenizer import TransformersTokenizer

from ..support.budget_engine import process_step
from ..support.budget_text import served_budget

pytestmark = pytest.mark.model

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# The second makes the model write characters that take several tokens each.
QUESTIONS = {
    "prose": "Why is the sky blue? Think it through step by step.",
    "emoji": "Repeat this line exactly: " + "🌶🍋" * 12,
}


@pytest.fixture(scope="module")
def tokenizer():
    return TransformersTokenizer(AutoTokenizer.from_pretrained(MODEL))


@pytest.fixture(scope="module")
def next_logits():
    """The model as a function of the ids so far. Runs share their prefix, so it is run once."""
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32).eval()
    cache, cached = DynamicCache(), []

    @functools.cache
    @torch.no_grad()
    def next_logits(ids):
        shared = len(os.path.commonprefix([cached, list(ids[:-1])]))
        if shared < len(cached):
            cache.crop(shared - len(cached))
        cached[:] = ids
        new_ids = torch.tensor([ids[shared:]])
        # The cache goes by position: its keyword differs between releases of transformers.
        return model(new_ids, None, None, cache, logits_to_keep=1).logits

    # Threads gain little at this size, and cost much on a busy machine.
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield next_logits
    torch.set_num_threads(threads)


@pytest.mark.parametrize("overlap", [False, True], ids=["current", "stale"])
@pytest.mark.parametrize("topic", QUESTIONS)
def test_block_closes_once(tokenizer, next_logits, topic, overlap):
    chat = [{"role": "user", "content": QUESTIONS[topic]}]
    text = tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False)
    prompt = tokenizer.encode(text + "<think>\n", add_special_tokens=False)
    end = tokenizer.encode("</think>", add_special_tokens=False)
    thoughts = []
    for budget in range(33):
        processor, output = served_budget(tokenizer, budget, "deepseek-r1"), []
        while len(output) < budget + len(end) + 2 and tokenizer.eos_token_id not in output:
            logits = next_logits((*prompt, *output)).clone()
            process_step(processor, logits, prompt, [output], overlap=overlap)
            output.append(int(logits.argmax()))

        reply = tokenizer.decode(output)
        assert reply.count("</think>") == 1, (budget, reply)
        assert output[budget : budget + len(end)] == end, (budget, reply)
        parsed = ReasoningParserFactory.create_reasoning_parser("deepseek-r1").parse(reply)
        assert parsed.reasoning_content == tokenizer.decode(output[:budget])
        assert parsed.content == tokenizer.decode(output[budget + len(end) :])
        assert "\ufffd" not in parsed.reasoning_content, (budget, reply)
        thoughts.append(parsed.reasoning_content)
    assert thoughts[-1].isascii() == (topic == "prose"), thoughts[-1]
