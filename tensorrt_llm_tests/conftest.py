from pathlib import Path

import pytest

HERE = Path(__file__).parent

# These need a server, a GPU or an unpatched tree too, so they run only when named.
collect_ignore = ["server", "gpu", "upstream"]

# Where a patch is left out, its own test is ignored. These files and tests need that patch too.
DEPENDENTS = {
    "budget/test_budget_exact.py": [
        "budget/test_budget_cases.py",
        "budget/test_budget_contract.py",
        "budget/test_budget_real_model.py",
        "standalone/test_budget_blocks.py",
    ],
    "text/test_invalid_bytes.py": [
        "standalone/test_decode_window.py",
        "text/test_client_contract.py::test_text_and_logprobs",
        "text/test_client_contract.py::test_tool_calls",
        "text/test_text_consumers.py::test_grpc_stream",
        "text/test_text_consumers.py::test_hook_sees_each_character_once_and_its_rewrite_is_kept",
        "text/test_text_consumers.py::test_openai_stream",
        "text/test_text_consumers.py::test_text_is_sent_as_soon_as_it_is_certain",
        "text/test_text_contract.py::test_streamed_text_is_the_decoded_text",
    ],
    "text/test_reasoning_stream.py": ["text/test_client_contract.py::test_reasoning"],
}


def pytest_configure(config):
    config.addinivalue_line("markers", "model: runs a real language model, for about a minute")
    config.addinivalue_line("markers", "cpu_only: how upstream marks a test that needs no GPU")


def skip_if_a_patch_is_left_out(node, suffix=""):
    ignored = {Path(path).resolve() for path in node.config.getoption("ignore") or ()}
    name = node.path.relative_to(HERE).as_posix() + suffix
    for test, dependents in DEPENDENTS.items():
        if name in dependents and (HERE / test).resolve() in ignored:
            pytest.skip(f"DID NOT RUN: it needs the patch of {test}", allow_module_level=True)


class Module(pytest.Module):
    def collect(self):
        skip_if_a_patch_is_left_out(self)
        return super().collect()


def pytest_pycollect_makemodule(module_path, parent):
    return Module.from_parent(parent, path=module_path)


def pytest_runtest_setup(item):
    skip_if_a_patch_is_left_out(item, f"::{item.originalname}")
