"""A processor that opts in sees every token before each row that is sampled."""

from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import torch
from sampling_step_test_utils import Batch, Executor, Request

from tensorrt_llm._torch.pyexecutor import model_loader, py_executor_creator
from tensorrt_llm.executor.base_worker import BaseWorker

pytestmark = pytest.mark.cpu_only


class Recorder:
    """Notes the whole output that each late call knows of, with its row."""

    def __init__(self):
        self.early, self.late, self.started_with = [], [], None

    def __call__(self, req_id, logits, token_ids, stream_ptr, client_id):
        self.early.append(token_ids[0])

    def start_late(self, prompt_token_ids, tokenizer):
        self.started_with = prompt_token_ids, tokenizer
        return Step(self.late)


class Step:
    def __init__(self, calls):
        self.calls, self.output = calls, []

    def __call__(self, new_token_ids, logits, row, guided, bans):
        self.output = self.output + new_token_ids
        self.calls.append((self.output, row))
        logits[row, 0] = -1


def count_up(output):
    return [len(output) + 1]


@pytest.mark.parametrize("options", [{}, {"overlap": False}, {"chunks": 3}, {"pause_at": [2]}])
def test_view_is_current(options):
    recorder = Recorder()
    Executor("tokenizer").generate(Request([7, 7], recorder), count_up, 4, **options)
    assert recorder.late == [([], 0), ([1], 0), ([1, 2], 0), ([1, 2, 3], 0)]
    assert recorder.started_with == ([7, 7], "tokenizer")
    assert not recorder.early


def late_processor(step):
    return type("Late", (Recorder,), {"start_late": lambda *args: step})()


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("py_guided_decoding_params", Mock(), (True, False)),
        ("guided_decoding_params", Mock(), (True, False)),
        ("py_bad_words", [[4]], (False, True)),
        ("py_no_repeat_ngram_size", 2, (False, True)),
        ("py_embedding_bias", torch.tensor([0, float("-inf")]), (False, True)),
        ("py_embedding_bias", torch.tensor([0, -100.0]), (False, False)),
    ],
)
def test_step_is_told_what_else_masks_tokens(name, value, expected):
    executor, step = Executor(), Mock()
    request = Request([7], late_processor(step))
    setattr(request, name, value)
    executor.sample(Batch(executor.admit(request)), torch.zeros(1, 8))
    assert [call.args[3:] for call in step.call_args_list] == [expected]


def test_grammars_mask_is_told_from_another_processors():
    lowest, seen, rows = torch.finfo(torch.float32).min, [], []

    def step(new_token_ids, logits, row, guided, bans):
        seen.append(logits[row].isneginf().tolist())
        logits[row, 0] = 5

    def other(req_id, logits, token_ids, stream_ptr, client_id):
        logits[..., :3], logits[..., 3] = float("-inf"), lowest

    def grammar(output, logits):
        logits[0, 2] = float("-inf")
        rows.append(logits[0])

    Executor().generate(Request([7], [late_processor(step), other]), list, 1, size=4, mask=grammar)
    assert seen == [[False, False, True, False]]
    assert rows[0].tolist() == [5, float("-inf"), float("-inf"), lowest]


@pytest.mark.parametrize("kind", ["chunk", "finished", "error"])
def test_other_processors_mask_is_restored_where_no_step_runs(kind):
    def other(req_id, logits, token_ids, stream_ptr, client_id):
        logits[..., 0] = float("-inf")

    executor, logits = Executor(), torch.zeros(1, 2)
    request = Request([7], [other, late_processor(Mock(side_effect=ValueError))])
    request.py_guided_decoding_params, request.is_last_context_chunk = Mock(), kind != "chunk"
    executor.admit(request)
    batch = Batch([], [request]) if kind == "finished" else Batch([request])
    executor.forward(batch, logits)
    request.is_generation_complete_state = kind == "finished"
    executor.sample(batch, logits)
    assert logits.tolist() == [[float("-inf"), 0]]


def test_rows_of_a_mixed_batch():
    recorders = [Recorder() for _ in range(5)]
    chunk, context, finished, drafted, last = (Request([7], recorder) for recorder in recorders)
    chunk.is_last_context_chunk = False
    context.py_return_context_logits, context.context_chunk_size = True, 3
    context.py_result, context.prepopulated_prompt_len = Mock(), 0
    finished.is_generation_complete_state = True
    drafted.py_draft_tokens = [4, 5]
    batch = Batch([chunk, context], [finished, Request([7], None), drafted, last])
    for request in batch.generation_requests:
        request.state = None
    executor = Executor()
    executor.admit(*batch.all_requests())
    executor.sample(batch, torch.zeros(10, 8))
    assert [recorder.late for recorder in recorders] == [
        [],
        [([], 3)],
        [],
        [([], 6), ([4], 7), ([4, 5], 8)],
        [([], 9)],
    ]


def test_beam_search_keeps_the_usual_call_and_its_rows():
    beams, single, executor, logits = Recorder(), Recorder(), Executor(), torch.zeros(3, 8)
    batch = Batch([], executor.admit(Request([6], beams, beam_width=2), Request([7], single)))
    executor.forward(batch, logits)
    executor.sample(batch, logits)
    assert (beams.early, beams.late, single.late) == ([[6]], [], [([], 2)])


def test_context_step_starts_afresh_unless_the_request_is_over():
    recorder, executor, logits = Recorder(), Executor(), torch.zeros(1, 8)
    (request,) = executor.admit(Request([7], recorder))
    request.slots[0].extend([1, 2])
    executor.sample(Batch([], [request]), logits)
    request.slots[0].pop()  # A pause may cut a request to the longest input.
    executor.sample(Batch([request]), logits)
    request.is_generation_complete_state = True
    executor.sample(Batch([request]), logits)
    assert recorder.late == [([1, 2], 0), ([1], 0)]


def test_error_comes_from_the_next_forward_step():
    recorder, executor, logits = Recorder(), Executor(), torch.zeros(1, 8)
    recorder.late = Mock(**{"append.side_effect": ValueError("late")})
    batch = Batch([], executor.admit(Request([7], recorder)))
    executor.sample(batch, logits)
    assert recorder.late.append.called
    with pytest.raises(ValueError, match="late"):
        executor.forward(batch, logits)


def test_subclass_keeps_the_usual_call():
    early, late = type("Subclass", (Recorder,), {})(), Recorder()
    Executor().generate(Request([7], [early, late]), count_up, 3)
    assert (early.early, early.late) == ([[7], [7], [7, 1]], [])
    assert len(late.late) == 3


def test_other_samplers_keep_the_usual_call():
    recorder, executor = Recorder(), Executor()
    executor.sampler = object()
    (request,) = executor.admit(Request([7], recorder))
    assert request.py_logits_post_processors == [recorder]


def test_context_parallel_ranks_keep_the_usual_call():
    recorder, executor = Recorder(), Executor()
    executor.dist.cp_size = 2
    (request,) = executor.admit(Request([7], recorder))
    assert request.py_logits_post_processors == [recorder]


def test_worker_hands_over_its_tokenizer(monkeypatch):
    engine = SimpleNamespace(max_seq_len=None, tokenizer=None)
    monkeypatch.setattr(py_executor_creator, "create_py_executor", lambda **args: engine)
    for name in "construct_checkpoint_loader", "_construct_checkpoint_loader":
        monkeypatch.setattr(model_loader, name, Mock(), raising=False)
    BaseWorker.setup_engine(Mock(_backend="pytorch", _lora_config=None, _tokenizer="tokenizer"))
    assert engine.tokenizer == "tokenizer"
