"""The faults that `check` looks for, and the case that shows each."""

from collections.abc import Callable
from dataclasses import dataclass

from . import budget, characters, choices, parsers
from .choices import parrot
from .client import Server


@dataclass(frozen=True)
class Fault:
    name: str
    symptom: str
    patches: tuple[str, ...]
    case: Callable[[Server], None]


def _tensorrt_llm_offsets(server: Server) -> None:
    choices.offsets_are_where_tokens_start(server)
    parrot(server).offsets_follow_the_text()


# By engine, under the name that it gives as its models' `owned_by`. The reported ones are first.
FAULTS = {
    "tensorrt_llm": [
        Fault(
            "repeated-text",
            "streams with n > 1 repeat text (#21309)",
            ("repeated-text",),
            lambda server: parrot(server).each_choice_says_its_tokens_once(),
        ),
        Fault(
            "stop-prefix",
            "the start of a stop string is streamed (#21318)",
            ("stop-word-prefix", "hold-stop-text"),
            lambda server: parrot(server).no_part_of_a_stop_string_is_sent(),
        ),
        Fault(
            "end-tag-restart",
            "the thinking budget restarts an end tag (#18616)",
            ("budget-resume-end-tag", "budget-exact"),
            budget.a_begun_end_tag_is_not_restarted,
        ),
        Fault(
            "unfinished-choice",
            "a stop string ends the other choices too",
            ("finish-choice",),
            lambda server: parrot(server).each_choice_finishes_once(),
        ),
        Fault("text-offset", "text_offset is wrong", ("logprobs",), _tensorrt_llm_offsets),
        Fault(
            "tag-in-answer",
            "<think> in an answer is parsed as a tag",
            ("reasoning-stream",),
            lambda server: parsers.a_tag_in_the_answer_is_text(server, logprobs=True),
        ),
        Fault(
            "budget-overrun",
            "reasoning outlasts the thinking budget",
            ("budget-exact",),
            budget.the_budget_ends_the_reasoning,
        ),
    ],
    "vllm": [
        Fault(
            "prompt-leak",
            "the prompt's text is sent as output (#48853)",
            ("prompt-leak",),
            characters.the_prompt_stays_out_of_the_output,
        ),
        Fault(
            "split-character",
            "a character that the output completes is wrong",
            ("split-character",),
            characters.the_output_completes_the_prompts_character,
        ),
        Fault(
            "lost-bytes",
            "an output's unfinished character is dropped",
            ("flush-held-text",),
            characters.an_unfinished_character_is_sent,
        ),
        Fault(
            "unmet-stop-reasoning",
            "a stop string that is never met corrupts reasoning",
            ("token-text",),
            parsers.an_unmet_stop_leaves_the_reasoning,
        ),
        Fault(
            "unmet-stop-call",
            "a stop string that is never met corrupts a tool call",
            ("token-text",),
            parsers.an_unmet_stop_leaves_a_tool_call,
        ),
        Fault(
            "held-answer",
            "a tool parser never sends text that it holds",
            ("parser-flush",),
            parsers.what_looks_like_a_call_is_sent,
        ),
        Fault(
            "tag-in-answer",
            "<think> in an answer is parsed as a tag",
            ("parser-flush",),
            lambda server: parsers.a_tag_in_the_answer_is_text(server, **parsers.VLLM_TOKENS),
        ),
        Fault(
            "text-offset",
            "text_offset is wrong",
            ("logprobs",),
            lambda server: parrot(server).offsets_follow_the_text(return_tokens_as_token_ids=True),
        ),
    ],
}
