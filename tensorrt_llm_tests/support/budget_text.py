"""The thinking budget as the server sets it up, with real tokenizers."""

import functools

from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import AutoTokenizer, PreTrainedTokenizerFast

from tensorrt_llm.llmapi.thinking_budget import add_thinking_budget_logits_processor
from tensorrt_llm.sampling_params import SamplingParams
from tensorrt_llm.tokenizer.tokenizer import TransformersTokenizer

from .budget_engine import decode_greedily

THINKING_WORDS = [
    *("<", "</", " <", " </", ".</", "><", "></", ">", ">\n", ">\n\n", "/", "/think", "<th"),
    *("think", "th", "ink", "k>", "channel", "|>", "<|", "div", " hm", " so", " OK", "\n", "\n\n"),
    *(" ", "."),
]
THINKING_TAGS = ["<think>", "</think>", "<|channel>", "<channel|>"]


@functools.cache
def budget_tokenizer(name):
    """`gpt2`, or a small `byte-level` or `byte-fallback` one. `+tags` adds each tag as a token."""
    kind, _, tags = name.partition("+")
    if kind == "gpt2":
        tokenizer = AutoTokenizer.from_pretrained("openai-community/gpt2")
    elif kind == "byte-level":
        split = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
        emoji, thai = (split.pre_tokenize_str(text)[0][0] for text in ("🌶", "๓๓"))
        words = [split.pre_tokenize_str(word)[0][0] for word in THINKING_WORDS]
        words += [emoji[:2], emoji[:3], emoji[2:], thai[:2], thai[2:4], "Ġ" + emoji[:2]]
        pieces = sorted({*pre_tokenizers.ByteLevel.alphabet(), *words})
        backend = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], None, False))
        backend.pre_tokenizer, backend.decoder = split, decoders.ByteLevel()
        tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend)
    else:
        words = [word.replace(" ", "▁") for word in THINKING_WORDS]
        pieces = ["[unk]", *(f"<0x{byte:02X}>" for byte in range(256)), *words]
        backend = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], 0, True))
        backend.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
        backend.decoder = decoders.Sequence(
            [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
        )
        tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend)
    if tags:
        tokenizer.add_tokens(THINKING_TAGS)
    return TransformersTokenizer(tokenizer)


def served_budget(tokenizer, budget, parser="qwen3"):
    params = SamplingParams(thinking_token_budget=budget)
    add_thinking_budget_logits_processor(params, reasoning_parser=parser, tokenizer=tokenizer)
    return params.logits_processor


def budgeted_reply(budget, prompt, script, steps, *, name="gpt2", parser="qwen3", **options):
    """The text of a model that follows `script`, text or ids, until it is steered away from it.

    From then on it says " so", or " OK" once its block is closed.
    """
    tokenizer = budget_tokenizer(name)

    def encode(text):
        return tokenizer.encode(text, add_special_tokens=False)

    script = encode(script) if isinstance(script, str) else script

    def model(output):
        wanted = script[len(output) : len(output) + 1] if output == script[: len(output)] else []
        return [*wanted, encode(" OK" if "</think>" in tokenizer.decode(output) else " so")[-1]]

    processor = served_budget(tokenizer, budget, parser)
    size = len(tokenizer.tokenizer)
    output = decode_greedily(processor, encode(prompt), model, steps, size=size, **options)
    return tokenizer.decode(output)
