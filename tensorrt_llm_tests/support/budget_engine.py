"""Calls a logits processor the way the PyTorch executor does."""

import torch

from tensorrt_llm.llmapi.thinking_budget import ThinkingBudgetLogitsProcessor


def id_budget(budget, end, start=(1,)):
    """A processor built from ids. In the tests that use it, 5 is reasoning and 7 the answer."""
    return ThinkingBudgetLogitsProcessor(budget, list(start), list(end))


def process_step(processor, logits, prompt, outputs, *, overlap=False, chunks=1, req_id=0):
    """Processes `logits`, of shape (beams, 1, vocabulary), for the token after each output.

    Every view is a new list. The overlap scheduler leaves out the newest token. Chunked prefill
    passes the whole prompt with each chunk, and samples from the last only.
    """
    if not outputs[0]:
        for _ in range(chunks - 1):
            processor(req_id, logits.clone(), [list(prompt)], None, None)
    views = [[*prompt, *(output[:-1] if overlap else output)] for output in outputs]
    processor(req_id, logits, views, None, None)


def forced_in(processor, views, *, size=8, req_id=0):
    """The one token left for each view, or None where there is a choice."""
    logits = torch.zeros(len(views), 1, size)
    processor(req_id, logits, views, None, None)
    return [int(row.argmax()) if row.isfinite().sum() == 1 else None for row in logits]


def decode_greedily(processor, prompt, model, steps, *, size=8, sits_out=(), **options):
    """The output of `model`, which maps the output so far to the tokens it wants, best first.

    Before each step in `sits_out` the request is not scheduled, so its view catches up.
    """
    output = []
    for step in range(steps):
        logits = torch.zeros(1, 1, size)
        for rank, token in enumerate(reversed(model(output)), 1):
            logits[0, 0, token] = rank
        caught_up = {"overlap": False} if step in sits_out else {}
        process_step(processor, logits, prompt, [output], **options | caught_up)
        output.append(int(logits.argmax()))
    return output


def id_thinker(script, end):
    """A model that follows `script` while it can, reasons on, and answers once it sees `end`."""

    def model(output):
        if any(output[i : i + len(end)] == end for i in range(len(output))):
            return [7]
        wanted = script[len(output) : len(output) + 1] if output == script[: len(output)] else []
        return [*wanted, 5]

    return model
