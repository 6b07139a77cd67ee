"""A small HTTP server for the toy engine: `python -m tensorrt_llm_tests.server.loopback`."""

import json
from argparse import ArgumentParser
from functools import cache
from http.server import BaseHTTPRequestHandler, HTTPServer

from .toy_engine import ToyEngine

MODELS = {
    "toy": {"parser": "qwen3"},
    "toy-spelled-tags": {"parser": "qwen3", "spelled_tags": True},
    "toy-no-start-tag": {"parser": "deepseek-r1", "stream_interval": 10},
}


@cache
def engine(model):
    return ToyEngine(**MODELS[model])


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        cards = [{"id": model, "owned_by": "tensorrt_llm"} for model in MODELS]
        self.reply(200, json.dumps({"data": cards}))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        try:
            answer = engine(body["model"]).answer(body)
        except ValueError as error:
            return self.reply(400, json.dumps({"message": str(error)}))
        if isinstance(answer, str):
            return self.reply(200, answer)
        self.reply(200, "".join(answer) + "data: [DONE]\n\n", "text/event-stream")

    def reply(self, status, text, kind="application/json"):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(text.encode())


if __name__ == "__main__":
    parser = ArgumentParser()
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8000)
    args = parser.parse_args()
    HTTPServer((args.host, args.port), Handler).serve_forever()
