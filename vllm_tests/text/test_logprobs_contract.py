"""What a client receives of completions and of logprobs, for seeded random requests."""

import os
import random
import re
from bisect import bisect_right
from copy import deepcopy
from functools import cache
from itertools import accumulate

import pytest
from tokenizers import normalizers, processors

from ..support.cases import TEXTS, draw_request, make_oracle
from ..support.detokenizer_test_utils import fallback, gpt2, smollm, t5
from ..support.mistral_tokenizers import sentencepiece, tekken

pytest.importorskip(
    "vllm.entrypoints.generate.base.logprob_text", reason="needs the logprobs patch"
)

from ..support.logprobs_test_utils import receive

NUM_CASES = int(os.environ.get("STREAMFIX_CASES", 480))
TAIL = "[\x80-\xbf]"
# A character, as much of one as there is, or else one byte. Read as Latin-1.
SEQUENCE = re.compile(
    f"[\xc2-\xdf]{TAIL}"
    f"|(?:\xe0[\xa0-\xbf]|\xed[\x80-\x9f]|[\xe1-\xec\xee\xef]{TAIL}){TAIL}?"
    f"|(?:\xf0[\x90-\xbf]|\xf4[\x80-\x8f]|[\xf1-\xf3]{TAIL}){TAIL}{{0,2}}|.",
    re.DOTALL,
)


@cache
def llama():
    """Metaspace with byte fallback, and a token in front of each text."""
    tokenizer = deepcopy(fallback())
    backend = tokenizer.backend_tokenizer
    backend.normalizer = normalizers.Sequence(
        [normalizers.Prepend("▁"), backend.normalizer]
    )
    backend.post_processor = processors.TemplateProcessing(
        single="</s> $A", special_tokens=[("</s>", tokenizer.eos_token_id)]
    )
    return tokenizer


def locate(oracle, head, pieces):
    """For tokens whose bytes are `pieces`, and follow `head`: offsets and characters.

    A token starts at the character that has its first byte, and has the characters that
    end in it. One without bytes starts after the characters that have ended, or, if it
    is the last, at the end.
    """
    data = head + b"".join(pieces)
    starts, ends, texts = [], [], []
    for match in SEQUENCE.finditer(data.decode("latin-1")):
        sequence = data[match.start() : match.end()]
        text = sequence.decode(errors="replace")
        is_cut = text.encode() != sequence and 0xC2 <= sequence[0] <= 0xF4
        if is_cut and oracle.metaspace:
            text *= len(sequence)
        # That a character is cut short shows at the byte after it.
        if match.end() + is_cut > len(head):
            starts.append(match.start())
            ends.append(match.end() + is_cut)
            texts.append((text, is_cut))
    before = [0, *accumulate(len(text) for text, _ in texts)]
    offsets, tokens, at = [], [], len(head)
    for piece in pieces:
        first = bisect_right(starts, at) - 1 if piece else bisect_right(ends, at)
        at += len(piece)
        offsets.append(before[first])
        tokens.append(
            "".join(text for text, _ in texts[first : bisect_right(ends, at)])
        )
    if pieces and not pieces[-1] and any(pieces):
        offsets[-1] = before[-1]
    return offsets, tokens


def locate_output(oracle, prompt, output, skip, hides_last):
    head = oracle.join(prompt, skip)
    pieces = [oracle.join([i], skip) for i in output]
    if hides_last:
        pieces[-1] = b""
    has_bytes = list(map(bool, pieces))
    if oracle.metaspace and not head and any(pieces):
        # The text drops its first space. Its place is kept, then taken off the offsets.
        first = has_bytes.index(True)
        if pieces[first].startswith(b" "):
            offsets, tokens = locate(oracle, head, pieces)
            tokens[first] = tokens[first][1:]
            return [max(offset - 1, 0) for offset in offsets], tokens, has_bytes
    return *locate(oracle, head, pieces), has_bytes


def echo_ids(oracle, tokenizer, ids, goes_on):
    """The echo of token ids. A character that the output goes on with is the output's."""
    if tokenizer in (t5(), sentencepiece()):
        # Their own ways: T5 cleans up spaces, and SentencePiece writes raw pieces.
        return tokenizer.decode(ids)
    text = oracle.split(ids, [], False)[0] if goes_on else oracle.text(ids, False)
    return "<s>" + text if tokenizer is tekken() else text


def locate_echo(oracle, tokenizer, prompt, ids):
    """Where each token starts in an echo, or None if the tokens do not say that text."""
    is_text = isinstance(prompt, str)
    if tokenizer is sentencepiece() and not is_text:
        pieces = tokenizer.convert_ids_to_tokens(ids[:-1])
        return list(accumulate(map(len, pieces), initial=0))
    # T5 normalizes a text, and has <unk> for much of it.
    echoed = prompt if is_text else tokenizer.decode(ids)
    if tokenizer is t5() and oracle.text(ids, is_text) != echoed:
        return None
    # The tokenizer's own tokens are not in a text prompt.
    offsets, _, _ = locate_output(oracle, [], ids, is_text, False)
    if tokenizer is tekken() and not is_text:
        return [0] + [len("<s>") + offset for offset in offsets[1:]]
    return offsets


def draw_prompt(rng, tokenizer):
    """A prompt to echo, its ids, and the start of an output: text, or ids cut anywhere."""
    text = "".join(rng.choices(TEXTS, k=rng.randint(1, 3)))
    if rng.random() < 0.5:
        return text, tokenizer.encode(text), []
    ids = tokenizer.encode(text)
    cut = rng.randint(1, len(ids))
    return ids[:cut], ids[:cut], ids[cut:]


def check(rng, tokenizer):
    oracle, case = make_oracle(tokenizer), draw_request(rng, tokenizer)
    chat = rng.random() < 0.4
    echo = not chat and rng.random() < 0.4
    prompt = case.prompt = case.prompt or [tokenizer.eos_token_id]
    if echo:
        prompt, case.prompt, rest = draw_prompt(rng, tokenizer)
        case.outputs = [rest + output for output in case.outputs]
    fields = case.params | {"return_tokens_as_token_ids": rng.random() < 0.3}
    stop_token = rng.choice([tokenizer.eos_token_id, tokenizer.encode("a")[-1]])
    if case.ends_on_stop_token:
        case.outputs = [[*output, stop_token] for output in case.outputs]
        fields["stop_token_ids"] = [stop_token]
    # The engine's rows name the ids after each token, which must exist.
    num_top = rng.choice([0, 1, 3])
    if max(map(max, [case.prompt, *case.outputs])) + num_top > len(tokenizer):
        num_top = 0
    if chat:
        fields |= {"chat": True, "logprobs": True, "top_logprobs": num_top}
    else:
        fields |= {"echo": echo, "logprobs": rng.choice([None, *[num_top] * 4])}

    args = tokenizer, prompt, *case.outputs
    pace = case.step, rng.choice([1, 1, 2, 3]), rng.choice([1, 1, 4])
    choices = receive(*args, **fields, pace=[rng.choice([1, 3, 1000])])
    assert receive(*args, **fields, pace=pace, stream=True) == choices

    for output, choice in zip(case.outputs, choices, strict=True):
        stop_tokens = [tokenizer.eos_token_id, *fields.get("stop_token_ids", ())]
        case.ends_on_stop_token = output[-1] in stop_tokens
        check_choice(oracle, tokenizer, case, fields, prompt, output, choice)


def check_choice(oracle, tokenizer, case, fields, prompt, output, choice):
    skip = fields["skip_special_tokens"]
    text, stop = case.expected(tokenizer, output)
    hides = case.ends_on_stop_token and not fields["include_stop_str_in_output"]
    echoed = ""
    if fields.get("echo"):
        echoed = prompt
        if not isinstance(prompt, str):
            has_bytes = oracle.join(output[: len(output) - hides], skip)
            echoed = echo_ids(oracle, tokenizer, prompt, has_bytes)
    assert choice["text"] == echoed + text
    if fields["logprobs"] is None:
        assert choice.keys() == {"text"}
        return

    if fields.get("chat"):
        names = [entry["token"] for entry in choice["content"]]
        for entry in choice["content"]:
            for top in entry["top_logprobs"][:1]:
                assert top == {key: entry[key] for key in top}
    else:
        names, tops = choice["tokens"], choice["top_logprobs"]
        for name, logprob, top in zip(
            names, choice["token_logprobs"], tops, strict=True
        ):
            # The token's own entry is first. A candidate with its text keeps that key.
            assert top is None or (name in top and next(iter(top.values())) == logprob)
    num_echoed = len(case.prompt) if fields.get("echo") else 0
    names = names[num_echoed:]
    assert len(names) == len(output) or (stop and len(names) < len(output))
    hides &= not stop  # A stop token ends a choice only if no stop string did.
    output = output[: len(names)]
    offsets, tokens, has_bytes = locate_output(oracle, case.prompt, output, skip, hides)
    _, uncut = oracle.split(case.prompt, output[: len(output) - hides], skip)
    assert uncut.startswith(text) and (stop or "") in uncut

    if fields["return_tokens_as_token_ids"]:
        assert names == [f"token_id:{i}" for i in output]
    else:
        named = zip(names, tokens, has_bytes, strict=True)
        assert [n for n, _, b in named if b] == [
            t for t, b in zip(tokens, has_bytes, strict=True) if b
        ]
    if fields.get("chat"):
        joined = bytes(byte for entry in choice["content"] for byte in entry["bytes"])
        assert joined == uncut.encode()
        return
    assert choice["text_offset"][num_echoed:] == [len(echoed) + o for o in offsets]
    if num_echoed:
        offsets = choice["text_offset"][:num_echoed]
        if exact := locate_echo(oracle, tokenizer, prompt, case.prompt):
            assert offsets == exact
        assert choice["text_offset"] == sorted(choice["text_offset"])


TOKENIZERS = [gpt2, smollm, llama, t5, tekken, sentencepiece]


@pytest.mark.parametrize("make_tokenizer", TOKENIZERS)
def test_client_contract(make_tokenizer):
    tokenizer = make_tokenizer()
    for seed in range(-(-NUM_CASES // len(TOKENIZERS))):
        try:
            check(random.Random(seed), tokenizer)
        except AssertionError as error:
            error.add_note(f"seed {seed}")
            raise
