"""Which tool a place in a constraint belongs to.

An engine builds one long text from a request's tools. The client never sees it, so a line and
a column tell them nothing.
"""

import json
import re
from typing import Any

from cfgzip_rs._serving.constraint import Reading

_STRING_OR_BRACE = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|[{}]')
# A tool's name is in the few objects nearest the top, and each one read can be most of the text.
_MAX_DEPTH = 16
_MAX_QUOTED = 300


def tool_at(reading: Reading, line: int, column: int) -> str | None:
    """A phrase for an error message, if the place is inside a tool call."""
    match reading:
        case str(text), "lark", _:
            return _in_lark("".join(text.split("\n")[line - 1 : line])[: column - 1])
        case str(text), "json-schema" | "structural-tag", _:
            line_start = sum(len(before) + 1 for before in text.split("\n", line)[: line - 1])
            return _in_json(text, line_start + column - 1)
    return None


def _in_lark(before: str) -> str | None:
    """Mistral's grammars have a tool's name as the last string before its schema."""
    head, _, _ = before.rpartition("%json")
    parts = head.rsplit('"', 2)
    return f"in the JSON after {parts[1][:_MAX_QUOTED]!r}" if len(parts) == 3 else None


def _in_json(text: str, offset: int) -> str | None:
    openings: list[str] = []
    for start in _open_objects(text, offset)[:_MAX_DEPTH]:
        try:
            node, _ = json.JSONDecoder().raw_decode(text, start)
        except (ValueError, RecursionError):
            return None
        if not any(openings) and (name := _called(node)):
            return f"in the tool {name[:_MAX_QUOTED]!r}"
        openings.append(_fixed_text(node))
        if node.get("type") == "json_schema":
            break
    if not any(openings):
        return None
    return f"in the call written {'…'.join(filter(None, openings))[:_MAX_QUOTED]!r}"


def _open_objects(text: str, offset: int) -> list[int]:
    """Where the objects around `offset` start, outermost first."""
    starts = []
    for found in _STRING_OR_BRACE.finditer(text):
        if found.start() > offset:
            break
        if found[0] == "{":
            starts.append(found.start())
        elif found[0] == "}" and starts:
            starts.pop()
    return starts


def _called(schema: dict[str, Any]) -> str | None:
    """The name in the schema that both engines write for a call in plain JSON."""
    match schema:
        case {"properties": {"name": {"enum": [str(name)]}, "parameters": _}}:
            return name
    return None


def _fixed_text(node: Any) -> str:
    """What a node of a structural tag writes itself, before or among its parts."""
    match node:
        case {"begin": str(text)} | {"value": str(text)} | {"type": "regex", "pattern": str(text)}:
            return text
        case {"type": "sequence", "elements": list(elements)}:
            leaves = [each for each in elements if isinstance(each, dict) and "begin" not in each]
            return "".join(_fixed_text(each) for each in leaves if "elements" not in each)
    return ""
