"""An OpenAI-compatible server as its clients see it, streamed or not."""

import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import openai
import pytest
from openai.types import Completion

REQUEST_SECONDS = 120

streamed_and_not = pytest.mark.parametrize("stream", [True, False], ids=["streamed", "unstreamed"])


@dataclass
class Choice:
    """One choice of a response, with its chunks joined."""

    text: str = ""
    reasoning: str = ""
    token_ids: list[int] = field(default_factory=list)
    tokens: list[str] = field(default_factory=list)  # as logprobs spell them
    finish_reasons: list[str] = field(default_factory=list)  # one for each finish chunk
    stop_reason: str | int | None = None

    def add(self, part: dict[str, Any]) -> None:
        message = part.get("message") or part.get("delta") or {}
        logprobs = part.get("logprobs") or {}
        self.text += part.get("text") or message.get("content") or ""
        self.reasoning += message.get("reasoning_content") or message.get("reasoning") or ""
        self.token_ids += part.get("token_ids") or []
        self.tokens += logprobs.get("tokens") or [e["token"] for e in logprobs.get("content") or []]
        if part.get("finish_reason"):
            self.finish_reasons.append(part["finish_reason"])
            self.stop_reason = part.get("stop_reason")


def read_choices(response: openai.BaseModel | Iterable[openai.BaseModel]) -> list[Choice]:
    """Read a response or a stream to its end."""
    choices: dict[int, Choice] = defaultdict(Choice)
    for chunk in [response] if isinstance(response, openai.BaseModel) else response:
        for part in chunk.to_dict(warnings=False)["choices"]:  # type: ignore[attr-defined]
            choices[part["index"]].add(part)
    return [choices[index] for index in range(len(choices))]


@dataclass(frozen=True)
class Server:
    """Requests are greedy by default. Other keywords go into the request's body as they are."""

    client: openai.OpenAI
    model: str

    def send(self, prompt: Any, *, stream: bool = False, **body: Any) -> Any:
        """Start a completion, and leave the response to the caller."""
        # What client.completions.create does, less its warning that OpenAI's own API has moved on.
        return self.client.post(
            "/completions",
            body={
                "model": self.model,
                "prompt": prompt,
                "stream": stream,
                "temperature": 0,
                **body,
            },
            cast_to=Completion,
            stream=stream,
            stream_cls=openai.Stream[Completion],
        )

    def complete(self, prompt: Any, **body: Any) -> list[Choice]:
        return read_choices(self.send(prompt, **body))

    def chat(self, content: str, *, stream: bool = False, **body: Any) -> list[Choice]:
        return read_choices(
            self.client.chat.completions.create(
                model=self.model,
                messages=[{"role": "user", "content": content}],
                stream=stream,
                extra_body={"temperature": 0, **body},
            )
        )

    def post(self, path: str, **body: Any) -> Any:
        """Call an endpoint outside the OpenAI API. `path` starts at the server's root."""
        root = str(self.client.base_url).removesuffix("/v1/")
        return self.client.post(root + path, body={"model": self.model, **body}, cast_to=object)


def connect(
    url: str, model: str | None = None, api_key: str | None = None, **options: Any
) -> Server:
    """Connect to the server at `url`, with or without its /v1. The default model is its first."""
    client = openai.OpenAI(
        base_url=url.rstrip("/").removesuffix("/v1") + "/v1",
        api_key=api_key or "none",
        timeout=REQUEST_SECONDS,
        max_retries=0,
        **options,
    )
    served = [card.id for card in client.models.list()]
    return Server(client, model or served[0])


def deployment() -> Server | None:
    """The server that STREAMFIX_URL names, if it is set."""
    if not (url := os.environ.get("STREAMFIX_URL")):
        return None
    try:
        return connect(url, os.environ.get("STREAMFIX_MODEL"), os.environ.get("OPENAI_API_KEY"))
    except openai.APIError as error:
        problem = (
            f"Cannot list the models at {url}. Check STREAMFIX_URL and OPENAI_API_KEY: {error}"
        )
    pytest.exit(problem, returncode=pytest.ExitCode.USAGE_ERROR)
