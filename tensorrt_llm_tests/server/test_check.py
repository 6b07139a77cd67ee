"""`streamfix check` finds none of TensorRT-LLM's faults."""

import os

import pytest

from streamfix.check import budget
from tests.shared.client import connect, streamed_and_not
from tests.shared.faults import assert_not_affected_or_skip, each_fault

on_the_toy = pytest.mark.skipif(
    bool(os.environ.get("STREAMFIX_URL")),
    reason="the toy model is for a source tree, and STREAMFIX_URL is set",
)


@on_the_toy
@each_fault("tensorrt_llm")
@pytest.mark.parametrize("model", ["toy", "toy-no-start-tag"])
def test_each_case_occurs_and_comes_out_right(server, model, fault):
    if fault.case is budget.a_begun_end_tag_is_not_restarted:
        model = "toy-spelled-tags"
    fault.case(connect(server.url, model))


@on_the_toy
@streamed_and_not
def test_the_budget_with_spelled_tags(server, stream):
    toy = connect(server.url, "toy-spelled-tags")
    budget.a_begun_end_tag_is_not_restarted(toy, stream)
    budget.the_budget_ends_the_reasoning(toy, 16, stream)


@each_fault("tensorrt_llm")
def test_the_server_is_not_affected(server, fault):
    assert_not_affected_or_skip(server, fault)
