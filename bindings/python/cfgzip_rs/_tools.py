"""From a list of tools to the structural tag of a model's calls to them."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from cfgzip_rs._native import Grammar


def tool_calls(
    tools: Sequence[object] | Mapping[str, object],
    format: str,
    *,
    choice: str = "auto",
    parallel: bool = True,
    reasoning: bool = False,
) -> dict[str, Any]:
    """A structural tag for `compile`, which allows the calls that `format`'s models write.

    `tools` are as OpenAI, Anthropic or MCP give them: dicts, or those libraries' own objects.
    `format` is a family such as "hermes" or "qwen3-coder". `choice` is "auto", "required" or a
    tool's name. Without `parallel`, the text ends after the first call. With `reasoning`, the
    model reasons before a call that is required; under "auto" it always may.

    Raises `GrammarError` for a bad list, an unknown format or an unknown choice.
    """
    if isinstance(tools, str):
        raise TypeError("the tools are a list, not its JSON")
    options = {
        "tool_format": format,
        "tool_choice": choice,
        "single_call": not parallel,
        "reasoning": reasoning,
    }
    text = json.dumps(tools, default=_as_plain_data)
    tag: dict[str, Any] = json.loads(Grammar(text, options, None).tool_calls())
    return tag


def _as_plain_data(value: Any) -> Any:
    if isinstance(value, type) and hasattr(value, "model_json_schema"):
        return value.model_json_schema()
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", by_alias=True, exclude_none=True)
    raise TypeError(f"a {type(value).__name__} cannot be part of a tool")
