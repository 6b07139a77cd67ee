"""One-model speculation cannot enforce a thinking budget, so it rejects one."""

from types import SimpleNamespace

import pytest

from tensorrt_llm._torch.speculative import spec_sampler_base
from tensorrt_llm.llmapi.thinking_budget import ThinkingBudgetLogitsProcessor
from tensorrt_llm.sampling_params import SamplingParams

pytestmark = pytest.mark.cpu_only


def reason_before_the_stream(budget):
    params = SamplingParams(thinking_token_budget=budget)
    return spec_sampler_base.one_model_sampling_rejection_reason(params) or ""


@pytest.fixture
def reason_at_admission(monkeypatch):
    monkeypatch.setattr(spec_sampler_base, "_request_get_sampling_params", lambda request: None)
    monkeypatch.setattr(spec_sampler_base, "top_p_decay_active", lambda params: False)

    def reason(processors):
        request = SimpleNamespace(py_logits_post_processors=processors)
        try:
            spec_sampler_base.SpecSampler._validate_unsupported_logits_processors(request)
        except ValueError as error:
            return str(error)
        return ""

    return reason


@pytest.mark.parametrize("budget", [0, 8])
def test_budget_is_rejected(budget, reason_at_admission):
    processors = [print, ThinkingBudgetLogitsProcessor(budget, [1], [2])]
    assert "thinking_token_budget" in reason_before_the_stream(budget)
    assert "thinking_token_budget" in reason_at_admission(processors)


def test_other_requests_are_admitted(reason_at_admission):
    assert not reason_before_the_stream(None)
    assert not reason_before_the_stream(-1)
    assert not reason_at_admission(None)
    assert not reason_at_admission([print])
