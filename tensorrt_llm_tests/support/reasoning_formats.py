"""How each reasoning parser's model marks its reasoning. Imports nothing from upstream."""

import re
from dataclasses import dataclass, field

THINK, END, CALL = "<think>", "</think>", "<tool_call>"
KIMI_CALLS = "<|tool_calls_section_begin|>"
OFF, ON = {"enable_thinking": False}, {"enable_thinking": True}
FORCED = {"force_nonempty_content": True}


@dataclass
class Format:
    """The tokens before and after the reasoning, with these `chat_template_kwargs`."""

    opening: list
    closing: list
    kwargs: dict | None = None
    other_tags: list = field(default_factory=list)
    forces_content = False

    @property
    def tags(self):
        return [*self.opening, *self.closing, *self.other_tags]

    def split(self, text):
        """The reasoning and the content, or None where stray tags leave them to the parser."""
        opening, closing = "".join(self.opening), "".join(self.closing)
        reasoning, closed, content = text.removeprefix(opening).partition(closing)
        stray = any(tag in reasoning or tag in content for tag in self.tags)
        return (reasoning, content) if text.startswith(opening) and closed and not stray else None


class OneBlock(Format):
    """The first block is reasoning, and all else is content. `other_tags` also end the block."""

    @property
    def tags(self):
        return [THINK, END, *self.other_tags]

    def split(self, text):
        start = f"(.*?){THINK}" if self.opening else "()"
        end = "|".join([END, *(f"(?={re.escape(tag)})" for tag in self.other_tags), r"\Z"])
        block = re.fullmatch(f"{start}(.*?)(?:{end})(.*)", text, re.DOTALL)
        return (block[2], block[1] + block[3]) if block else ("", text)


class ForcedContent(OneBlock):
    """Reasoning that no answer follows is the content too."""

    forces_content = True

    def answers(self, text):
        reasoning, content = super().split(text)
        return bool(content.strip() or not reasoning)

    def split(self, text):
        reasoning, content = super().split(text)
        return reasoning, content if self.answers(text) else reasoning


class NoBlock(Format):
    def split(self, text):
        return "", text


OPENS, PREFILLED = OneBlock([THINK], [END]), OneBlock([], [END])
GLM_TAGS = [THINK, CALL, "</tool_call>"]
M3_TAGS = ["<mm:think>", "</mm:think>"]
K3_ANSWER = ["<|close|>", "think", "<|sep|>", "<|open|>", "response", "<|sep|>"]
MUSE_ANSWER = ["<|eom|>", "<|start|>", "assistant", " to=user", "<|message|>"]

GROUPS = {
    "deepseek-r1 qwen3_5 minimax_m2 minimax_m2_append_think": [PREFILLED],
    "qwen3": [OPENS],
    "deepseek_v4 deepseek_v41": [OneBlock([], [END], ON), NoBlock([THINK], [END])],
    "poolside_v1 laguna": [OPENS, OneBlock([], [END], ON), NoBlock([THINK], [END], OFF)],
    "nemotron-v3 nano-v3 k-exaone": [
        OneBlock([], [END], None, [CALL]),
        OneBlock([THINK], [END], OFF, [CALL]),
        ForcedContent([], [END], FORCED, [CALL]),
        ForcedContent([THINK], [END], FORCED | OFF, [CALL]),
    ],
    "kimi_k2": [OneBlock([THINK], [END], None, [KIMI_CALLS])],
    "kimi_k25": [
        OneBlock([], [END], None, [KIMI_CALLS]),
        OneBlock([THINK], [END], {"thinking": False}, [KIMI_CALLS]),
    ],
    "glm glm47 glm_moe_dsa": [
        Format([], [END], None, GLM_TAGS),
        Format([THINK], [END], OFF, GLM_TAGS),
    ],
    "glm45": [Format([THINK], [END], None, GLM_TAGS)],
    "minimax_m3": [Format(M3_TAGS[:1], M3_TAGS[1:]), Format([], M3_TAGS[1:], ON, M3_TAGS)],
    "gemma4": [Format(["<|channel>"], ["<channel|>"])],
    "kimi_k3": [Format([], K3_ANSWER, None, ["tools", "message", "<|end_of_msg|>"])],
    "musespark": [Format([" to=self", "<|message|>"], MUSE_ANSWER, None, ["<|eot|>"])],
}
FORMATS = {name: formats for names, formats in GROUPS.items() for name in names.split()}
TAGS = sorted({tag for formats in FORMATS.values() for form in formats for tag in form.tags})
