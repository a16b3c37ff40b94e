"""The plugin that gives SGLang `--grammar-backend cfgzip`."""

from typing import Any

__all__ = ["register"]


def register() -> None:
    """SGLang calls this in each of its processes."""
    from sglang.srt.constrained.base_grammar_backend import register_grammar_backend
    from sglang.srt.server_args import add_grammar_backend_choices

    register_grammar_backend("cfgzip", _create)
    add_grammar_backend_choices(["cfgzip"])


def _create(server_args: Any, tokenizer: Any, size: int, stop_ids: set[int] | None) -> Any:
    from cfgzip_rs.sglang._backend import create

    return create(tokenizer, size, stop_ids or set())
