"""`streamfix check` finds none of vLLM's faults."""

import os

import pytest

from tests.shared.faults import assert_not_affected_or_skip, each_fault


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    if os.environ.get("STREAMFIX_URL"):
        pytest.skip("the toy model is for a source tree, and STREAMFIX_URL is set")
    from .toy import serve_toy

    with serve_toy(tmp_path_factory.mktemp("toy")) as server:
        yield server


@each_fault("vllm")
def test_each_case_occurs_and_comes_out_right(toy, fault):
    fault.case(toy)


@each_fault("vllm")
def test_the_server_is_not_affected(server, fault):
    assert_not_affected_or_skip(server, fault)
