"""Reports a case in one line, and ends the run at the first request that the server refuses.

A conftest.py takes the hook by importing it.
"""

from collections.abc import Generator

import pytest

from streamfix.check.case import Affected
from streamfix.check.transport import ServerError


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    error = call.excinfo and call.excinfo.value
    if isinstance(error, Affected | ServerError):
        report.longrepr = str(error)
    if isinstance(error, ServerError):
        item.session.shouldfail = f"The server cannot be tested: {error}"
    return report
