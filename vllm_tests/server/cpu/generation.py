"""One request's decoding with a transformers model."""

import inspect

import torch
from transformers import Cache, PreTrainedModel

from vllm import SamplingParams


class Generation:
    """Honours allowed_token_ids, logit_bias, min_tokens, temperature and seed, and no more."""

    def __init__(
        self, model: PreTrainedModel, prompt: list[int], params: SamplingParams
    ) -> None:
        self.params = params
        self._model = model
        self._unread = prompt
        self._cache: Cache | None = None
        # transformers is renaming past_key_values.
        arguments = inspect.signature(model.forward).parameters
        self._cache_name = "cache" if "cache" in arguments else "past_key_values"
        self._length = 0
        self._generator = None
        if params.seed is not None:
            self._generator = torch.Generator().manual_seed(params.seed)

    def step(self) -> tuple[int, torch.Tensor]:
        """The next token, and the model's own log probabilities at its position."""
        output = self._model(
            torch.tensor([self._unread]),
            use_cache=True,
            logits_to_keep=1,
            **{self._cache_name: self._cache},
        )
        logprobs = output.logits[0, -1].log_softmax(-1)
        token_id = self._sample(logprobs.clone())
        self._unread, self._cache = [token_id], output[self._cache_name]
        self._length += 1
        return token_id, logprobs

    def _sample(self, logits: torch.Tensor) -> int:
        params = self.params
        for token_id, bias in (params.logit_bias or {}).items():
            logits[token_id] += bias
        if self._length < params.min_tokens:
            logits[list(params.all_stop_token_ids)] = -torch.inf
        allowed = torch.arange(len(logits))
        if params.allowed_token_ids:
            allowed = allowed[params.allowed_token_ids]
        if params.temperature == 0:
            return int(allowed[logits[allowed].argmax()])
        weights = (logits[allowed] / params.temperature).softmax(-1)
        return int(allowed[weights.multinomial(1, generator=self._generator)])
