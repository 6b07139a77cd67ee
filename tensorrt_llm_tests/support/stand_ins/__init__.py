"""Makes a TensorRT-LLM source tree importable on a CPU, with nothing built.

No package `__init__` runs, since those load the native libraries. The modules in `STAND_INS`, and
all below them, are native or have no part in making text; they are replaced whether or not the
tree has them. Every other module is the tree's own.
"""

import importlib
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import SimpleNamespace

from . import executor, results, serving

PACKAGE = "tensorrt_llm"
# The names that the code under test uses. Any other name can be imported, but not called.
STAND_INS = results.STAND_INS | serving.STAND_INS | executor.STAND_INS

# Where a package's `__init__` gets the names that it exports.
EXPORTS = {
    "executor": {
        "DetokenizedGenerationResultBase": "executor.result",
        "GenerationResult": "executor.result",
        "GenerationResultBase": "executor.result",
    },
    "llmapi": {
        "ConversationParams": "conversation_params",
        "DisaggregatedParams": "disaggregated_params",
        "DisaggScheduleStyle": "disaggregated_params",
        "GuidedDecodingParams": "sampling_params",
        "SamplingParams": "sampling_params",
    },
    "tokenizer": {"TransformersTokenizer": "tokenizer.tokenizer"},
}


def stands_in(name):
    return any(name == root or name.startswith(f"{root}.") for root in STAND_INS)


def add_placeholders(module):
    def refuse(cls, *args, **kwargs):
        raise NotImplementedError(f"{module.__name__}.{cls.__name__} has no stand-in")

    def placeholder(name):
        if name.startswith("__") or f"{module.__name__}.{name}".partition(".")[2] in STAND_INS:
            raise AttributeError(name)
        setattr(module, name, type(name, (), {"__new__": refuse}))
        return getattr(module, name)

    module.__getattr__ = placeholder


def add_exports(module, sources):
    def export(name):
        if name not in sources:
            raise AttributeError(name)
        return getattr(importlib.import_module(f"{PACKAGE}.{sources[name]}"), name)

    module.__getattr__ = export


class TreeImporter(MetaPathFinder, Loader):
    def __init__(self, tree):
        self.root = Path(tree, PACKAGE).resolve()

    def find_spec(self, fullname, path=None, target=None):
        package, _, name = fullname.partition(".")
        if package != PACKAGE:
            return None
        folder = self.root.joinpath(*name.split("."))
        if not (stands_in(name) or folder.is_dir()):
            return None
        spec = ModuleSpec(fullname, self, is_package=True)
        if not stands_in(name):
            spec.submodule_search_locations.append(str(folder))
        return spec

    def exec_module(self, module):
        name = module.__name__.partition(".")[2]
        if stands_in(name):
            vars(module).update(STAND_INS.get(name, {}))
            add_placeholders(module)
        else:
            add_exports(module, EXPORTS.get(name, {}))


def install(tree):
    if not Path(tree, PACKAGE).is_dir():
        raise FileNotFoundError(f"{tree} holds no {PACKAGE} folder")
    sys.meta_path.insert(0, TreeImporter(tree))
    sys.modules["openengine.v1"] = SimpleNamespace(**results.protocols)
