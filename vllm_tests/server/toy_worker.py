"""A worker that runs the toy model as if transformers had loaded it."""

import time
from functools import partial

import torch
from transformers import AutoTokenizer
from transformers.utils import ModelOutput

from tests.shared.toy_model import ToyModel

from .cpu.worker import TransformersWorker

# The API server merges the steps that it has fallen behind on.
STEP_SECONDS = 0.01


class ToyWorker(TransformersWorker):
    def load_model(self, *, load_dummy_weights=False):
        tokenizer = AutoTokenizer.from_pretrained(self.model_config.model)
        encode = partial(tokenizer.encode, add_special_tokens=False)
        toy = ToyModel(encode, tokenizer.decode, tokenizer.eos_token_id, False)
        self._model = Module(toy, len(tokenizer))


class Module:
    def __init__(self, toy, vocab_size):
        self.toy, self.vocab_size = toy, vocab_size

    def forward(self, input_ids, cache=None, **options):
        """The cache holds the prompt and the output."""
        time.sleep(STEP_SECONDS)
        new = input_ids[0].tolist()
        cache = (cache[0], cache[1] + new) if cache else (new, [])
        logits = torch.zeros(1, 1, self.vocab_size)
        logits[0, 0, self.toy.next_token(*cache)] = 30  # logit_bias can overrule it
        return ModelOutput(logits=logits, cache=cache)

    __call__ = forward
