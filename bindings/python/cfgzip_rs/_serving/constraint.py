"""A request's constraint, and how it is read so that it means what it does to XGrammar."""

import json
import math
import re
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from cfgzip_rs._compile import Format, GrammarOptions

# "grammar" is GBNF or Lark: both engines take either in one field.
Kind: TypeAlias = Literal["json-schema", "regex", "grammar", "choice", "structural-tag"]

_GBNF_RULE = re.compile(r"^[ \t]*[\w.-]+\s*::=", re.MULTILINE)
_LITERAL = re.compile(r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"')
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})|\\(.)")


def syntax_of(grammar: str) -> Literal["gbnf", "lark"]:
    return "gbnf" if _GBNF_RULE.search(grammar) else "lark"


class Reading(NamedTuple):
    """The arguments of `compile`."""

    grammar: str | list[str]
    format: Format | None
    options: GrammarOptions


@dataclass(frozen=True)
class JsonFlags:
    """The engines' own flags. As with their backends, they apply to JSON Schemas alone."""

    compact: bool = False
    closed: bool = False
    longest_gap: int | None = None
    gap_pattern: str | None = None


@dataclass(frozen=True)
class Constraint:
    kind: Kind
    text: str
    flags: JsonFlags = JsonFlags()
    # Whether the engine's own backend would match a special token by its spelling here.
    may_spell_special: bool = False
    # The engine's own bound on a compile of this kind.
    timeout: float = math.inf

    def reading(self, given: GrammarOptions, special: re.Pattern[str]) -> Reading:
        """For a server with these options, whose special tokens have these spellings."""
        if self.kind == "choice":
            choices = json.loads(self.text)
            if not isinstance(choices, list) or not all(isinstance(each, str) for each in choices):
                raise TypeError("choices are a list of strings")
            return Reading(choices, None, given)
        if self.kind == "structural-tag":
            return Reading(self.text, self.kind, given)
        if self.kind == "json-schema":
            return self._schema_reading(given.copy())
        # Only a structural tag lets a special token stand for its spelling.
        if self.may_spell_special and special.search(self._literal_text()):
            return self._tag_reading(given)
        format = "regex" if self.kind == "regex" else syntax_of(self.text)
        return Reading(self.text, format, {"dialect": "xgrammar", **given})

    def node(self) -> dict[str, Any]:
        """A schema, a regex or a grammar as a node of a structural tag."""
        if self.kind == "regex":
            return {"type": "regex", "pattern": self.text}
        if self.kind == "grammar":
            syntax = "ebnf" if syntax_of(self.text) == "gbnf" else "lark"
            return {"type": "grammar", "grammar": self.text, "syntax": syntax}
        longest = 0 if self.flags.compact else self.flags.longest_gap
        return {"type": "json_schema", "json_schema": self._schema(), "max_whitespace_cnt": longest}

    def _schema_reading(self, options: GrammarOptions) -> Reading:
        if self.flags.closed:
            options["extra_keys"] = "forbid"
        if self.flags.compact:
            options["whitespace"] = "compact"
        elif self.flags.longest_gap is not None:
            return self._tag_reading(options)
        elif self.flags.gap_pattern is not None:
            return Reading(json.dumps(self._schema()), "json-schema", options)
        return Reading(self.text, "json-schema", options)

    def _tag_reading(self, options: GrammarOptions) -> Reading:
        tag = {"type": "structural_tag", "format": self.node()}
        return Reading(json.dumps(tag), "structural-tag", options)

    def _literal_text(self) -> str:
        """Roughly what a regex, or the quoted strings of a grammar, spell out."""
        written = self.text if self.kind == "regex" else "".join(_LITERAL.findall(self.text))
        return _ESCAPE.sub(lambda found: found[2] or chr(int(found[1], 16)), written)

    def _schema(self) -> Any:
        schema = json.loads(self.text)
        if self.flags.gap_pattern is None or self.flags.compact or schema is False:
            return schema
        gaps = {"x-guidance": {"whitespace_pattern": self.flags.gap_pattern}}
        return gaps if schema is True else {**schema, **gaps}
