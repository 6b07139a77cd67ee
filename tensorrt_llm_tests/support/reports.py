"""The bug reports' own cases, on whichever TensorRT-LLM is imported."""

from result_test_utils import encode_each, run_request

from ..text.test_stop_word_prefix import REPORTED
from . import budget_report
from .text_tokenizers import byte_level

Row = tuple[str, str, str, str]


def repeated_text() -> list[Row]:
    texts = ["The sea sparkles with light.", "Waves roll in."]
    result, _ = run_request(byte_level(), [encode_each(byte_level(), text) for text in texts])
    return [
        ("TensorRT-LLM #21309", f"n=2, streamed, output {out.index}", repr(out.text), repr(text))
        for out, text in zip(result.outputs, texts, strict=True)
    ]


def stop_word_prefix(text: str, stop: str) -> Row:
    kept = text.removesuffix(stop)
    result, _ = run_request(byte_level(), [encode_each(byte_level(), kept, stop)], stop=stop)
    return "TensorRT-LLM #21318", f"stop={stop!r}", repr(result.outputs[0].text), repr(kept)


def rows() -> list[Row]:
    """(report, case, what the imported code gives, what is expected)"""
    stop_words = [stop_word_prefix(text, stop) for text, stop in REPORTED]
    return [*repeated_text(), *stop_words, *budget_report.rows()]
