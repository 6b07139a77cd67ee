"""A request whose processors are all late reads each of its tokens once."""

import pytest
import torch
from sampling_step_test_utils import Batch, Executor, Request

pytestmark = pytest.mark.cpu_only


class Late:
    def __call__(self, req_id, logits, token_ids, stream_ptr, client_id):
        pass

    def start_late(self, prompt_token_ids, tokenizer):
        return lambda new_token_ids, logits, row, guided, bans: None


class CountingRequest(Request):
    num_read = 0

    def get_tokens(self, beam):
        return self.get_tokens_range(beam, 0, self.get_num_tokens(beam))

    def get_tokens_range(self, beam, begin, end):
        self.num_read += end - begin
        return super().get_tokens_range(beam, begin, end)


def test_tokens_are_not_copied_at_every_step():
    executor, logits = Executor(), torch.zeros(1, 8)
    (request,) = executor.admit(CountingRequest([7] * 100, Late()))
    for _ in range(10):
        executor.forward(Batch([], [request]), logits)
        request.add_new_token(5, 0)
        executor.sample(Batch([], [request]), logits)
    assert request.num_read == 110


def test_other_processors_keep_their_call_and_their_row():
    def mark(req_id, logits, token_ids, stream_ptr, client_id):
        logits[..., token_ids[0][-1]] = 1

    executor, logits = Executor(), torch.zeros(3, 8)
    requests = Request([1], Late()), Request([2], [mark, Late()]), Request([3], mark)
    executor.forward(Batch([], executor.admit(*requests)), logits)
    assert logits.nonzero().tolist() == [[1, 2], [2, 3]]
