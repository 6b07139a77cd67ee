"""Upstream's source for the tests that need it."""

import pytest


def pytest_addoption(parser):
    parser.addoption(
        "--strict-sources", action="store_true", help="fail where upstream's source is out of reach"
    )


@pytest.fixture(scope="session")
def fetch(pytestconfig):
    from streamfix import sources

    unreachable = {}

    def fetch(series, release):
        key = series.project, release
        if key not in unreachable:
            try:
                return sources.fetch(series, release)
            except sources.Unreachable as error:
                unreachable[key] = f"DID NOT RUN: {error}"
        stop = pytest.fail if pytestconfig.getoption("--strict-sources") else pytest.skip
        stop(unreachable[key])

    return fetch
