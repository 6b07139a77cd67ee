"""Start a server on a loopback port, and stop it with every process that it started."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from streamfix.check.transport import ServerError

from .client import Server, connect

HOST = "127.0.0.1"
STOP_SECONDS = 30

# A chat template for any model: the prompt is the user's message and nothing else.
PLAIN_CHAT_TEMPLATE = "{% for message in messages %}{{ message['content'] }}{% endfor %}"


@contextmanager
def serve(
    command: Sequence[str], env: Mapping[str, str], folder: Path, start_seconds: float
) -> Iterator[Server]:
    """Run `command` with --host and --port added. Its output goes to server.log in `folder`."""
    port = _free_port()
    log = folder / "server.log"
    with ExitStack() as stack:
        # Otherwise SIGTERM ends pytest at once, and the server outlives it.
        previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
        stack.callback(signal.signal, signal.SIGTERM, previous)
        process = psutil.Popen(
            [*command, "--host", HOST, "--port", str(port)],
            env={**os.environ, "DO_NOT_TRACK": "1", **env},
            stdin=subprocess.DEVNULL,
            stdout=stack.enter_context(log.open("wb")),
            stderr=subprocess.STDOUT,
        )
        # Children are noted as they appear, since nothing leads to them once their parent is dead.
        children: set[psutil.Process] = set()
        stack.callback(_stop, process, children)

        deadline = time.monotonic() + start_seconds
        server = None
        while server is None:
            if (status := process.poll()) is not None:
                _fail(f"exited with status {status}", log)
            if time.monotonic() > deadline:
                _fail(f"did not answer within {start_seconds} s", log)
            time.sleep(0.5)
            children |= _children(process)
            with suppress(ServerError):
                server = connect(f"http://{HOST}:{port}")
        yield server
        if (status := process.poll()) is not None:
            _fail(f"exited with status {status} during the tests", log)


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


def _fail(what: str, log: Path) -> None:
    tail = "\n".join(log.read_text(errors="replace").splitlines()[-60:])
    pytest.fail(f"The server {what}. The end of {log}:\n{tail}", pytrace=False)


def _children(process: psutil.Process) -> set[psutil.Process]:
    with suppress(psutil.NoSuchProcess):
        return set(process.children(recursive=True))
    return set()


def _stop(process: psutil.Process, children: set[psutil.Process]) -> None:
    """Wait for the workers too: they hold the GPU that the next engine needs."""
    family = [process, *children | _children(process)]
    try:
        with suppress(psutil.NoSuchProcess, psutil.TimeoutExpired):
            process.terminate()
            process.wait(STOP_SECONDS)
    finally:
        for member in family:
            with suppress(psutil.NoSuchProcess):
                member.kill()
    deadline = time.monotonic() + STOP_SECONDS
    while any(map(_is_alive, family)) and time.monotonic() < deadline:
        time.sleep(0.1)


def _is_alive(process: psutil.Process) -> bool:
    # In a container with no init process, a dead orphan stays a zombie.
    with suppress(psutil.NoSuchProcess):
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    return False
