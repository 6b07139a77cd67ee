"""A platform plugin that lets `vllm serve` run from a source tree, with nothing compiled.

Only the worker is ours. The API server, renderer, engine core and scheduler are the tree's own.
"""


def register() -> str:
    """The entry point in the group vllm.platform_plugins."""
    return f"{__name__}.platform.TransformersPlatform"
