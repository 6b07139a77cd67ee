"""Each module starts its own engines, and stops one before it starts the next."""

import json

import pytest

from tests.shared.process import serve
from tests.shared.profiles import require_profile


@pytest.fixture(scope="session")
def profile():
    return require_profile("tensorrt_llm")


@pytest.fixture(scope="session")
def trtllm_serve(profile, tmp_path_factory):
    """Makes a context manager from command-line flags, and options to add to the profile's."""

    def trtllm_serve(*flags, **options):
        folder = tmp_path_factory.mktemp("trtllm-serve")
        config = folder / "config.yaml"
        config.write_text(json.dumps(profile.options | options))  # JSON is YAML
        command = ["trtllm-serve", "serve", profile.model, "--config", str(config), *flags]
        return serve(command, {}, folder, profile.start_seconds)

    return trtllm_serve
