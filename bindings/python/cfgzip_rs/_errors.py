"""The package's exceptions and warnings. A wrong argument is a plain TypeError or ValueError."""

from dataclasses import dataclass, field


class Error(Exception):
    """The base of this package's exceptions."""

    __module__ = "cfgzip_rs"


class GrammarError(Error, ValueError):
    """The grammar is wrong, cannot be enforced exactly, or is past a limit.

    `kind` is "syntax", "undefined-rule", "duplicate-rule", "empty-language", "unsupported",
    "unknown-token", "limit" or "options"; more may be added. `line` and `column` count from 1.
    """

    __module__ = "cfgzip_rs"

    def __init__(
        self, message: str, kind: str = "other", line: int | None = None, column: int | None = None
    ) -> None:
        super().__init__(message)
        self.kind, self.line, self.column = kind, line, column


@dataclass(frozen=True)
class GrammarWarning:
    """Something that compiles, but is probably not what its author meant. It is never raised.

    `name` is stable, such as "unknown-format". `line` and `column` count from 1, and are None if
    the warning has no place or its artifact was loaded. `str` adds the place and a likely fix.
    """

    __module__ = "cfgzip_rs"

    name: str
    message: str
    line: int | None
    column: int | None
    _text: str = field(repr=False, compare=False)

    def __str__(self) -> str:
        return self._text


class CancelledError(Error):
    """The compile was cancelled, or ran past its timeout."""

    __module__ = "cfgzip_rs"


class VocabularyError(Error, ValueError):
    """The tokenizer is missing, damaged, or of a kind whose tokens have no fixed bytes."""

    __module__ = "cfgzip_rs"


class ArtifactError(Error, ValueError):
    """The artifact is damaged, too new, too large, or made for another vocabulary."""

    __module__ = "cfgzip_rs"


class MatchError(Error):
    """A matcher is at a dead end or past a limit, or was rolled back too far. It is unchanged."""

    __module__ = "cfgzip_rs"
