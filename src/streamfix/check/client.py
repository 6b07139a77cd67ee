"""An OpenAI-compatible server as its clients see it, streamed or not."""

from collections import defaultdict
from collections.abc import Generator, Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from .transport import ServerError, Transport

T = TypeVar("T")


@dataclass
class Choice:
    """One choice of a response, with its chunks joined."""

    text: str = ""
    reasoning: str = ""
    calls: list[tuple[str, str]] = field(default_factory=list)  # names and arguments
    token_ids: list[int] = field(default_factory=list)
    tokens: list[str] = field(default_factory=list)  # as logprobs spell them
    offsets: list[int] = field(default_factory=list)
    finish_reasons: list[str] = field(default_factory=list)  # one for each finish chunk
    stop_reason: str | int | None = None
    request: dict[str, Any] = field(default_factory=dict)  # its path and body
    # For each chunk: the length of `text` and the number of `token_ids`, with that chunk's.
    progress: list[tuple[int, int]] = field(default_factory=list)

    def add(self, part: dict[str, Any]) -> None:
        message = part.get("message") or part.get("delta") or {}
        logprobs = part.get("logprobs") or {}
        tokens = logprobs.get("tokens") or [e["token"] for e in logprobs.get("content") or []]
        self.text += part.get("text") or message.get("content") or ""
        self.reasoning += message.get("reasoning_content") or message.get("reasoning") or ""
        self.token_ids += list_of(int, part.get("token_ids"))
        self.tokens += list_of(str, tokens)
        self.offsets += list_of(int, logprobs.get("text_offset"))
        for call in message.get("tool_calls") or []:
            if (index := call.get("index", len(self.calls))) >= len(self.calls):
                index = len(self.calls)
                self.calls.append(("", ""))
            (name, arguments), new = self.calls[index], call.get("function") or {}
            self.calls[index] = (
                name + (new.get("name") or ""),
                arguments + (new.get("arguments") or ""),
            )
        if part.get("finish_reason"):
            self.finish_reasons += list_of(str, [part["finish_reason"]])
            self.stop_reason = part.get("stop_reason")
        self.progress.append((len(self.text), len(self.token_ids)))


def list_of(kind: type[T], items: Any) -> list[T]:
    if not all(isinstance(item, kind) for item in items or []):
        raise TypeError(f"not a list of {kind.__name__}")
    return list(items or [])


def read_choices(chunks: Iterable[Any]) -> list[Choice]:
    choices: dict[int, Choice] = defaultdict(Choice)
    try:
        for chunk in chunks:
            for part in chunk["choices"]:
                choices[part["index"]].add(part)
    except (AttributeError, LookupError, TypeError):
        choices.clear()
    if not choices or set(choices) != set(range(len(choices))):
        raise ServerError("the answer is not an OpenAI completion")
    return [choices[index] for index in range(len(choices))]


class Server:
    """Requests are greedy by default. Other keywords go into the request's body as they are."""

    def __init__(self, transport: Transport, model: str | None = None) -> None:
        """Asks the server for its models. The default is the first."""
        self.transport = transport
        self.url = transport.url
        try:
            (listing,) = transport.send("/v1/models")
            owners = {card["id"]: card.get("owned_by") for card in listing["data"]}
            served = list_of(str, owners)
            self.model = model or served[0]
        except (AttributeError, LookupError, TypeError, ValueError):
            raise ServerError("/v1/models lists no model") from None
        # Both engines put their own name here. A gateway may not.
        self.owner = owners.get(self.model)

    def send(self, path: str, **body: Any) -> Generator[Any, None, None]:
        """The chunks of a response. `path` starts at the server's root."""
        return self.transport.send(path, {"model": self.model, **body})

    def post(self, path: str, **body: Any) -> Any:
        """Call an endpoint outside the OpenAI API."""
        (reply,) = self.send(path, **body)
        return reply

    def complete(self, prompt: Any, **body: Any) -> list[Choice]:
        prompts = len(prompt) if isinstance(prompt, list) and not isinstance(prompt[0], int) else 1
        return self._generate("/v1/completions", prompts, {"prompt": prompt, **body})

    def chat(self, content: str, **body: Any) -> list[Choice]:
        messages = [{"role": "user", "content": content}]
        return self._generate("/v1/chat/completions", 1, {"messages": messages, **body})

    def _generate(self, path: str, prompts: int, body: dict[str, Any]) -> list[Choice]:
        body.setdefault("temperature", 0)
        choices = read_choices(self.send(path, **body))
        if len(choices) != (asked := prompts * body.get("n", 1)):
            raise ServerError(f"{path} gives {len(choices)} choices for {asked}", 400)
        for choice in choices:
            choice.request = {"path": path, "body": {"model": self.model, **body}}
        return choices
