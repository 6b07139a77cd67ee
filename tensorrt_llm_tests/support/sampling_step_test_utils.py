"""Runs the executor's own admission, logits processor and sampling steps on a CPU."""

from array import array
from types import SimpleNamespace

import torch

from tensorrt_llm._torch.pyexecutor.engine.runners.decoder.runner import DecoderRunner
from tensorrt_llm._torch.pyexecutor.py_executor import PyExecutor
from tensorrt_llm._torch.pyexecutor.sampler import TorchSampler


class Request:
    """What those steps read of an LlmRequest. As there, reading tokens builds a new list."""

    py_request_id = 0
    py_return_context_logits = py_return_generation_logits = False
    py_additional_outputs = py_draft_tokens = py_guided_decoding_params = None
    py_bad_words = py_no_repeat_ngram_size = py_embedding_bias = None
    context_chunk_size = 1
    is_last_context_chunk = True
    is_generation_complete_state = False

    def __init__(self, prompt, processors, beam_width=1):
        self.slots = [array("i", prompt) for _ in range(beam_width)]
        self.orig_prompt_len = self.py_orig_prompt_len = self.py_prompt_len = len(prompt)
        self.py_beam_width = beam_width
        is_list = processors is None or isinstance(processors, list)
        self.py_logits_post_processors = processors if is_list else [processors]

    def get_tokens(self, beam):
        return self.slots[beam].tolist()

    def get_tokens_range(self, beam, begin, end):
        return self.slots[beam][begin:end].tolist()

    def get_num_tokens(self, beam):
        return len(self.slots[beam])

    def get_beam_width_by_iter(self, for_next_iteration):
        return self.py_beam_width

    def add_new_token(self, token, beam):
        self.slots[beam].append(token)

    def reset_for_recompute(self):
        """Preemption makes the output part of the prompt."""
        self.py_orig_prompt_len = self.py_prompt_len = len(self.slots[0])


class Batch:
    def __init__(self, context=(), generation=()):
        self.context_requests, self.generation_requests = list(context), list(generation)

    def all_requests(self):
        return self.context_requests + self.generation_requests


class GreedySampler(TorchSampler):
    def __init__(self):
        pass

    def beam_width(self, requests):
        return 1

    def is_generation_model(self):
        return True

    def sample_async(self, batch, outputs, num_context_logits_prefix_sum):
        return SimpleNamespace(tokens=outputs["logits"].argmax(-1))


class Executor(PyExecutor):
    def __init__(self, tokenizer=None):
        self.tokenizer, self.sampler = tokenizer, GreedySampler()
        self._mm_encoder_item_scheduling_enabled = False
        self.runner, self.dist = object.__new__(DecoderRunner), SimpleNamespace(cp_size=1)
        self.runner.mapping = self.runner._mapping = SimpleNamespace(is_last_pp_rank=lambda: True)

    def _fetch_new_requests(self, waiting_queue, active_requests):
        return waiting_queue

    def _validate_request(self, request):
        pass

    def _maybe_record_hang_diagnostic_phase(self, *args):
        pass

    def _handle_errors(self, message, **options):
        raise RuntimeError(f"the executor would stop: {message}")

    def admit(self, *requests):
        self.waiting_queue, self.active_requests = requests, []
        return self._fetch_and_activate_new_requests()

    def forward(self, batch, logits):
        """The end of the forward step."""
        with torch.inference_mode():
            self.runner._execute_logit_post_processors(batch, {"logits": logits})

    def sample(self, batch, logits):
        return self._sample_async(batch, {"logits": logits}).tokens

    def generate(
        self, request, model, steps, *, size=8, overlap=True, chunks=1, pause_at=(), mask=None
    ):
        """Decodes greedily, in the order of the executor's loops.

        `model` maps the output so far to the tokens that it wants, best first. `mask` stands for
        guided decoding. A request that already has a token is a disaggregated generation request.
        """
        request.py_guided_decoding_params = mask
        self.admit(request)
        output = request.get_tokens(0)[request.orig_prompt_len :]

        def update_request():
            for token in output[request.get_num_tokens(0) - request.orig_prompt_len :]:
                request.add_new_token(token, 0)

        while len(output) < steps:
            is_context = not output or len(output) in pause_at
            if is_context or not overlap:
                update_request()
            if len(output) in pause_at:
                request.reset_for_recompute()
            batch = Batch([request]) if is_context else Batch([], [request])
            for chunks_left in reversed(range(chunks if is_context else 1)):
                request.is_last_context_chunk = not chunks_left
                with torch.inference_mode():
                    logits = torch.zeros(1, size)
                    for rank, token in enumerate(reversed(model(output)), 1):
                        logits[0, token] = rank
                    self.forward(batch, logits)
                    update_request()
                    if mask:
                        mask(output, logits)
                tokens = self.sample(batch, logits)
            assert logits.isfinite().any(), f"no token is left after {output}"
            output.append(int(tokens))
        return output
