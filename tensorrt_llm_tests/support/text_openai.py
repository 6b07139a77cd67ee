"""A request's server-sent events, from the real OpenAI stream handlers."""

import json

from tensorrt_llm.serve import postprocess_handlers

from .text_engine import steps_of

ENDPOINTS = ["chat", "completion"]


def streamed_choices(endpoint, result, responses, **options):
    """For each index, the choices of its events. A chat choice gets a "text" too."""
    n = result.sampling_params.n
    options.update(model="model", num_choices=n, tokenizer=result.tokenizer, num_prompt_tokens=1)
    if endpoint == "chat":
        handler = postprocess_handlers.chat_stream_post_processor
        args = postprocess_handlers.ChatPostprocArgs(role="assistant", **options)
    else:
        handler = postprocess_handlers.completion_stream_post_processor
        args = postprocess_handlers.CompletionPostprocArgs(**options)

    choices = [[] for _ in range(n)]
    for _ in steps_of(result, responses):
        for event in handler(result, args):
            [choice] = json.loads(event.removeprefix("data: "))["choices"]
            if endpoint == "chat":
                choice["text"] = choice["delta"].get("content") or ""
            choices[choice["index"]].append(choice)
    return choices
