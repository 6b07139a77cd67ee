"""The reasoning parser finds a start tag however the stream splits it."""

import pytest

from tensorrt_llm.llmapi.reasoning_parser import ReasoningParserFactory


def parse_stream(deltas):
    parser = ReasoningParserFactory.create_reasoning_parser("qwen3")
    results = [*map(parser.parse_delta, deltas), parser.finish()]
    return "".join(r.reasoning_content for r in results), "".join(r.content for r in results)


@pytest.mark.parametrize("start", [[" <", "think", ">"], [" <th", "ink>"], [" ", "<think>"]])
def test_reasoning_stays_out_of_content(start):
    assert parse_stream([*start, "so", ".</", "think", ">", "4"]) == ("so.", " 4")


@pytest.mark.parametrize(
    "deltas", [["a <", " b"], ["a <", "th", "ought>"], ["a <", "<"], ["a <th"]]
)
def test_text_that_only_looks_like_the_tag_is_kept(deltas):
    assert parse_stream(deltas) == ("", "".join(deltas))
