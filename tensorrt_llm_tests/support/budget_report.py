"""The cases of TensorRT-LLM #18616, through a direct call as in the report."""

import torch

from tensorrt_llm.llmapi.thinking_budget import ThinkingBudgetLogitsProcessor

BUDGET_REPORT = "TensorRT-LLM #18616"


def forced_after(processor, view):
    logits = torch.zeros(1, 1, 8)
    processor(0, logits, [view], None, None)
    return int(logits.argmax()) if logits.isinf().any() else None


def rows() -> list[tuple[str, str, str, str]]:
    processor, decoded, forced = ThinkingBudgetLogitsProcessor(3, [1], [2, 3]), [1, 5, 6, 2], []
    for _ in range(3):
        forced.append(forced_after(processor, decoded))
        decoded = [*decoded, forced[-1] or (7 if 3 in decoded else 3)]
    return [
        (BUDGET_REPORT, "token forced after [1, 5, 6, 2], budget 3", repr(forced[0]), "None"),
        (BUDGET_REPORT, "greedy decoding from there", repr(decoded), "[1, 5, 6, 2, 3, 7, 7]"),
    ]
