"""What the executor's sampling step imports.

The executor's files import most of TensorRT-LLM, and CUDA. So only the definitions in `USED` are
loaded from them, as the tree has them, with the imports and constants that those name.
"""

import __future__

import ast
import sys
from importlib.machinery import PathFinder, SourceFileLoader

from . import results

USED = {
    "tensorrt_llm._torch.pyexecutor.py_executor": (
        "PyExecutor _fetch_and_activate_new_requests _sample_async"
    ),
    "tensorrt_llm._torch.pyexecutor.engine.runners.decoder.runner": (
        "DecoderRunner _apply_logits_processors _execute_logit_post_processors"
    ),
    "tensorrt_llm._torch.speculative.spec_sampler_base": (
        "one_model_sampling_rejection_reason SpecSampler _validate_unsupported_logits_processors"
    ),
    "tensorrt_llm.executor.base_worker": "BaseWorker setup_engine",
}


def trim(module, wanted):
    def select(body):
        return [node for node in body if getattr(node, "name", None) in wanted]

    kept, code = select(module.body), []
    for node in kept:
        if isinstance(node, ast.ClassDef):
            node.bases, node.body = [], select(node.body)
        for function in node.body if isinstance(node, ast.ClassDef) else [node]:
            code += function.body + function.decorator_list
    names = {name.id for node in code for name in ast.walk(node) if isinstance(name, ast.Name)}
    for node in module.body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            node.names = [alias for alias in node.names if (alias.asname or alias.name) in names]
            kept += [node] * bool(node.names)
        elif isinstance(node, ast.Assign) and getattr(node.targets[0], "id", None) in names:
            kept.append(node)
    module.body = sorted(kept, key=lambda node: node.lineno)
    return module


class TrimmingLoader(SourceFileLoader):
    @classmethod
    def find_spec(cls, fullname, path=None, target=None):
        if fullname in USED and (spec := PathFinder.find_spec(fullname, path)):
            spec.loader = cls(fullname, spec.origin)
            return spec
        return None

    def get_code(self, fullname):
        module = trim(ast.parse(self.get_source(fullname)), USED[fullname].split())
        return compile(module, self.path, "exec", __future__.annotations.compiler_flag)


sys.meta_path.insert(0, TrimmingLoader)


class CopiesNothing:
    """No test asks for the logits or for other outputs to be returned."""

    def __call__(self, *args, **kwargs):
        pass


STAND_INS = {
    "_torch.pyexecutor.handle_additional_outputs": {"HandleAdditionalOutputs": CopiesNothing},
    "_torch.pyexecutor.handle_logits": {"HandleLogits": CopiesNothing},
    "_torch.pyexecutor.llm_request": {},
    "_torch.pyexecutor.model_loader": {},
    "_torch.pyexecutor.py_executor_creator": {},
    "_torch.pyexecutor.sampler": {"TorchSampler": type("TorchSampler", (), {})},
    "_torch.pyexecutor.sampler.sampler_common": {
        "_request_get_sampling_params": lambda request: None,
        "top_p_decay_active": lambda params: False,
    },
    "_torch.pyexecutor.scheduler": {},
    "_utils": results.STAND_INS["_utils"] | {"nvtx_range": results.Untraced},
}
