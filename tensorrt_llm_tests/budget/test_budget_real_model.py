"""A real model, decoded greedily through the processor, closes its block once at every budget."""

import functools
import os

import pytest
import torch
from sampling_step_test_utils import Executor, Request
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache

from tensorrt_llm.llmapi.reasoning_parser import ReasoningParserFactory
from tensorrt_llm.tokenizer.tokenizer import TransformersTokenizer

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

    return next_logits


@pytest.mark.parametrize("overlap", [False, True], ids=["no-overlap", "overlap"])
@pytest.mark.parametrize("topic", QUESTIONS)
def test_block_closes_once(tokenizer, next_logits, topic, overlap):
    chat = [{"role": "user", "content": QUESTIONS[topic]}]
    text = tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False)
    prompt = tokenizer.encode(text + "<think>\n", add_special_tokens=False)
    end = tokenizer.encode("</think>", add_special_tokens=False)
    size = len(tokenizer.tokenizer)

    def model(output):
        return [int(next_logits((*prompt, *output)).argmax())]

    def generate(processor, steps):
        request = Request(prompt, processor)
        return Executor(tokenizer).generate(request, model, steps, size=size, overlap=overlap)

    free = generate(None, 36)
    assert tokenizer.decode(free).isascii() == (topic == "prose")
    for budget in range(1, 33):
        # The prompt's newline is the block's first token.
        kept = next(n for n in range(budget - 1, 36) if "\ufffd" not in tokenizer.decode(free[:n]))
        output = generate(served_budget(tokenizer, budget, "deepseek-r1"), kept + len(end) + 2)
        reply = tokenizer.decode(output)
        assert output[: kept + len(end)] == free[:kept] + end, (budget, reply)
        assert reply.count("</think>") == 1, (budget, reply)
        parsed = ReasoningParserFactory.create_reasoning_parser("deepseek-r1").parse(reply)
        assert parsed.reasoning_content == tokenizer.decode(free[:kept])
