import pytest

from tests.shared.client import deployment


@pytest.fixture(scope="session")
def server():
    return deployment() or pytest.exit(
        "Set STREAMFIX_URL to a running trtllm-serve, such as http://127.0.0.1:8000. "
        "The GPU suite starts one itself.",
        returncode=pytest.ExitCode.USAGE_ERROR,
    )
