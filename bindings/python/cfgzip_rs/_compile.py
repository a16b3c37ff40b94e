"""From a grammar in any of its Python forms to an artifact."""

import json
import os
import warnings
from collections.abc import Mapping, Sequence
from threading import Event
from typing import Any, Literal, Protocol, TypeAlias, TypedDict, Unpack

from cfgzip_rs._errors import GrammarError
from cfgzip_rs._native import Artifact, Grammar, Vocabulary, compile_grammar

Format: TypeAlias = Literal["gbnf", "json-schema", "regex", "lark", "structural-tag"]


class _Model(Protocol):
    @classmethod
    def model_json_schema(cls) -> dict[str, Any]: ...


class _TypeAdapter(Protocol):
    def json_schema(self) -> dict[str, Any]: ...


InMemory: TypeAlias = str | Mapping[str, object] | Sequence[str] | type[_Model] | _TypeAdapter


class GrammarOptions(TypedDict, total=False):
    """The keyword arguments that say how a grammar is read."""

    start: str | None
    dialect: Literal["llama-cpp", "xgrammar"]
    lexer: Literal["longest-match", "none"]
    leading_space: bool
    whitespace: Literal["flexible", "compact", "spaced", "unbounded"]
    key_order: Literal["flexible", "declared", "any"]
    extra_keys: Literal["forbid", "allow"]
    lenient: bool
    tool_format: str | None
    tool_choice: str | None
    single_call: bool
    reasoning: bool


class Limits(TypedDict, total=False):
    """How large an input may be. A limit that is left out has its default."""

    source_bytes: int
    nesting: int
    states: int
    classes: int
    tokens: int
    work: int
    step_work: int
    memory_bytes: int
    artifact_bytes: int


def compile(
    grammar: InMemory | os.PathLike[str],
    vocabulary: Vocabulary,
    format: Format | None = None,
    *,
    limits: Limits | None = None,
    timeout: float | None = None,
    cancel: Event | None = None,
    **options: Unpack[GrammarOptions],
) -> Artifact:
    """Compiles a grammar for a vocabulary, without holding the GIL.

    `grammar` is a text (GBNF unless `format` says otherwise), a dict (a JSON Schema or a
    structural tag), a pydantic model or `TypeAdapter`, a `pathlib.Path` (in the format of its
    extension), or a list of the only strings to allow.

    Raises `GrammarError` for a bad grammar, and `CancelledError` after `timeout` seconds or once
    `cancel` is set. What is probably a mistake is issued as a `GrammarWarning`.
    """
    read = read_grammar(grammar, format, options, limits)
    artifact = compile_grammar(read, vocabulary, limits, timeout, cancel)
    issue_warnings(artifact)
    return artifact


def issue_warnings(artifact: Artifact) -> None:
    """Issues them at the line that called the caller."""
    for warning in artifact.warnings:
        warnings.warn(warning, stacklevel=3)


def read_grammar(
    grammar: InMemory | os.PathLike[str],
    format: Format | None,
    options: GrammarOptions,
    limits: Limits | None,
) -> Grammar:
    text: str | list[str] | os.PathLike[str]
    if isinstance(grammar, type) and hasattr(grammar, "model_json_schema"):
        grammar = grammar.model_json_schema()
    elif callable(make_schema := getattr(grammar, "json_schema", None)):
        grammar = make_schema()
    if isinstance(grammar, str):
        text, format = _unicode(grammar), format or "gbnf"
    elif isinstance(grammar, Mapping):
        is_tag = grammar.get("type") == "structural_tag" or {"structures", "triggers"} <= {*grammar}
        text = json.dumps(dict(grammar))
        format = format or ("structural-tag" if is_tag else "json-schema")
    elif isinstance(grammar, os.PathLike):
        text = grammar
    elif isinstance(grammar, Sequence) and all(isinstance(choice, str) for choice in grammar):
        if format is not None:
            raise TypeError("a list of choices has no format")
        text, format = [*map(_unicode, grammar)], "lark"
    else:
        raise TypeError(
            "a grammar is a str, a dict, a pydantic model or TypeAdapter, a path or a list of str;"
            " for a list of tools, use tool_calls"
        )
    if options.get("tool_format"):
        format = "json-schema"
    return Grammar(text, {"format": format, **options}, limits)


def _unicode(text: str) -> str:
    """JSON can put a lone surrogate in a str, and no UTF-8 holds one."""
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise GrammarError(f"the grammar is not Unicode text: {error}", "syntax") from None
    return text
