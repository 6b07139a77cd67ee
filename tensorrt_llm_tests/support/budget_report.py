"""The cases of TensorRT-LLM #18616."""

from .budget_engine import decode_greedily, forced_in, id_budget

BUDGET_REPORT = "TensorRT-LLM #18616"


def rows() -> list[tuple[str, str, str, str]]:
    view, end = [1, 5, 6, 2], [2, 3]
    (forced,) = forced_in(id_budget(3, end), [view])

    def finishes_its_tag(output):
        return [7] if 3 in output else [3]

    decoded = view + decode_greedily(id_budget(3, end), view, finishes_its_tag, 3)
    return [
        (BUDGET_REPORT, "token forced after [1, 5, 6, 2], budget 3", repr(forced), "None"),
        (BUDGET_REPORT, "greedy decoding from there", repr(decoded), "[1, 5, 6, 2, 3, 7, 7]"),
    ]
