"""The plugin that makes cfgzip vLLM's structured-output backend. `VLLM_PLUGINS=cfgzip` enables it.

vLLM has no registry of backends, so this replaces three of its methods.
"""

import atexit
import importlib
import inspect
import os
import shutil
import tempfile
from fnmatch import fnmatchcase
from typing import Any

from cfgzip_rs._serving.settings import FOLDER_VARIABLE

__all__ = ["register"]

_TESTED = "0.32 to 0.36"
# The parameters of every method that the plugin replaces or implements. "*" stands for any more.
_CONTRACT = {
    ("vllm.v1.engine.async_llm", "AsyncLLM"): {"add_request": "request_id prompt params *"},
    ("vllm.v1.structured_output", "StructuredOutputManager"): {"grammar_init": "request"},
    ("vllm.sampling_params", "SamplingParams"): {
        "_validate_structured_outputs": "model_config structured_outputs_config tokenizer"
    },
    ("vllm.v1.structured_output.backend_types", "StructuredOutputGrammar"): {
        "accept_tokens": "request_id tokens",
        "validate_tokens": "tokens",
        "rollback": "num_tokens",
        "fill_bitmask": "bitmask batch_index",
        "is_terminated": "",
        "reset": "",
    },
}


def register() -> None:
    """vLLM calls this in each of its processes, whether or not the plugin was asked for."""
    if "cfgzip" not in os.environ.get("VLLM_PLUGINS", "").split(","):
        return
    for (module, name), methods in _CONTRACT.items():
        if difference := _difference(module, name, methods):
            version = importlib.import_module("vllm").__version__
            raise RuntimeError(
                f"cfgzip does not recognise the structured-output hooks of vLLM {version}:"
                f" {difference}. It was tested with vLLM {_TESTED}. Install one of those, upgrade"
                " cfgzip-rs, or take cfgzip out of VLLM_PLUGINS."
            )
    from cfgzip_rs.vllm._backend import install

    if not os.environ.get(FOLDER_VARIABLE):
        # The processes that this one starts inherit it, and so share each compile.
        os.environ[FOLDER_VARIABLE] = folder = tempfile.mkdtemp(prefix="cfgzip-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    install()


def _difference(module: str, name: str, methods: dict[str, str]) -> str | None:
    try:
        found: Any = getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError) as error:
        return f"{module}.{name} cannot be imported ({error})"
    for method, parameters in methods.items():
        if not hasattr(found, method):
            return f"{name} has no {method}"
        _, *taken = inspect.signature(getattr(found, method)).parameters
        if not fnmatchcase(" ".join(taken), parameters):
            return f"{name}.{method} takes other parameters"
    if new := set(getattr(found, "__abstractmethods__", ())) - set(methods):
        return f"{name} also needs {', '.join(sorted(new))}"
    return None
