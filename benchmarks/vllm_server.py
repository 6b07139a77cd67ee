"""One real `vllm serve` streams chat to 64 clients over loopback, with a scripted worker.

The figure is the API server's CPU time for a token. That process has one event loop, so the
inverse is the most tokens a second that it can stream one by one. The worker keeps a model's
pace: left to run free, it only makes the server merge a hundred tokens into each chunk.
"""

import asyncio
import atexit
import json
import tempfile
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from vllm_tests.server.cpu.launch import serve_scripted
from vllm_tests.support.chat_test_utils import make_tokenizer

from .case import Case
from .chat_streams import manual

CLIENTS = 64
TOKENS = 400
STEP_SECONDS = 0.01
TIMEOUT_SECONDS = 120


async def stream(url: str, tokens: int) -> int:
    """The number of chunks with content. A bare socket, so that clients are not the limit."""
    script = {"script": manual()[:tokens], "pause": STEP_SECONDS}
    messages = [{"role": "user", "content": "Hi"}]
    body = json.dumps({"messages": messages, "stream": True, "vllm_xargs": script})
    address = urlsplit(url)
    reader, writer = await asyncio.open_connection(address.hostname, address.port)
    writer.write(
        f"POST /v1/chat/completions HTTP/1.1\r\nHost: {address.netloc}\r\nConnection: close\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
    )
    response = await asyncio.wait_for(reader.read(), TIMEOUT_SECONDS)
    writer.close()
    assert b'"finish_reason":"stop"' in response, response[-500:]
    return response.count(b'"delta":{"content":')


async def stream_to_all(url: str, tokens: int) -> int:
    return sum(await asyncio.gather(*(stream(url, tokens) for _ in range(CLIENTS))))


@cache
def start() -> tuple[str, psutil.Process]:
    """A warm server, which serves every round, and its API process."""
    stack = ExitStack()
    atexit.register(stack.close)
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    server = stack.enter_context(serve_scripted(make_tokenizer(()), folder))
    [process] = (child for child in psutil.Process().children() if "serve" in child.cmdline())
    asyncio.run(stream_to_all(server.url, 16))
    return server.url, process


def time_server() -> float:
    url, process = start()
    before = process.cpu_times()
    # Tokens that a busy machine merges into one chunk count once, so that this flatters nothing.
    chunks = asyncio.run(stream_to_all(url, TOKENS))
    after = process.cpu_times()
    return float(after.user + after.system - before.user - before.system) / chunks


CASES = [
    Case(
        f"One `vllm serve` process, streaming chat to {CLIENTS} clients",
        time_server,
        patches=("chat-chunks",),
    )
]
