"""The thinking budget closes a block once, on time, and only where the parser has one open."""

import copy

import pytest
import torch
from sampling_step_test_utils import Batch, Executor, GreedySampler, Request
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

from tensorrt_llm.llmapi.thinking_budget import add_thinking_budget_logits_processor
from tensorrt_llm.sampling_params import SamplingParams

pytestmark = pytest.mark.cpu_only

WORDS = ["</", ".</", "think", "Ġso", "ĠOK"]
BACKEND = Tokenizer(
    models.Unigram([(piece, -1.0) for piece in sorted(pre_tokenizers.ByteLevel.alphabet()) + WORDS])
)
BACKEND.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
BACKEND.decoder = decoders.ByteLevel()
TOKENIZER = PreTrainedTokenizerFast(tokenizer_object=BACKEND, eos_token="<|end|>")


def reply(parser, budget, prompt, script, steps, processor=None, tokenizer=TOKENIZER, **options):
    """The model follows `script` until it is steered. Then it says " so", or " OK" once closed."""
    params = SamplingParams(thinking_token_budget=budget, logits_processor=processor)
    add_thinking_budget_logits_processor(params, reasoning_parser=parser, tokenizer=TOKENIZER)
    script = TOKENIZER.encode(script)

    def model(output):
        wanted = script[len(output) :][:1] if output == script[: len(output)] else []
        return wanted + TOKENIZER.encode(" OK" if "</think>" in TOKENIZER.decode(output) else " so")

    request = Request(TOKENIZER.encode(prompt), params.logits_processor)
    output = Executor(tokenizer).generate(request, model, steps, size=len(TOKENIZER), **options)
    return TOKENIZER.decode(output)


@pytest.mark.parametrize("options", [{}, {"overlap": False}, {"chunks": 3}, {"pause_at": [2, 3]}])
@pytest.mark.parametrize(
    ("parser", "budget", "prompt", "script", "expected"),
    [
        ("qwen3", 2, "Q", "<think>", "<think> so so</think> OK"),
        ("qwen3", 1, "Q", "<think></think>", "<think></think> OK"),
        ("qwen3", 4, "Q", "<think>4.</think>", "<think>4.</think> OK OK OK"),
        ("qwen3", 2, "Q", "<think>4</think>a <think>", "<think>4</think>a <think> OK OK OK"),
        ("qwen3", 3, "<think>ab", "", " so</think> OK"),
        ("qwen3", 0, "<think>ab<|end|>", "Hi", "Hi so"),
        ("deepseek-r1", 0, "Q", "", "</think> OK"),
        ("deepseek-r1", 2, "Q", "a\N{HOT PEPPER}", "a\N{HOT PEPPER}</think> OK"),
        ("nemotron-v3", 3, "<think>", "a<tool_call>{}", "a<tool_call>{} so"),
    ],
)
def test_reply(parser, budget, prompt, script, expected, options):
    steps = len(TOKENIZER.encode(expected))
    assert reply(parser, budget, prompt, script, steps, **options) == expected


def test_tag_waits_until_a_grammar_allows_it():
    def mask(output, logits):
        if len(output) < 2:
            logits[0, TOKENIZER.encode("</")] = float("-inf")

    assert reply("qwen3", 0, "<think>", "", 6, mask=mask) == " so so</think> OK"


def test_beside_a_processor_of_any_signature():
    calls = []
    assert reply("qwen3", 2, "<think>", "", 6, lambda *a: calls.append(a)) == " so so</think> OK"
    assert len(calls) == 6


@pytest.mark.parametrize("grammar", [None, lambda output, logits: None])
def test_beside_a_processor_that_masks_unlikely_tokens(grammar):
    def truncate(req_id, logits, token_ids, stream_ptr, client_id):
        logits.masked_fill_(logits < logits.max(), float("-inf"))

    assert reply("qwen3", 2, "<think>", "", 6, truncate, mask=grammar) == " so so</think> OK"


def test_tag_waits_while_the_sampler_bans_it(monkeypatch):
    sample, bans = GreedySampler.sample_async, [TOKENIZER.encode("</")] * 2

    @torch.inference_mode()
    def ban_and_sample(self, batch, outputs, *args):
        outputs["logits"][0, bans.pop() if bans else []] = float("-inf")
        return sample(self, batch, outputs, *args)

    monkeypatch.setattr(GreedySampler, "sample_async", ban_and_sample)
    monkeypatch.setattr(Request, "py_no_repeat_ngram_size", 2)
    assert reply("qwen3", 0, "<think>", "", 6) == " so so</think> OK"


@pytest.mark.parametrize("best", [30.0, 6e4, float("inf")])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
def test_tag_is_certain_at_any_temperature_unless_it_is_banned(dtype, best):
    params = SamplingParams(thinking_token_budget=0)
    add_thinking_budget_logits_processor(params, reasoning_parser="qwen3", tokenizer=TOKENIZER)
    request = Request(TOKENIZER.encode("<think>"), params.logits_processor)
    request.py_bad_words = [[4]]
    executor, logits = Executor(TOKENIZER), torch.zeros(1, len(TOKENIZER), dtype=dtype)
    logits[0, 5] = best
    executor.sample(Batch(executor.admit(request)), logits)
    (tag,) = TOKENIZER.encode("</")
    assert [(logits[0] / t).softmax(0)[tag] for t in (0.01, 1, 5)] == [1, 1, 1]
    assert logits[0].topk(2).indices.tolist() == [tag, 5]


def test_ids_are_matched_where_tokens_are_not_strings(monkeypatch):
    tokenizer = copy.copy(TOKENIZER)
    monkeypatch.setattr(tokenizer, "convert_ids_to_tokens", lambda token_id: b"bytes")
    assert reply("qwen3", 2, "<think>", "", 6, tokenizer=tokenizer) == " so so</think> OK"
