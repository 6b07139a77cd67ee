import functools
from contextlib import ExitStack

import pytest

from streamfix.suite import mirror

from .workbench import Workbench


@pytest.fixture(scope="session")
def workbench(fetch):
    """One for each release, so that its bytecode is compiled once."""
    with ExitStack() as stack:

        @functools.cache
        def root(source, project):
            return stack.enter_context(mirror(source, project, {}))

        def workbench(series, release=None):
            source = fetch(series, release or series.default)
            return Workbench(series, source, root(source, series.project))

        yield workbench
