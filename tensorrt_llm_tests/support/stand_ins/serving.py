"""What the OpenAI handlers, their protocol classes and the tool parsers import."""

import os
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from .results import PostprocArgs, logger

logger.warning_once = lambda message, key: logger.warning(message)


@dataclass
class Unused:
    """The type of a request field that no test sets. Pydantic needs one that it can describe."""


def make_tool_call_id(id_type="random", func_name=None, idx=None):
    return f"chatcmpl-tool-{uuid.uuid4().hex}"


def unless_in_tree(*names):
    """Stand-ins for modules that a partial source may lack. Using one raises an error."""
    root = Path(os.environ.get("STREAMFIX_TREE", ""), "tensorrt_llm")
    paths = {name: root.joinpath(*name.split(".")) for name in names}
    return {n: {} for n, p in paths.items() if not (p.is_dir() or p.with_suffix(".py").exists())}


TOOL_PARSERS = """
    deepseekv3_parser deepseekv31_parser deepseekv32_parser deepseekv4_parser deepseekv41_parser
    gemma4_parser glm4_parser glm47_parser kimi_k2_tool_parser kimi_k3_tool_parser
    minimax_m2_parser minimax_m3_parser poolside_v1_parser qwen3_coder_parser
"""

STAND_INS = {
    "conversation_params": {"ConversationParams": Unused},
    "executor.request": {"LoRARequest": Unused, "PostprocArgs": PostprocArgs},
    "inputs.media_io": {"MediaModality": Literal["image", "video", "audio"]},
    "inputs": {},
    "llmapi.disagg_utils": {
        "rewrite_usage_info_from_ctx": lambda usage, ctx_usage: usage,
        "rewrite_usage_response_from_ctx": lambda response, ctx_usage: response,
    },
    "scheduling_params": {"AgentHierarchy": Unused},
    "serve.chat_utils": {"make_tool_call_id": make_tool_call_id},
    "serve.harmony_adapter": {},
    "serve.responses_utils": {},
    "serve.serving_extensions": {},
    "visual_gen": {},
    "visual_gen.params": {"MediaRole": str},
    **unless_in_tree("llmapi.reasoning", "serve.tool_parser"),
    **unless_in_tree(*(f"serve.tool_parser.{name}" for name in TOOL_PARSERS.split())),
}
