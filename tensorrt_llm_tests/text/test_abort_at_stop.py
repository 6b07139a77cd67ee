"""The engine is told to stop when no candidate is live, and only then."""

from types import SimpleNamespace
from unittest import mock

import pytest

from tensorrt_llm.executor.result import DetokenizedGenerationResultBase, GenerationResult

from ..support.text_engine import generate, new_params
from ..support.text_tokenizers import byte_level, encode_each


class ClientResult(DetokenizedGenerationResultBase, GenerationResult):
    """Like the LLM API's RequestOutput, it gets only the attributes of a GenerationResult."""

    def __init__(self, params, executor):
        request = SimpleNamespace(
            id=7, sampling_params=params, postproc_params=None, streaming=True, trace_headers=None
        )
        GenerationResult.__init__(self, request, executor=executor)
        self.tokenizer = byte_level()
        self._post_processor_hook = None


@pytest.mark.parametrize(
    "texts, aborted",
    [
        (["Hi END and on"], True),
        (["Hi END and on and on", "one two END and on"], True),
        (["Hi END and on and on", "one two three"], True),
        (["Hi END and", "one two three four"], False),
        (["Hi END"], False),
        (["no stop here"], False),
    ],
)
def test_engine_is_told_once_if_it_is_still_generating(texts, aborted):
    executor = mock.Mock()
    result = ClientResult(new_params(byte_level(), n=len(texts), stop="END"), executor)
    for response in generate(result, [encode_each(byte_level(), text) for text in texts]):
        result.queue.put(response)

    for _ in result:
        assert result.finished or not result.aborted()

    assert result.aborted() == aborted
    assert executor.abort_request.call_args_list == [mock.call(7)] * aborted
    assert "cancelled" not in [output.finish_reason for output in result.outputs]
