"""`streamfix check` finds each fault on the unpatched engines. The server suites do the patched."""

import json
from argparse import ArgumentParser
from contextlib import contextmanager

import pytest

from streamfix import check
from streamfix.check.faults import FAULTS
from streamfix.series import Series
from tests.tasks.trees import environment, tree_of


@pytest.fixture
def unpatched(fetch, monkeypatch):
    """Points the environment at a project's default pin."""

    @contextmanager
    def unpatched(project):
        series = Series.load(project)
        fetch(series, series.default)
        with tree_of(series, series.default, patched=False) as tree:
            for name, value in environment(tree).items():
                monkeypatch.setenv(name, value)
            monkeypatch.delenv("OPENAI_API_KEY", raising=False)
            yield

    return unpatched


def affected(capsys, project, *words):
    check.add_arguments(parser := ArgumentParser())
    assert check.run(parser.parse_args([*words, "--json"])) == 3
    report = json.loads(capsys.readouterr().out)
    assert report["engine"] == project
    assert report["requests"] < 50
    return {row["fault"] for row in report["faults"] if row["verdict"] == "affected"}


def names(project):
    return {fault.name for fault in FAULTS[project]}


def test_vllm(unpatched, tmp_path, capsys):
    from vllm_tests.server.toy import serve_toy

    with unpatched("vllm"), serve_toy(tmp_path) as server:
        assert affected(capsys, "vllm", server.url) == names("vllm")


def test_tensorrt_llm(unpatched, tmp_path, capsys):
    from tensorrt_llm_tests.server.toy import serve_toy

    with unpatched(project := "tensorrt_llm"), serve_toy(tmp_path) as server:
        # One needs an end tag of several tokens, and the other a start tag of one.
        for model, unseen in [
            ("toy", "end-tag-restart"),
            ("toy-no-start-tag", "end-tag-restart"),
            ("toy-spelled-tags", "tag-in-answer"),
        ]:
            found = affected(capsys, project, server.url, "--model", model)
            assert found == names(project) - {unseen}, model


@pytest.mark.parametrize("project", FAULTS)
def test_each_fault_names_patches_of_its_engine(project):
    named = {patch for fault in FAULTS[project] for patch in fault.patches}
    assert named - set(Series.load(project).entries) == set()
