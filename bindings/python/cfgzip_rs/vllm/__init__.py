"""The plugin that makes cfgzip vLLM's structured-output backend. `VLLM_PLUGINS=cfgzip` enables it.

vLLM has no registry of backends, so this replaces two of its private methods.
"""

import importlib
import inspect
import os
from typing import Any

__all__ = ["register"]

_TESTED = "0.35.0"
_TYPES = "vllm.v1.structured_output.backend_types"
# The parameters of every method that the plugin replaces or implements.
_CONTRACT = {
    ("vllm.v1.structured_output", "StructuredOutputManager"): {"_get_backend": "backend_name"},
    ("vllm.sampling_params", "SamplingParams"): {
        "_validate_structured_outputs": "model_config structured_outputs_config tokenizer"
    },
    (_TYPES, "StructuredOutputBackend"): {
        "compile_grammar": "request_type grammar_spec stop_token_ids",
        "destroy": "",
    },
    (_TYPES, "StructuredOutputGrammar"): {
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
                f" {difference}. It was tested with vLLM {_TESTED}. Install that, upgrade"
                " cfgzip-rs, or take cfgzip out of VLLM_PLUGINS."
            )
    from cfgzip_rs.vllm._backend import install

    install()


def _difference(module: str, name: str, methods: dict[str, str]) -> str | None:
    try:
        found: Any = getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError) as error:
        return f"{module}.{name} cannot be imported ({error})"
    for method, parameters in methods.items():
        if not hasattr(found, method):
            return f"{name} has no {method}"
        signature = inspect.signature(getattr(found, method))
        if list(signature.parameters)[1:] != parameters.split():
            return f"{name}.{method} takes other parameters"
    if new := set(getattr(found, "__abstractmethods__", ())) - set(methods):
        return f"{name} also needs {', '.join(sorted(new))}"
    return None
