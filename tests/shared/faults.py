"""`streamfix check` as tests."""

import pytest

from streamfix.check.case import Undecided
from streamfix.check.client import Server
from streamfix.check.faults import FAULTS, Fault
from streamfix.check.transport import REFUSALS, ServerError


def each_fault(engine: str) -> pytest.MarkDecorator:
    return pytest.mark.parametrize("fault", FAULTS[engine], ids=lambda fault: fault.name)


def assert_not_affected_or_skip(server: Server, fault: Fault) -> None:
    """For a server whose model or parsers may never meet the case."""
    try:
        fault.case(server)
    except Undecided as why:
        pytest.skip(str(why))
    except ServerError as error:
        if error.status not in REFUSALS or not str(error).startswith("/v1/chat/"):
            raise
        pytest.skip(str(error))
