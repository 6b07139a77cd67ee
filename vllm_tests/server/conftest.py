import os

import pytest

from tests.shared.client import deployment
from tests.shared.verdict import pytest_runtest_makereport  # noqa: F401


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    if server := deployment():
        yield server
        return

    # Imported here, so that testing a deployment needs only pytest.
    from .cpu.launch import serve_on_cpu

    model = os.environ.get("STREAMFIX_MODEL") or "distilbert/distilgpt2"
    with serve_on_cpu(model, tmp_path_factory.mktemp("vllm")) as server:
        yield server
