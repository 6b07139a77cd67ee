"""The thinking budget as the server sets it up, with real tokenizers."""

import functools
import pickle

import torch
from sampling_step_test_utils import Executor, Request
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import AutoTokenizer, PreTrainedTokenizerFast

from tensorrt_llm.llmapi.thinking_budget import add_thinking_budget_logits_processor
from tensorrt_llm.sampling_params import SamplingParams
from tensorrt_llm.tokenizer.tokenizer import TransformersTokenizer

# Waking a thread pool for each row of logits would cost more than all the rest.
torch.set_num_threads(1)

THINKING_WORDS = [
    *("<", "</", " <", " </", ".</", "><", "></", ">", ">\n", ">\n\n", "/", "/think", "<th"),
    *("think", "th", "ink", "k>", "channel", "|>", "<|", "div", " hm", " so", " OK", "\n", "\n\n"),
    *(" ", ".", " to", "=", "=self", "self", "user", "assistant", "message", "start", "eom"),
]
THINKING_TAGS = ["<think>", "</think>", "<mm:think>", "</mm:think>", "<tool_call>"]
SPECIAL_TAGS = ["<|channel>", "<channel|>", "<|tool_calls_section_begin|>"]
SPECIAL_TAGS += ["<|start|>", "<|message|>", "<|eom|>", "<|eot|>", "<|end_of_text|>"]
TURN = "<|endoftext|>"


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
    tokenizer.add_tokens([TURN, *(SPECIAL_TAGS if tags else [])], special_tokens=True)
    return TransformersTokenizer(tokenizer)


def served_budget(tokenizer, budget, parser="qwen3", template_kwargs=None, other=None):
    """The processor as it reaches a worker."""
    params = SamplingParams(thinking_token_budget=budget, logits_processor=other)
    add_thinking_budget_logits_processor(
        params, reasoning_parser=parser, tokenizer=tokenizer, chat_template_kwargs=template_kwargs
    )
    return pickle.loads(pickle.dumps(params.logits_processor))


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

    request = Request(encode(prompt), served_budget(tokenizer, budget, parser))
    size = len(spelling_of(name).tokens)
    return tokenizer.decode(
        Executor(tokenizer).generate(request, model, steps, size=size, **options)
    )


class Spelling:
    """The bytes of each token, and the tokens that a text could start with."""

    def __init__(self, tokens):
        self.tokens = tokens
        self.ids = {}
        for token_id, data in enumerate(tokens):
            self.ids.setdefault(data, []).append(token_id)

    def starts(self, text):
        return [i for n in range(1, min(len(text), 30) + 1) for i in self.ids.get(text[:n], ())]


@functools.cache
def spelling_of(name):
    tokenizer = budget_tokenizer(name).tokenizer
    tokens = tokenizer.convert_ids_to_tokens(range(len(tokenizer)))
    if name.startswith("byte-fallback"):
        return Spelling(
            [
                bytes.fromhex(t[3:5]) if t.startswith("<0x") else t.replace("▁", " ").encode()
                for t in tokens
            ]
        )
    hidden = [byte for byte in range(256) if byte == 32 or not chr(byte).isprintable()]
    return Spelling(
        [bytes(hidden[ord(c) - 256] if ord(c) > 255 else ord(c) for c in t) for t in tokens]
    )
