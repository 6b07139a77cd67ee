"""Releases before 0.34.0 lack the classes that these tests drive."""

import pytest


class Module(pytest.Module):
    def collect(self):
        pytest.importorskip(
            "vllm.v1.worker.cpu.sampler",
            reason="the budget's patches are left out on this release",
        )
        return super().collect()


def pytest_pycollect_makemodule(module_path, parent):
    return Module.from_parent(parent, path=module_path)
