"""Particular replies under a budget, through the executor's own steps."""

import pickle

import pytest
import torch
from sampling_step_test_utils import Batch, Executor, Request

from tensorrt_llm.llmapi.reasoning_parser import ReasoningParserFactory
from tensorrt_llm.llmapi.thinking_budget import (
    ThinkingBudgetLogitsProcessor,
    add_thinking_budget_logits_processor,
)
from tensorrt_llm.sampling_params import SamplingParams

from ..support.budget_report import forced_after
from ..support.budget_text import TURN, budget_tokenizer, budgeted_reply, served_budget

PARSERS = ReasoningParserFactory.keys()
END_TAGS = [[2], [2, 3], [2, 3, 4]]
SCHEDULES = [{}, {"overlap": False}, {"chunks": 3}, {"chunks": 6, "pause_at": range(1, 9)}]
QUESTION = f"<think> is a tag that I saw in a log. What is it for?{TURN}"
ARGUMENTS = '{"name": "add", "arguments": {"a": 1, "b": 2, "c": 3, "d": 4, "e": 5, "f": 6}}'


def by_ids(budget, end, prompt, script=(), **options):
    """1 opens a block. Off its script, the model says 5, or 7 once it has written `end`."""

    def model(output):
        if any(output[i : i + len(end)] == end for i in range(len(output))):
            return [7]
        return [*script[len(output) :][: output == list(script[: len(output)])], 5]

    request = Request(prompt, ThinkingBudgetLogitsProcessor(budget, [1], end))
    return Executor().generate(request, model, 14, **options)


def then_answers(*output):
    return [*output, *[7] * 14][:14]


@pytest.mark.parametrize("options", SCHEDULES)
@pytest.mark.parametrize("end", END_TAGS)
def test_block_closes_at_the_budget_or_when_the_model_says(end, options):
    for budget in range(7):
        assert by_ids(budget, end, [1], **options) == then_answers(*[5] * budget, *end)
        for content in range(8):
            expected = then_answers(1, *[5] * min(content, budget), *end)
            assert by_ids(budget, end, [0], [1, *[5] * content, *end], **options) == expected


@pytest.mark.parametrize("script", [[5, 5, 5, 2, 5], [5, 5, 2, 3, 5], [5, 2, 3, 5]])
def test_dropped_end_tag_becomes_content(script):
    assert by_ids(4, [2, 3, 4], [1], script) == then_answers(*script, 2, 3, 4)


def test_end_tag_that_is_begun_over_and_over():
    assert by_ids(4, [2, 3, 4], [1], [5, 5, 5, 2, 2, 2]) == then_answers(5, 5, 5, 2, 2, 3, 4)


def test_repeated_start_tag_spends_the_budget():
    assert by_ids(4, [2], [0], [1, 5, 5] * 4) == then_answers(1, 5, 5, 1, 5, 2)


def test_next_block_has_its_own_budget():
    assert by_ids(4, [2], [1, 5, 5, 5, 2, 1, 5]) == then_answers(5, 5, 5, 2)


def test_end_tag_that_the_prompt_begins():
    assert by_ids(2, [2, 3], [1, 5, 6, 2])[0] == 3


def test_start_tag_far_back_in_the_prompt():
    assert by_ids(5002, [2], [1, *[5] * 5000]) == then_answers(5, 5, 2)


@pytest.mark.parametrize(("parser", "prompt"), [("qwen3", "<think>\n"), ("deepseek-r1", "Q\n")])
def test_generation_server_counts_the_first_token(parser, prompt):
    tokenizer = budget_tokenizer("gpt2")
    request = Request(tokenizer.encode(prompt), served_budget(tokenizer, 3, parser))
    (so,) = tokenizer.encode(" so")
    request.add_new_token(so, 0)
    output = Executor(tokenizer).generate(request, lambda output: [so], 6, size=50257)
    assert tokenizer.decode(output).startswith(" so" * (3 - ("<" in prompt)) + "</think>")


@pytest.mark.parametrize(("prompt", "forced"), [("Q<think>", [False, True]), ("Q", [False, False])])
def test_beams_are_budgeted_by_ids_from_a_start_tag(prompt, forced):
    tokenizer = budget_tokenizer("byte-level+tags")
    executor, processor = Executor(tokenizer), served_budget(tokenizer, 2, "deepseek-r1")
    (request,) = executor.admit(Request(tokenizer.encode(prompt), processor, beam_width=2))
    for slot, text in zip(request.slots, ["a</think>b", "abc"], strict=True):
        slot.extend(tokenizer.encode(text))
    batch, logits = Batch([], [request]), torch.zeros(2, len(tokenizer.tokenizer))
    executor.forward(batch, logits)
    executor.sample(batch, logits)
    assert logits.isinf().any(-1).tolist() == forced


def test_shared_processor_keeps_nothing_of_its_requests():
    processor = ThinkingBudgetLogitsProcessor(2, [1], [2, 3])
    before = pickle.dumps(processor)
    for _ in range(3):
        assert Executor().generate(Request([1], processor), lambda output: [5], 3) == [5, 5, 2]
    assert pickle.dumps(processor) == before


def test_end_tag_outside_the_models_vocabulary_is_an_error():
    with pytest.raises(IndexError, match="99"):
        by_ids(0, [99], [1])


@pytest.mark.parametrize(
    ("budget", "prompt", "script", "expected", "parser"),
    [
        (3, QUESTION, "It opens a block.", "It opens a block.", "qwen3"),
        (3, QUESTION, "<think>", "<think> so so so</think> OK", "qwen3"),
        (3, QUESTION + "<think>", "", " so so so</think> OK", "deepseek-r1"),
        (3, QUESTION + "<think>\n", "", " so so</think> OK", "qwen3"),
        (3, "Q", "", " so so so</think> OK", "deepseek-r1"),
        (8, "<think>\nFirst of all, it is", "", " so</think> OK", "deepseek-r1"),
        (1, "<think></think>", "<think>", "<think> so</think> OK", "deepseek-r1"),
        (0, "<think></think>", "</think>A <think> B", "</think>A <think> B", "deepseek-r1"),
        (0, "Q", "ok</think>Hi", "</think> OK", "deepseek-r1"),
        (1, "Q", "ok</think>Hi", "ok</think>Hi", "deepseek-r1"),
        (8, "Q", "<think>\nok\n</think>\nYes", "<think>\nok\n</think>\nYes", "qwen3"),
        (2, "Q:", "<think> so.</div>", "<think> so.</think> OK", "qwen3"),
        (2, "Q:", "<think> so</think>.", "<think> so</think>. OK", "qwen3"),
        (2, "<think>", " so<tool_call>{}", " so<tool</think> OK", "deepseek-r1"),
        *((6, "Q\n<think>\nOkay,", "", " so so so</think> OK", p) for p in ("glm45", "kimi_k2")),
    ],
)
def test_reply(budget, prompt, script, expected, parser):
    assert budgeted_reply(budget, prompt, script, 16, parser=parser).startswith(expected)


@pytest.mark.parametrize(
    ("parser", "script"),
    [
        *(
            ("qwen3", f"<think> So it is 4{ending} The answer is 4.")
            for ending in (".</think>", " </think>", "</think>\n", ".</think>.")
        ),
        ("qwen3", "<think>ok</think>Use the <think> tag to wrap the reasoning part of each reply."),
        ("nano-v3", f" so<tool_call>{ARGUMENTS}"),
        ("kimi_k25", f" so<|tool_calls_section_begin|>{ARGUMENTS}"),
    ],
)
def test_reply_under_its_budget_is_untouched(parser, script):
    reply = budgeted_reply(8, "Q:", script, 56, parser=parser)
    assert reply.startswith(script)
    assert "</think>" not in reply[len(script) :]


@pytest.mark.parametrize("name", ["gpt2", "byte-fallback", "byte-level+tags"])
def test_start_tag_that_shares_a_token(name):
    reply = budgeted_reply(3, "so", ". <think>", 16, name=name)
    assert reply.lstrip().startswith(". <think> so so so</think> OK")


SELF, NEXT = " to=self<|message|>", "<|eom|><|start|>assistant"
ANSWER = NEXT + " to=user<|message|>"


@pytest.mark.skipif("musespark" not in PARSERS, reason="this release has no musespark parser")
@pytest.mark.parametrize(
    ("prompt", "script", "expected"),
    [
        ("", SELF, f"{SELF} so so{ANSWER} so"),
        ("", "<|message|>", f"<|message|> so so{ANSWER} so"),
        ("", f"{SELF}.{NEXT}{SELF}", f"{SELF}.{NEXT}{SELF} so so{ANSWER} so"),
        ("", f"{SELF}.{NEXT} to=add<|message|>", f"{SELF}.{NEXT} to=add<|message|> so so so"),
        ("", f"{SELF}.{ANSWER}Say{SELF}", f"{SELF}.{ANSWER}Say{SELF} so so so"),
        ("", f" to={'f' * 64}<|message|>", f" to={'f' * 64}<|message|> so so so"),
        (SELF + "." * 15, "", f"{ANSWER} so"),
        (f"{SELF}.", "", f" so{ANSWER} so"),
        (" to=add", "<|message|>", "<|message|> so so so"),
        (" to=", "user<|message|>", "user<|message|> so so so"),
        (" to=self", "<|message|>", f"<|message|> so so{ANSWER} so"),
        ("", "to=user<|message|>", "to=user<|message|> so so so"),
        (f"{SELF} so so so{NEXT}", " to=user<|message|>", " to=user<|message|> so so so"),
    ],
)
def test_musespark_message(prompt, script, expected):
    options = {"name": "byte-level+tags", "parser": "musespark"}
    reply = budgeted_reply(2, "<|start|>assistant" + prompt, script, 80, **options)
    assert reply.startswith(expected)


@pytest.mark.parametrize("parser", ["deepseek-r1", "qwen3_5", "minimax_m2", "qwen3"])
def test_reply_is_outside_a_block_that_the_prompt_has_closed(parser):
    """Some of these parsers are not told of the prompt, and take the answer for reasoning."""
    reply = budgeted_reply(0, "<think>\n\n</think>\n\n", "It is 4.", 6, parser=parser)
    assert reply == "It is 4. so so"


def test_wide_whitespace_before_a_block_that_must_come_first():
    script = "\u3000" * 5 + "<think>"
    reply = budgeted_reply(1, "Q", script, 20, name="byte-level+tags", parser="glm45")
    assert reply.startswith(script + " so</think> OK")


def test_end_tag_is_continued_in_bytes_where_no_word_fits():
    assert budgeted_reply(0, "<think></t", "", 3, name="byte-fallback") == "hink>"


def test_added_tag_that_is_spelled_out():
    name, tokens = "byte-level+tags", ["<think>", "Ġso", "</", "th", "ink", ">"]
    script = budget_tokenizer(name).convert_tokens_to_ids(tokens)
    assert budgeted_reply(9, "so", script, 16, name=name) == "<think> so</think>" + " OK" * 10


@pytest.mark.parametrize("name", ["byte-level+tags", "byte-fallback", "gpt2"])
@pytest.mark.parametrize("text", ["é๓🌶๓é🌶", "🌶🌶🌶🌶🌶🌶🌶🌶🌶"])
def test_tag_waits_for_the_character(text, name):
    script = budget_tokenizer(name).encode(text, add_special_tokens=False)
    for budget in range(1, 9):
        reply = budgeted_reply(budget, "<think>", script, budget + 9, name=name)
        reasoning, tag, _ = reply.partition("</think>")
        assert tag
        assert text.startswith(reasoning.strip().removesuffix(" so"))


def test_tag_does_not_wait_for_characters_that_never_end():
    name = "byte-fallback+tags"
    script = budget_tokenizer(name).convert_tokens_to_ids(["<0xE0>"] * 9)
    assert budgeted_reply(3, "<think>", script, 5, name=name) == "\ufffd" * 3 + "</think> OK"


def test_real_grammar_never_meets_an_empty_row():
    xgrammar = pytest.importorskip("xgrammar")
    tokenizer = budget_tokenizer("byte-level")
    info = xgrammar.TokenizerInfo.from_huggingface(
        tokenizer.tokenizer, stop_token_ids=tokenizer.encode(TURN)
    )
    grammar = xgrammar.GrammarCompiler(info).compile_regex("(yes|no)</think>(yes|no)")

    def mask(output, logits):
        matcher, allowed = (
            xgrammar.GrammarMatcher(grammar),
            xgrammar.allocate_token_bitmask(1, size),
        )
        assert all(map(matcher.accept_token, output))
        matcher.fill_next_token_bitmask(allowed)
        xgrammar.apply_token_bitmask_inplace(logits, allowed)

    size, wanted = info.vocab_size, tokenizer.encode("yes")
    for budget in 0, 2, 6:
        request = Request(tokenizer.encode("<think>"), served_budget(tokenizer, budget))
        output = Executor(tokenizer).generate(
            request, lambda _: wanted + tokenizer.encode("</think>"), 9, size=size, mask=mask
        )
        assert tokenizer.decode(output) == "yes</think>yes"


def test_tag_is_all_that_is_left_of_a_row_that_others_have_emptied():
    def mask_all(req_id, logits, token_ids, stream_ptr, client_id):
        logits.fill_(float("-inf"))

    request = Request([1], [mask_all, ThinkingBudgetLogitsProcessor(0, [1], [2])])
    request.py_bad_words = [[4]]
    assert Executor().generate(request, list, 1, mask=lambda output, logits: None) == [2]


def test_added_token_outside_the_byte_alphabet_is_read_as_text():
    tokenizer = pickle.loads(pickle.dumps(budget_tokenizer("byte-level+tags")))
    tokenizer.tokenizer.add_tokens(["\u3000"])
    script, end = tokenizer.encode("\u3000<think>"), tokenizer.encode("</think>")
    request = Request([5], served_budget(tokenizer, 0, "glm45"))
    output = Executor(tokenizer).generate(request, lambda out: script[len(out) :], 3, size=400)
    assert output == script + end


@pytest.mark.parametrize("ending", ["<think>", f"{TURN}assistant\n"])
def test_tokens_are_read_as_they_come(monkeypatch, ending):
    tokenizer = pickle.loads(pickle.dumps(budget_tokenizer("byte-level")))
    inner, reads = type(tokenizer.tokenizer), []
    convert = inner.convert_ids_to_tokens
    monkeypatch.setattr(inner, "get_vocab", None)
    monkeypatch.setattr(
        inner, "convert_ids_to_tokens", lambda s, i: reads.append(i) or convert(s, i)
    )
    prompt = [*range(200), *tokenizer.encode(ending)]
    for _ in range(2):
        processor = served_budget(tokenizer, 50)
        Executor(tokenizer).generate(Request(prompt, processor), lambda output: [5], 9)
    assert len(pickle.dumps(processor)) < 1024
    assert 0 < len(reads) == len(set(reads)) < 24


def test_ids_that_the_tokenizer_does_not_know():
    tokenizer = budget_tokenizer("byte-level+tags")
    request = Request([*tokenizer.encode("<think>"), -1, 10**6, 5], served_budget(tokenizer, 4))
    output = Executor(tokenizer).generate(request, lambda output: [5], 2, size=400)
    assert output == [5, *tokenizer.encode("</think>")]


class EncodeOnly:
    def encode(self, text, add_special_tokens):
        return {"<think>": [1], "</think>": [2]}[text]


@pytest.mark.parametrize("kind", ["none", "encode-only", "other-spelling"])
def test_worker_that_cannot_read_text_matches_ids(kind):
    tokenizer = {"encode-only": EncodeOnly(), "other-spelling": budget_tokenizer("gpt2")}.get(kind)
    request = Request([1], served_budget(EncodeOnly(), 2))
    assert Executor(tokenizer).generate(request, lambda output: [5], 4) == [5, 5, 2, 5]


def test_direct_call_through_a_chain():
    calls = []
    params = SamplingParams(thinking_token_budget=1, logits_processor=lambda *a: calls.append(a))
    for _ in range(2):
        add_thinking_budget_logits_processor(
            params, reasoning_parser="qwen3", tokenizer=EncodeOnly()
        )
    assert forced_after(params.logits_processor, [1, 5]) == 2
    assert len(calls) == 1
    assert len(params.logits_processor) == 2


def test_proto_wire_does_not_drop_the_parsers_rules():
    wire = pytest.importorskip(
        "tensorrt_llm.llmapi.engine_client.proto_wire", reason="this release has no proto wire"
    )
    # A processor that the proto does not take is pickled whole.
    assert wire._thinking_budget(served_budget(budget_tokenizer("byte-level"), 2)) is None
    assert wire._thinking_budget(ThinkingBudgetLogitsProcessor(2, [1], [2])) == (2, [1], [2])
