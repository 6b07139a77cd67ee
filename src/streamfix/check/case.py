"""How a case ends. It returns only if what it is about really occurred, and came out right."""

import functools
import json
from collections.abc import Callable
from typing import Any, TypeVar

from streamfix import Error

from .client import Choice, Server

T = TypeVar("T")


class Undecided(Error):
    """The case did not occur. The message says why."""


class Affected(AssertionError):
    """The response that held `choice` was wrong."""

    def __init__(self, choice: Choice, received: object, expected: object) -> None:
        super().__init__(describe(choice.request, received, expected))
        self.request, self.received, self.expected = choice.request, received, expected


def describe(request: Any, received: object, expected: object) -> str:
    body, received, expected = map(json.dumps, (request["body"], received, expected))
    return f"POST {request['path']} {body} gave {received}, not {expected}"


def expect(choice: Choice, received: object, expected: object) -> None:
    if received != expected:
        raise Affected(choice, received, expected)


def once(find: Callable[[Server], T]) -> Callable[[Server], T]:
    """Cache what `find` learns of a server, or how it fails, to spare the requests."""

    @functools.cache
    def attempt(server: Server) -> T | Error:
        try:
            return find(server)
        except Error as error:
            return error

    @functools.wraps(find)
    def cached(server: Server) -> T:
        if isinstance(found := attempt(server), Error):
            raise found
        return found

    return cached
