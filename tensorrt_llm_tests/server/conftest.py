import os

import pytest

from tests.shared.client import deployment
from tests.shared.verdict import pytest_runtest_makereport  # noqa: F401


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    if server := deployment():
        yield server
        return
    if not os.environ.get("STREAMFIX_TREE"):
        pytest.exit(
            "Set STREAMFIX_URL to a running trtllm-serve, such as http://127.0.0.1:8000, or "
            "STREAMFIX_TREE to a source tree. The GPU suite starts a server itself.",
            returncode=pytest.ExitCode.USAGE_ERROR,
        )

    # Imported here, so that testing a deployment needs only pytest.
    from .toy import serve_toy

    with serve_toy(tmp_path_factory.mktemp("toy")) as server:
        yield server
