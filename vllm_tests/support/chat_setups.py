"""The most used pairs of reasoning and tool parser, and how their models write."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from .chat_test_utils import Chat, make_tokenizer


class Arguments(dict):
    """A call's arguments, with the options of `json.dumps` that the model writes by."""

    style: dict
    name_last = False


def dumps(value, like=None):
    style = getattr(value if like is None else like, "style", {})
    return json.dumps(value, **{"ensure_ascii": False} | style)


def envelope(name, arguments, key="arguments"):
    members = [("name", name), (key, arguments)]
    order = -1 if getattr(arguments, "name_last", False) else 1
    return dumps(dict(members[::order]), like=arguments)


def bare(value):
    return value if isinstance(value, str) else dumps(value)


@dataclass(frozen=True)
class Calls:
    """A model's way to write tool calls. `call` takes a name and the arguments."""

    call: Callable[[str, dict], str]
    tags: tuple[str, ...] = ()
    start: str = ""
    between: str = ""
    end: str = ""
    # Whether an answer can come before the calls.
    follows_text: bool = True
    # The test of vLLM's by which it drops the text after these calls on purpose.
    ends_turn: str = ""

    def write(self, calls):
        written = self.between.join(self.call(*call) for call in calls)
        return self.start + written + self.end if calls else ""


def each(template, arguments, write=bare, between=""):
    return between.join(template.format(k, write(v)) for k, v in arguments.items())


def dsml_parameters(arguments):
    return "".join(
        f'<｜DSML｜parameter name="{key}" string="{dumps(isinstance(value, str))}">'
        f"{bare(value)}</｜DSML｜parameter>\n"
        for key, value in arguments.items()
    )


def gemma_value(value):
    if isinstance(value, str):
        return f'<|"|>{value}<|"|>'
    if isinstance(value, list):
        return "[" + ",".join(map(gemma_value, value)) + "]"
    if isinstance(value, dict):
        return "{" + each("{}:{}", value, gemma_value, ",") + "}"
    return dumps(value)


END_OF_TURN = "<|eot_id|>"
TOOL_CALL = "<tool_call>", "</tool_call>"
HERMES = Calls(
    lambda n, a: f"<tool_call>\n{envelope(n, a)}\n</tool_call>",
    TOOL_CALL,
    between="\n",
)
QWEN_XML = Calls(
    lambda n, a: (
        f"<tool_call>\n<function={n}>\n"
        + each("<parameter={}>\n{}\n</parameter>\n", a)
        + "</function>\n</tool_call>"
    ),
    TOOL_CALL,
    between="\n",
)
BEGIN, SEP, END = "<｜tool▁call▁begin｜>", "<｜tool▁sep｜>", "<｜tool▁call▁end｜>"
BEGIN_ALL, END_ALL = "<｜tool▁calls▁begin｜>", "<｜tool▁calls▁end｜>"
DEEPSEEK_V3 = Calls(
    lambda n, a: f"{BEGIN}function{SEP}{n}\n```json\n{dumps(a)}\n```{END}",
    (BEGIN, SEP, END, BEGIN_ALL, END_ALL),
    BEGIN_ALL,
    "\n",
    END_ALL,
)
DEEPSEEK_V31 = Calls(
    lambda n, a: f"{BEGIN}{n}{SEP}{dumps(a)}{END}",
    DEEPSEEK_V3.tags,
    BEGIN_ALL,
    "",
    END_ALL,
)
DSML = Calls(
    lambda n, a: (
        f'<｜DSML｜invoke name="{n}">\n{dsml_parameters(a)}</｜DSML｜invoke>\n'
    ),
    ("｜DSML｜",),
    start="\n\n<｜DSML｜tool_calls>\n",
    end="</｜DSML｜tool_calls>",
    ends_turn="test_deepseek_v4.py: test_trailing_content_dropped_consistently",
)
GLM = Calls(
    lambda n, a: (
        f"<tool_call>{n}"
        + each("<arg_key>{}</arg_key><arg_value>{}</arg_value>", a)
        + "</tool_call>"
    ),
    (*TOOL_CALL, "<arg_key>", "</arg_key>", "<arg_value>", "</arg_value>"),
)
KIMI_CALL = "<|tool_call_begin|>", "<|tool_call_argument_begin|>", "<|tool_call_end|>"
KIMI_SECTION = "<|tool_calls_section_begin|>", "<|tool_calls_section_end|>"
KIMI = Calls(
    lambda n, a: "{0}functions.{n}:0{1}{a}{2}".format(*KIMI_CALL, n=n, a=dumps(a)),
    KIMI_CALL + KIMI_SECTION,
    start=KIMI_SECTION[0],
    end=KIMI_SECTION[1],
    ends_turn="test_kimi_k2_tool_parser.py: test_content_after_tool_section",
)
GEMMA = Calls(
    lambda n, a: f"<|tool_call>call:{n}{gemma_value(a)}<tool_call|>",
    ("<|tool_call>", "<tool_call|>", '<|"|>'),
)
MISTRAL = Calls(
    lambda n, a: f"[TOOL_CALLS]{n}[ARGS]{dumps(a)}",
    ("[TOOL_CALLS]", "[ARGS]"),
    ends_turn="mistral/test_tool_calls.py: trailing_text_after_args_json",
)
MISTRAL_V3 = Calls(envelope, ("[TOOL_CALLS]",), "[TOOL_CALLS][", ", ", "]")
MINIMAX = Calls(
    lambda n, a: (
        f'<invoke name="{n}">\n'
        + each('<parameter name="{}">{}</parameter>\n', a)
        + "</invoke>\n"
    ),
    ("<minimax:tool_call>", "</minimax:tool_call>"),
    start="<minimax:tool_call>\n",
    end="</minimax:tool_call>",
)
LLAMA = Calls(
    lambda n, a: envelope(n, a, "parameters"),
    ("<|python_tag|>",),
    between="; ",
    follows_text=False,
)
PYTHONIC = Calls(
    lambda n, a: f"{n}({each('{}={}', a, repr, ', ')})",
    start="[",
    between=", ",
    end="]",
    follows_text=False,
)
# What the grammar of `tool_choice` makes a model write, if its parser has no own.
REQUIRED = Calls(LLAMA.call, (), "[", ", ", "]", follows_text=False)
NAMED = Calls(lambda n, a: dumps(a), follows_text=False)


@dataclass(frozen=True)
class Setup:
    reasoning_parser: str | None
    tool_parser: str | None = None
    calls: Calls | None = None
    think: tuple[str, str] = ("<think>", "</think>")
    # What the model writes before its reasoning. If nothing, the prompt has the tag.
    opening: str = ""
    # Whether the tags are special tokens, which a request may skip.
    special: bool = False
    template: dict = field(default_factory=dict)
    # Loads the model's own tokenizer.
    tokenizer: Callable | None = None

    @property
    def name(self):
        return "+".join(filter(None, (self.reasoning_parser, self.tool_parser)))

    @property
    def tags(self):
        think = self.think if self.reasoning_parser else ()
        return think + (self.calls.tags if self.calls else ())

    @cached_property
    def chat(self):
        """A `Chat` with these parsers, and a tokenizer that has the tags as tokens."""
        tags = ((), self.tags) if self.special else (self.tags, ())
        load = self.tokenizer or partial(make_tokenizer, *tags, eos_token=END_OF_TURN)
        opened = self.reasoning_parser and not self.opening
        prompt = "Hi\n" + (self.think[0] if opened else "")
        parsers = self.reasoning_parser, self.tool_parser
        return Chat(load(), *parsers, prompt, **self.template)

    @cached_property
    def unthinking(self):
        """The same, for a request that turns the reasoning off."""
        return replace(self, template={"thinking": False, "enable_thinking": False})

    def write(self, reasoning="Hm.", content="", calls=()):
        """The model's output for a reply. `calls` are pairs of name and arguments."""
        text = self.opening + reasoning + self.think[1] if self.reasoning_parser else ""
        return text + content + (self.calls.write(calls) if self.calls else "")


THINKING = {"thinking": True, "enable_thinking": True}
SETUPS = {
    setup.name: setup
    for setup in [
        Setup("qwen3", opening="<think>\n"),
        Setup("qwen3", "hermes", HERMES, opening="<think>\n"),
        Setup("qwen3", "qwen3_coder", QWEN_XML),
        Setup(None, "qwen3_xml", QWEN_XML),
        Setup(None, "hermes", HERMES),
        Setup("deepseek_r1"),
        Setup("deepseek_r1", "deepseek_v3", DEEPSEEK_V3, opening="<think>\n"),
        Setup("deepseek_v3", "deepseek_v31", DEEPSEEK_V31, template=THINKING),
        Setup("deepseek_v4", "deepseek_v4", DSML, template=THINKING),
        Setup("glm45", "glm47", GLM),
        Setup("kimi_k2", "kimi_k2", KIMI, opening="<think>"),
        Setup(
            "gemma4",
            "gemma4",
            GEMMA,
            think=("<|channel>", "<channel|>"),
            opening="<|channel>thought\n",
            special=True,
            template=THINKING,
        ),
        Setup(
            "mistral",
            "mistral",
            MISTRAL,
            think=("[THINK]", "[/THINK]"),
            opening="[THINK]",
            special=True,
        ),
        Setup("nemotron_v3", "qwen3_coder", QWEN_XML),
        Setup("minimax_m2", "minimax_m2", MINIMAX),
        Setup(None, "llama3_json", LLAMA, special=True),
        Setup(None, "pythonic", PYTHONIC),
    ]
}
