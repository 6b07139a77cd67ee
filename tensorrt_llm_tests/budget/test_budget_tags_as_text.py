"""A tag counts however the tokenizer split it."""

import pickle

import pytest

from ..support.budget_text import budget_tokenizer, budgeted_reply, served_budget


@pytest.mark.parametrize("overlap", [False, True])
@pytest.mark.parametrize("ending", [".</think>", " </think>", "</think>\n", ".</think>."])
def test_end_tag_that_shares_a_token(ending, overlap):
    script = f"<think> So it is 4{ending} The answer is 4."
    reply = budgeted_reply(20, "Q:", script, 40, overlap=overlap)
    assert reply.startswith(script)
    assert reply.count("</think>") == 1


@pytest.mark.parametrize("overlap", [False, True])
@pytest.mark.parametrize("name", ["gpt2", "byte-fallback", "byte-level+tags"])
def test_start_tag_that_shares_a_token(name, overlap):
    reply = budgeted_reply(3, "so", ". <think>", 16, name=name, overlap=overlap)
    assert reply.lstrip().startswith(". <think> so so so</think> OK")


def test_added_tag_that_is_spelled_out():
    name = "byte-level+tags"
    script = budget_tokenizer(name).convert_tokens_to_ids(
        ["<think>", "Ġso", "</", "th", "ink", ">"]
    )
    assert budgeted_reply(9, "so", script, 16, name=name) == "<think> so</think>" + " OK" * 10


def test_spent_budget_resumes_a_tag_that_shares_a_token():
    assert budgeted_reply(2, "Q:", "<think> so.</div>", 8) == "<think> so.</think> OK"


def test_own_split_stands_until_the_budget_is_spent():
    assert budgeted_reply(2, "Q:", "<think> so</think>.", 8) == "<think> so</think>. OK"


def test_vocabulary_is_read_once_and_not_pickled(monkeypatch):
    tokenizer = budget_tokenizer("gpt2")
    served_budget(tokenizer, 1)
    reads = []
    monkeypatch.setattr(type(tokenizer.tokenizer), "get_vocab", lambda self: reads.append(1) or {})
    assert len(pickle.dumps(served_budget(tokenizer, 2))) < 8192
    assert not reads
