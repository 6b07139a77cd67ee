"""Answers OpenAI requests with TensorRT-LLM's own code, and the toy model in place of a GPU.

The tree has the protocol, the executor's sampling step under the overlap scheduler, the thinking
budget, the results, the parsers and the handlers. The prompt is the user's message.
"""

import copy
import random
from functools import partial

from openai_test_utils import engine_responses, start_request
from sampling_step_test_utils import Executor, Request
from transformers import AutoTokenizer

from tensorrt_llm.llmapi.thinking_budget import add_thinking_budget_logits_processor
from tensorrt_llm.tokenizer.tokenizer import TransformersTokenizer
from tests.shared.toy_model import END, START, ToyModel

MAX_TOKENS = 80


class ToyEngine:
    def __init__(self, parser, spelled_tags=False, stream_interval=1):
        inner = AutoTokenizer.from_pretrained("openai-community/gpt2")
        inner.add_tokens([] if spelled_tags else [START, END])
        self.tokenizer, self.vocab_size = TransformersTokenizer(inner), len(inner)
        self.parser, self.stream_interval = parser, stream_interval
        encode = partial(inner.encode, add_special_tokens=False)
        self.model = ToyModel(encode, inner.decode, inner.eos_token_id, parser == "qwen3")
        self.random = random.Random(0)

    def answer(self, body):
        """The events of a stream, or else the response's JSON. ValueError refuses the request."""
        body = {"stream": False, **body}
        favoured = [int(i) for i, bias in body.pop("logit_bias", {}).items() if bias == 100]
        result, handler, args = start_request(
            body, self.tokenizer, self.stream_interval, reasoning_parser=self.parser
        )
        params = result.sampling_params
        add_thinking_budget_logits_processor(
            params, reasoning_parser=self.parser, tokenizer=self.tokenizer
        )
        prompt = body["messages"][-1]["content"] if "messages" in body else body["prompt"]
        prompt = self.model.encode(prompt) if isinstance(prompt, str) else prompt
        candidates = [self._generate(prompt, params, favoured) for _ in range(params.n)]
        events = []
        for response in engine_responses(result, candidates):
            result._handle_response(response)
            events += handler(result, args) if body["stream"] else []
            if result._done:
                break
        return events if body["stream"] else handler(result, args).model_dump_json()

    def _generate(self, prompt, params, favoured):
        def wants(output):
            if favoured:
                return [self.random.choice(favoured)]
            return [self.model.next_token(prompt, output)]

        request = Request(prompt, copy.deepcopy(params.logits_processor))
        steps = min(params.max_tokens, MAX_TOKENS)
        return Executor(self.tokenizer).generate(request, wants, steps, size=self.vocab_size)
