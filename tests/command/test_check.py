"""`streamfix check` and the server suites, against servers that misbehave."""

import json
import os
import socket
import subprocess
import sys
import threading
from argparse import ArgumentParser
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from streamfix import DATA, Error, check
from streamfix.check import command
from streamfix.check.faults import FAULTS

KEY = "sk-top/secret+1"
JSON, EVENTS = "application/json", "text/event-stream"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append((self.path, self.headers["Authorization"], None))
        if self.server.get:
            return self.server.get(self)
        self.reply({"data": [{"id": m, "owned_by": self.server.owner} for m in ("one", "two")]})

    def do_POST(self):
        self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.seen.append((self.path, self.headers["Authorization"], self.body))
        with suppress(OSError):
            self.server.post(self)

    def reply(self, body, status=200, kind=JSON, **headers):
        self.send_response(status)
        for name, value in {"Content-Type": kind, **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def choices(self, *parts):
        """The parts as the chunks of one choice."""
        chunks = [{"choices": [{"index": 0, **part}]} for part in parts]
        if not self.body.get("stream"):
            return self.reply({"choices": [chunk["choices"][0] for chunk in chunks]})
        events = [*map(json.dumps, chunks), "[DONE]"]
        self.reply("".join(f"data: {event}\r\n\r\n" for event in events).encode(), kind=EVENTS)

    def forever(self, data, pause):
        while not self.server.over.wait(pause):
            self.wfile.write(data)

    def log_message(self, *args):
        pass


@pytest.fixture
def mock():
    with ExitStack() as stack:

        def mock(post=None, get=None, owner="vllm"):
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
            vars(server).update(post=post, get=get, owner=owner, seen=[], over=threading.Event())
            server.url = f"http://127.0.0.1:{server.server_port}"
            threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
            stack.callback(server.shutdown)
            stack.callback(server.over.set)
            return server

        yield mock


@pytest.fixture
def run(capsys, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)

    def run(*words):
        check.add_arguments(parser := ArgumentParser())
        try:
            code, error = check.run(parser.parse_args(words)), ""
        except Error as raised:
            code, error = 1, str(raised)
        out = capsys.readouterr().out
        assert "secret" not in out + error
        assert (out.replace("\n", "") + error).isprintable()
        assert not (out and error)
        lines = dict(line.split(maxsplit=1) for line in out.splitlines()[1:] if " " in line.strip())
        return SimpleNamespace(code=code, out=out, error=error, lines=lines)

    return run


def splits_characters(say):
    """A vLLM with a token for each byte. `say` maps the prompt and the output to the text."""

    def post(handler):
        body = handler.body
        if "allowed_token_ids" in body:
            ids = body["allowed_token_ids"]
            handler.choices({"text": say(bytes(body["prompt"]), bytes(ids)), "token_ids": ids})
        elif "return_token_ids" in body and "prompt" in body:
            handler.choices({"prompt_token_ids": list(body["prompt"].encode())})
        else:
            handler.reply({"error": {"message": "not here"}}, 400)

    return post


def rightly(prompt, output):
    return (prompt + output).decode(errors="replace").removeprefix("Hello world:")


def test_a_server_that_is_down(run):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unheard.getsockname()[1]}"
        assert run(url).error.startswith(f"{url}: cannot connect: ")


@pytest.mark.parametrize("where", ["get", "post"])
def test_a_server_that_wants_a_key(run, mock, monkeypatch, where):
    server = mock(**{where: lambda h: h.reply({"error": h.headers["Authorization"]}, 401)})
    assert "refuses the key in OPENAI_API_KEY" in run(server.url).error
    assert {key for _, key, _ in server.seen} == {f"Bearer {KEY}"}
    assert len(server.seen) <= 2
    monkeypatch.delenv("OPENAI_API_KEY")
    assert "wants a key: set OPENAI_API_KEY" in run(server.url).error
    assert server.seen[-1][1] is None


@pytest.mark.parametrize("engine", FAULTS)
@pytest.mark.parametrize(
    "body",
    [
        {"error": {"message": f"no such field\n\x1b[2J{KEY}"}},
        {"object": "error", "message": "no such field" + "." * 280 + KEY * 500},
        {"detail": [{"msg": "no such field", "input": KEY}]},
        b'no such field \xff "sk-top\\/secret+1" sk-top%2Fsecret%2B1',
    ],
    ids=["nested", "long", "list", "encoded"],
)
def test_a_server_that_rejects_every_request(run, mock, engine, body):
    error = run(mock(lambda h: h.reply(body, 400), owner=engine).url).error
    assert "/v1/completions answers HTTP 400" in error and "no such field" in error
    assert len(error) < 400 and "sk-top" not in error


def test_a_rejected_parameter_costs_only_the_faults_that_need_it(run, mock):
    done = run(mock(splits_characters(rightly)).url + "/v1/")
    assert done.code == 4
    assert list(done.lines) == [fault.name for fault in FAULTS["vllm"]]
    assert [*done.lines.values()][:3] == ["not affected"] * 3
    assert done.lines["text-offset"].startswith("could not tell: /v1/completions answers HTTP 400")


def test_a_server_with_no_fault_exits_0(run, mock, monkeypatch):
    monkeypatch.setitem(FAULTS, "vllm", FAULTS["vllm"][:3])
    assert run(mock(splits_characters(rightly)).url).code == 0


def test_an_affected_line_shows_the_request_the_answer_and_the_patch(run, mock):
    server = mock(splits_characters(lambda prompt, _: f"Hello world:\x1b\n{KEY}"))
    done = run(server.url, "--model", "two")
    assert done.code == 3
    line = done.lines["prompt-leak"]
    sent = next(body for _, _, body in server.seen[1:] if "allowed_token_ids" in body)
    assert sent["model"] == "two"
    assert line.startswith("affected: ") and "Fixed by vllm's prompt-leak." in line
    assert f'POST /v1/completions {json.dumps(sent)} gave "Hello world:\\u001b\\n***"' in line

    report = json.loads(run(server.url, "--model", "two", "--json").out)
    assert (report["engine"], report["model"]) == ("vllm", "two")
    assert report["requests"] == len(server.seen) / 2
    row = report["faults"][0]
    assert (row["verdict"], row["patches"]) == ("affected", ["prompt-leak"])
    assert row["request"] == {"path": "/v1/completions", "body": sent}
    assert (row["received"], row["expected"]) == ("Hello world:\x1b\n***", "🌶")


def test_a_lost_character_is_no_leak(run, mock):
    lines = run(mock(splits_characters(lambda *_: "")).url).lines
    assert lines["prompt-leak"] == "not affected"
    assert lines["split-character"].startswith("affected")


def ignores_parameters(handler):
    part = {"text": "Hi there", "token_ids": [1], "finish_reason": "stop"}
    if "messages" in handler.body:
        return handler.choices({"delta": {"content": part.pop("text")}, **part})
    prompt = handler.body["prompt"]
    ids = list(prompt.encode()) if isinstance(prompt, str) else prompt
    handler.choices({"prompt_token_ids": ids, **part})


@pytest.mark.parametrize("engine", FAULTS)
def test_a_case_that_did_not_occur_is_not_passed(run, mock, engine):
    server = mock(ignores_parameters, owner=engine)
    done = run(server.url)
    assert done.code == 4
    assert {line.partition(":")[0] for line in done.lines.values()} == {"could not tell"}
    assert len(server.seen) < 25


def test_a_stream_in_one_chunk_shows_nothing(run, mock):
    def post(handler):
        if "logit_bias" in handler.body:
            return handler.choices({"text": " mind" * handler.body["max_tokens"]})
        delta = {"reasoning": "Hm.", "content": "Use the <think> tag."}
        handler.choices({"delta": delta, "token_ids": [1, 2], "logprobs": {"tokens": ["a"]}})

    lines = run(mock(post, owner="tensorrt_llm").url).lines | run(mock(post).url).lines
    for fault in ("repeated-text", "stop-prefix", "unmet-stop-reasoning", "tag-in-answer"):
        assert lines[fault].startswith("could not tell") and "chunk" in lines[fault]


@pytest.mark.parametrize(("last", "verdict"), [(3, "not affected"), (4, "could not tell")])
def test_a_call_that_the_last_chunk_could_hold_shows_nothing(run, mock, last, verdict):
    call = {"tool_calls": [{"index": 0, "function": {"name": "now"}}]}
    parts = {"token_ids": [1]}, {"delta": call, "token_ids": [2] * last}
    server = mock(lambda h: h.choices(*parts))
    assert run(server.url).lines["unmet-stop-call"].startswith(verdict)


def thinks(tokens_for):
    """A TensorRT-LLM whose parser strips the reasoning. `tokens_for` takes the budget."""

    def post(handler):
        tokens = tokens_for(handler.body.get("thinking_token_budget"))
        reasoning = "".join(tokens).removeprefix("<think>").partition("</think>")[0].strip()
        logprobs = {"content": [{"token": token} for token in tokens]}
        handler.choices({"message": {"reasoning_content": reasoning}, "logprobs": logprobs})

    return post


TAG = "</ think >"


@pytest.mark.parametrize(
    ("free", "budgeted", "verdict"),
    [
        (f"a {TAG} b", f"a {TAG} b", "not affected"),
        (f"a \n {TAG} \n b", f"a \n {TAG} \n b", "not affected"),
        (f"a {TAG} b", f"a </ {TAG} b", "affected"),
        (f"a {TAG} b", f"a {TAG} {TAG} b", "affected"),
        (f"a {TAG} b", f"c {TAG} b", "could not tell"),
        ("a \n </think> \n b", "a \n </think> \n b", "could not tell"),
        ("a b", "a b", "could not tell"),
    ],
)
def test_the_end_tag_is_judged_only_where_the_model_began_it(run, mock, free, budgeted, verdict):
    post = thinks(lambda budget: ["<think>", *(budgeted if budget else free).split(" ")])
    line = run(mock(post, owner="tensorrt_llm").url).lines["end-tag-restart"]
    assert line.startswith(verdict)


@pytest.mark.parametrize(
    ("reasoning", "verdict"),
    [
        ("ab", "could not tell"),
        ("abc", "not affected"),
        ("abcd", "not affected"),
        ("abcde", "affected"),
        ("abcd🌶", "could not tell"),
    ],
)
def test_the_budget_is_judged_only_where_it_was_reached(run, mock, reasoning, verdict):
    post = thinks(lambda _: ["<think>", *reasoning, "</think>", "!"])
    line = run(mock(post, owner="tensorrt_llm").url).lines["budget-overrun"]
    assert line.startswith(verdict)


def test_offsets_are_right_for_a_tokenizer_that_drops_the_first_space(run, mock):
    def post(handler):
        count = handler.body["max_tokens"]
        texts = ["mind", *[" mind"] * (count - 1)]
        offsets = [max(5 * index - 1, 0) for index in range(count)]
        parts = [{"text": text} for text in texts]
        handler.choices(*parts, {"logprobs": {"text_offset": offsets}})

    assert run(mock(post).url).lines["text-offset"] == "not affected"


def test_the_budget_falls_on_each_token_of_the_end_tag(run, mock):
    server = mock(thinks(lambda _: f"<think> a b {TAG}".split()), owner="tensorrt_llm")
    run(server.url)
    bodies = [body for _, _, body in server.seen[1:] if "Say hello" in str(body)]
    assert [body.get("thinking_token_budget") for body in bodies] == [None, 2, 3, 4, 5]


def test_a_stop_string_outlasts_the_first_chunk(run, mock):
    def post(handler):
        count = handler.body["max_tokens"]
        handler.choices({"text": " mind" * min(count, 9)}, {"text": " mind" * (count - 9)})

    lines = run((server := mock(post, owner="tensorrt_llm")).url).lines
    assert all(len(body["stop"][0]) > 9 * 5 for _, _, body in server.seen[1:] if "stop" in body)
    assert lines["stop-prefix"].startswith("affected")
    assert lines["repeated-text"] == "could not tell: /v1/completions gives 1 choices for 3"


def answers(*parts):
    return lambda h: h.choices(*parts)


TAGGED = {"delta": {"content": "Use the "}}, {"delta": {"content": "<think> tag."}}
REASONED = {"delta": {"reasoning": "Hm."}}, *TAGGED


@pytest.mark.parametrize(
    ("engine", "fault", "post", "reason"),
    [
        ("vllm", "tag-in-answer", answers({"token_ids": [1]}, *TAGGED), "no reasoning"),
        ("vllm", "tag-in-answer", answers(*REASONED), "which tokens"),
        (
            "vllm",
            "prompt-leak",
            lambda h: h.choices({"prompt_token_ids": [*map(ord, h.body.get("prompt", ""))]}),
            "splits no character",
        ),
        (
            "tensorrt_llm",
            "text-offset",
            answers({"text": "ab", "logprobs": {"tokens": ["a", "b"], "text_offset": [0, 1]}}),
            "different lengths",
        ),
    ],
)
def test_it_says_why_it_could_not_tell(run, mock, engine, fault, post, reason):
    line = run(mock(post, owner=engine).url).lines[fault]
    assert line.startswith("could not tell") and reason in line


def test_a_model_that_varies_is_no_fault(run, mock):
    def post(handler):
        count = len(server.seen)
        delta = {"reasoning": "Hm.", "content": f"<think> {count}"}
        handler.choices({"delta": delta, "token_ids": [count]})

    lines = run((server := mock(post)).url).lines
    assert "two ways" in lines["unmet-stop-reasoning"] and "two ways" in lines["tag-in-answer"]


def test_the_requests_are_counted_and_capped(run, mock, monkeypatch):
    assert command.REQUESTS == 50
    monkeypatch.setattr(command, "REQUESTS", 4)
    server = mock(splits_characters(rightly))
    lines = run(server.url).lines
    assert len(server.seen) == 4
    assert lines["prompt-leak"] == "not affected" and "requests are spent" in lines["lost-bytes"]


SLOW = {
    "silent": lambda h: h.server.over.wait(),
    "headers": lambda h: (h.wfile.write(b"HTTP/1.1 200 OK\r\nA: "), h.forever(b"a", 0.01)),
    "body": lambda h: (h.reply(b""), h.forever(b" ", 0.01)),
    "events": lambda h: (h.reply(b"", kind=EVENTS), h.forever(b": ping\n\n", 0.01)),
    "refusal": lambda h: (h.reply(b"", 400), h.forever(b" ", 0.01)),
}


@pytest.mark.parametrize("how", SLOW)
def test_a_server_that_never_finishes_gets_one_request(run, mock, how):
    server = mock(SLOW[how])
    assert run(server.url, "--timeout", "0.4").error.endswith("did not finish answering in 0.4 s")
    assert len(server.seen) <= 2


def test_a_server_that_fails_midway_is_left_alone(run, mock):
    def post(handler):
        if len(server.seen) > 4:
            return handler.reply(b"busy", 429)
        splits_characters(rightly)(handler)

    done = run((server := mock(post)).url)
    assert (done.code, done.lines["prompt-leak"], len(server.seen)) == (4, "not affected", 5)
    assert done.lines["text-offset"].startswith("could not tell: not tried, since ")


def completion(**part):
    return lambda h: h.reply({"choices": [{"index": 0, **part}]})


GARBAGE = {
    "html": lambda h: h.reply(b"<html>\xff"),
    "not-http": lambda h: h.wfile.write(f"\x1b[2J{KEY}\r\n".encode()),
    "nothing": lambda h: None,
    "endless": lambda h: (h.reply(b""), h.forever(b" " * 100_000, 0)),
    "deep": lambda h: h.reply(b"[" * 200_000),
    "cut-stream": lambda h: h.reply(b'data: {"choices": [{"index": 0}]}\n\n', kind=EVENTS),
    "error-event": lambda h: h.reply(b'data: {"error": "gone"}\n\ndata: [DONE]\n\n', kind=EVENTS),
    "list": lambda h: h.reply([]),
    "no-choices": lambda h: h.reply({"choices": []}),
    "index": completion(index=7),
    "text": completion(text=7),
    "delta": completion(delta="x"),
    "tokens": completion(logprobs={"tokens": [7]}),
    "call": completion(delta={"tool_calls": [{"index": "x"}]}),
}


@pytest.mark.parametrize("engine", FAULTS)
@pytest.mark.parametrize("how", GARBAGE)
def test_garbage_for_a_completion(run, mock, how, engine):
    done = run(mock(GARBAGE[how], owner=engine).url)
    assert done.code == 1 and "did not finish" not in done.error


@pytest.mark.parametrize("body", [b"<html>", [], {"data": []}, {"data": [{"id": 7}]}, {"data": 7}])
def test_garbage_for_the_models(run, mock, body):
    assert "/v1/models" in run(mock(get=lambda h: h.reply(body)).url).error


@pytest.mark.parametrize("where", ["get", "post"])
def test_a_redirect_is_not_followed(run, mock, where):
    target = mock()
    server = mock(**{where: lambda h: h.reply(b"", 307, Location=f"{target.url}/{KEY}")})
    assert f'redirects to "{target.url}/***"' in run(server.url).error
    assert target.seen == []


def test_an_engine_that_does_not_name_itself(run, mock):
    server = mock(splits_characters(rightly), owner=["gateway"])
    assert "add --engine tensorrt_llm or --engine vllm" in run(server.url).error
    assert run(server.url, "--engine", "vllm").lines["prompt-leak"] == "not affected"


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_a_key_in_the_urls_path_or_the_models_name_is_hidden(run, mock, form):
    models = {"data": [{"id": f"\x1b{KEY}", "owned_by": "vllm"}]}
    server = mock(splits_characters(lambda *_: ""), lambda h: h.reply(models))
    assert f"{server.url}/***/é b" in run(f"{server.url}/{KEY}/é b", *form).out.replace(
        "\\u00e9", "é"
    )
    assert server.seen[0][0] == f"/{KEY}/%C3%A9%20b/v1/models"


@pytest.mark.parametrize(
    "url",
    ["http://me:secret@{}", "http://{}?key=secret", "{}", "ftp://{}", "http://{}x", "http://", ""],
)
def test_a_bad_url_is_refused_and_not_repeated(run, mock, url):
    server = mock()
    assert "the URL" in run(url.format(server.url.removeprefix("http://"))).error
    assert server.seen == []


def test_a_key_that_no_header_can_hold(run, mock, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret\nkey")
    assert "OPENAI_API_KEY has a character" in run(mock().url).error


def test_it_needs_only_the_standard_library():
    env = {"PYTHONPATH": str(DATA / "src")}
    subprocess.run([sys.executable, "-S", "-c", "import streamfix.check"], env=env, check=True)


@pytest.mark.parametrize("project", FAULTS)
def test_a_server_suite_gives_one_verdict_on_a_server_that_rejects_requests(mock, project):
    server = mock(lambda h: h.reply({"message": f"no such field {KEY}"}, 400))
    env = {"STREAMFIX_URL": server.url, "OPENAI_API_KEY": KEY, "STREAMFIX_TREE": ""}
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-rN", f"{project}_tests/server"],
        cwd=DATA,
        env=os.environ | env | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert "The server cannot be tested: /v1/completions answers HTTP 400" in done.stdout
    assert len(done.stdout.splitlines()) < 12 and "secret" not in done.stdout
