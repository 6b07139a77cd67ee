"""Runs online and offline beam search on a scripted model."""

import asyncio
from contextlib import closing
from unittest.mock import MagicMock

from vllm import CompletionOutput, RequestOutput
from vllm.entrypoints.generate.beam_search.offline import BeamSearchOfflineMixin
from vllm.entrypoints.generate.beam_search.online import BeamSearchOnlineMixin
from vllm.logprobs import Logprob
from vllm.utils.async_utils import collect_from_async_generator


class ScriptedEngine:
    """`model` maps the output so far to the logprob of each next token."""

    def __init__(self, tokenizer, prompt, model):
        self.tokenizer, self.model = tokenizer, model
        self.prompt = {"type": "token", "prompt_token_ids": prompt}
        self.renderer = self.engine_client = self.llm_engine = self
        self.input_processor = MagicMock(generation_config_fields={})
        self.model_config = MagicMock(max_model_len=1 << 20)

    def get_tokenizer(self):
        return self.tokenizer

    def step(self, prompt):
        ids = prompt["prompt_token_ids"]
        scores = self.model(ids[len(self.prompt["prompt_token_ids"]) :])
        logprobs = {token: Logprob(score) for token, score in scores.items()}
        output = CompletionOutput(0, "", [], None, [logprobs], finish_reason="length")
        return RequestOutput("id", None, ids, None, [output], finished=True)


class Online(ScriptedEngine, BeamSearchOnlineMixin):
    async def generate(self, prompt, *args, **kwargs):
        yield self.step(prompt)

    def search(self, params):
        with closing(asyncio.new_event_loop()) as loop:
            results = self.beam_search(self.prompt, "id", params)
            [result] = loop.run_until_complete(collect_from_async_generator(results))
        return result.outputs


class Offline(ScriptedEngine, BeamSearchOfflineMixin):
    def _preprocess_cmpl(self, prompts):
        return prompts

    def _render_and_run_requests(self, prompts, **kwargs):
        return list(map(self.step, prompts))

    def search(self, params):
        return self.beam_search([self.prompt], params)[0].sequences


def following(script, other):
    """A model that wants `script`. It can stray to `other`, and then keeps to that."""

    def model(output):
        if output != script[: len(output)] or output == script:
            return {other: -9.0}
        return {other: -9.0, script[len(output)]: -0.1}

    return model
