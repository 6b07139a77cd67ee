"""HTTP for a server that is in production or misbehaves: bounded, direct, never redirected."""

import json
import re
import socket
import threading
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from typing import Any
from urllib.parse import quote, urlsplit

from streamfix import Error

# These refuse one request. Any other failure says that the next would fare no better.
REFUSALS = (400, 404, 405, 422, 500, 501)


class ServerError(Error):
    """A request got no usable answer. `status` is the HTTP status, if that is the reason."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Limits:
    seconds: float  # for one request, from the connection to the last byte
    size: int  # of one response
    requests: int


class Transport:
    def __init__(self, url: str, key: str, limits: Limits) -> None:
        self._key = key.strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise Error("OPENAI_API_KEY has a character that a header cannot hold")
        self.url = url.strip().rstrip("/").removesuffix("/v1")
        self._https, self._host, self._port, self._prefix = _split(self.url)
        self.limits = limits
        self.sent = 0

    def hide(self, value: Any) -> Any:
        """`value`, which is JSON data, without the key."""
        if isinstance(value, dict):
            return {self.hide(name): self.hide(item) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.hide(item) for item in value]
        if isinstance(value, str) and (key := self._key):
            escaped = json.dumps(key)[1:-1]
            for form in (key, quote(key), quote(key, ""), escaped, escaped.replace("/", "\\/")):
                value = value.replace(form, "***")
        return value

    def cite(self, text: object) -> str:
        """A server's words, fit for one line of a terminal."""
        hidden = self.hide(str(text).strip())
        return json.dumps(hidden[:300] + "..." * (len(hidden) > 300))

    def send(self, path: str, body: dict[str, Any] | None = None) -> Generator[Any, None, None]:
        """Yield the response's JSON, or that of each of its events. With no body, GET."""
        if self.sent >= self.limits.requests:
            raise ServerError(f"all {self.limits.requests} requests are spent")
        self.sent += 1
        kind = HTTPSConnection if self._https else HTTPConnection
        connection = kind(self._host, self._port, timeout=self.limits.seconds)
        headers = {"Content-Type": "application/json"}
        if self._key:
            headers["Authorization"] = f"Bearer {self._key}"
        late, sockets = threading.Event(), list[socket.socket]()

        def hang_up() -> None:
            """A socket's own time-out starts again with each byte."""
            late.set()
            for open_socket in sockets:
                with suppress(OSError):
                    open_socket.shutdown(socket.SHUT_RDWR)

        timer = threading.Timer(self.limits.seconds, hang_up)
        timer.daemon = True
        timer.start()
        try:
            with closing(connection):
                connection.connect()
                sockets.append(connection.sock)
                if late.is_set():
                    raise TimeoutError
                method, data = ("GET", None) if body is None else ("POST", json.dumps(body))
                connection.request(method, self._prefix + path, data, headers)
                with connection.getresponse() as response:
                    yield from self._read(response, path)
        except (ServerError, OSError, HTTPException, ValueError, RecursionError) as error:
            if late.is_set() or isinstance(error, TimeoutError):
                problem = f"{path} did not finish answering in {self.limits.seconds:g} s"
            elif isinstance(error, ServerError):
                raise
            elif not sockets:
                problem = f"cannot connect: {self.cite(error)}"
            else:
                problem = f"{path} gave an unreadable answer: {self.cite(error)}"
            raise ServerError(problem) from None
        finally:
            timer.cancel()

    def _read(self, response: HTTPResponse, path: str) -> Iterator[Any]:
        if 300 <= response.status < 400:
            target = self.cite(response.getheader("Location"))
            raise ServerError(f"{path} redirects to {target}, which is not followed")
        if response.status in (401, 403):
            advice = "refuses the key in" if self._key else "wants a key: set"
            message = f"{path} {advice} OPENAI_API_KEY (HTTP {response.status})"
            raise ServerError(message, response.status)
        if response.status != 200:
            raise self._refusal(path, response.status, response.read(self.limits.size))
        lines = self._lines(response)
        if response.headers.get_content_type() != "text/event-stream":
            yield json.loads(b"".join(lines))
            return
        for data in (line[5:].strip() for line in lines if line.startswith(b"data:")):
            if data == b"[DONE]":
                return
            event = json.loads(data)
            if isinstance(event, dict) and (event.get("error") or event.get("object") == "error"):
                raise self._refusal(path, 500, data, "an error event")
            yield event
        raise ValueError("the stream ends without [DONE]")

    def _lines(self, response: HTTPResponse) -> Iterator[bytes]:
        left = self.limits.size
        while line := response.readline(left + 1):
            if (left := left - len(line)) < 0:
                raise ValueError(f"more than {self.limits.size:,} bytes")
            yield line

    def _refusal(self, path: str, status: int, body: bytes, label: str = "") -> ServerError:
        reason: Any = body.decode(errors="replace")
        with suppress(ValueError):
            reason = json.loads(reason)
        for name in ("error", "message", "detail"):
            if isinstance(reason, dict):
                reason = reason.get(name) or reason
        label = label or f"HTTP {status}"
        return ServerError(f"{path} answers {label}: {self.cite(self.hide(reason))}", status)


def _split(url: str) -> tuple[bool, str, int, str]:
    """Whether it is HTTPS, and the host, port and path. Errors omit the URL: it may hold a key."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise Error("give the URL without a user or a query; a key goes in OPENAI_API_KEY")
        host, https = parts.hostname or "", parts.scheme == "https"
        if (https or parts.scheme == "http") and re.fullmatch(r"[\w.:%-]+", host):
            return https, host, parts.port or (443 if https else 80), quote(parts.path, "/%:@+=,")
    raise Error("the URL must look like http://127.0.0.1:8000")
