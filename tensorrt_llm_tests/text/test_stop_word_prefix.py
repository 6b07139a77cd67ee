"""Streamed text does not keep the start of a stop word that the engine matched."""

import pytest
from result_test_utils import encode_each, run_request, word_tokenizer

from tensorrt_llm.executor.postprocessor_hook import emit, suppress

pytestmark = pytest.mark.cpu_only

TOKENIZER = word_tokenizer("answer secret")
# Each text ends with its stop word.
REPORTED = [
    ("ข้อ ๑ ถูก ข้อ ๒", "๒"),
    ("ราคา ๓", "๓"),
    ("วางบนโต๊", "๊"),
    ("ราคา ๑๐ บาท คำตอบ:", "คำตอบ:"),
    ("ตอบว่า ก๊าซ", " ก๊าซ"),
    ("<answer>42</answer>", "</answer>"),
]


@pytest.mark.parametrize("stream_interval", [1, 32], ids=["HF", "TRTLLM"])
@pytest.mark.parametrize("n", [1, 2])
@pytest.mark.parametrize("text, stop", REPORTED)
def test_final_text_has_no_part_of_the_stop_word(stream_interval, n, text, stop):
    kept = text.removesuffix(stop)
    ids = encode_each(TOKENIZER, kept, stop)
    longer_sibling = encode_each(TOKENIZER, "x" * (len(ids) + 2))

    result, received = run_request(
        TOKENIZER, [ids, longer_sibling][:n], stop=stop, stream_interval=stream_interval
    )

    output = result.outputs[0]
    assert (output.text, output.finish_reason, output.stop_reason) == (kept, "stop", stop)
    assert "\N{REPLACEMENT CHARACTER}" not in received[0].deltas[-1]


def test_stop_word_is_kept_on_request():
    ids = encode_each(TOKENIZER, "ราคา ๓")
    result, _ = run_request(TOKENIZER, [ids], stop="๓", include_stop_str_in_output=True)
    assert result.outputs[0].text == "ราคา ๓"


def test_text_that_a_hook_suppressed_does_not_come_back():
    def hook(chunk):
        return suppress() if "secret" in chunk.text_diff else emit(chunk.text_diff)

    ids = encode_each(TOKENIZER, "a secret b", "</answer>")
    result, _ = run_request(TOKENIZER, [ids], hook=hook, stop="</answer>")
    assert result.outputs[0].text.startswith("a b")
