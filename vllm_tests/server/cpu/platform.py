"""vLLM's CPU platform, less its compiled kernels and its worker."""

from typing import TYPE_CHECKING

from vllm.platforms.cpu import CpuPlatform

if TYPE_CHECKING:
    from vllm.config import VllmConfig  # which imports this module


class TransformersPlatform(CpuPlatform):
    @classmethod
    def import_kernels(cls) -> None:
        """There are none to import."""

    @classmethod
    def update_block_size_for_backend(cls, vllm_config: "VllmConfig") -> None:
        """There is no attention backend to suit."""

    @classmethod
    def check_and_update_config(cls, vllm_config: "VllmConfig") -> None:
        """The command line names the worker."""
