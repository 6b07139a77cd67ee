"""The bug reports' own cases, on whichever TensorRT-LLM is imported."""

from . import budget_report
from .text_engine import run_request
from .text_reported import REPORTED_STOP_WORDS
from .text_tokenizers import byte_level, encode_each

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
    stop_words = [stop_word_prefix(text, stop) for text, stop in REPORTED_STOP_WORDS]
    return [*repeated_text(), *stop_words, *budget_report.rows()]
