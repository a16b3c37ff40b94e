"""The package's exceptions. A wrong argument is a plain TypeError or ValueError."""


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
