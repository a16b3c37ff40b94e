"""What the adapters for serving engines have in common: compiling a request's constraint."""

import logging
import os
import re
from collections.abc import Iterable
from typing import Any, Literal, TypeAlias

from cfgzip_rs import Artifact, Cache, Format, GrammarOptions, Vocabulary

# "grammar" is GBNF or Lark: both engines take either in one field.
Kind: TypeAlias = Literal["json-schema", "regex", "grammar", "structural-tag"]

_logger = logging.getLogger("cfgzip_rs")
_GBNF_RULE = re.compile(r"^[ \t]*[\w.-]+\s*::=", re.MULTILINE)


def model_cache(tokenizer: Any, size: int, stop_ids: Iterable[int]) -> Cache:
    """The cache for a served model. Its folder, if any, is named by CFGZIP_CACHE."""
    # As `Vocabulary.load` gives them, so that artifacts compiled ahead of time are found.
    stops = {token for token in (*stop_ids, tokenizer.eos_token_id) if token is not None}
    # Both engines wrap Mistral's tokenizers.
    tokenizer = getattr(tokenizer, "transformers_tokenizer", tokenizer)
    vocabulary = Vocabulary.from_tokenizer(tokenizer, size, stop_ids=stops)
    folder = os.environ.get("CFGZIP_CACHE") or None
    _logger.info("cfgzip serves %r, with the cache folder %s", vocabulary, folder)
    return Cache(vocabulary, folder)


def compile_request(
    cache: Cache, kind: Kind, text: str, compact: bool = False, timeout: float | None = None
) -> Artifact:
    """`compact` forbids whitespace in JSON."""
    format: Format
    options: GrammarOptions = {}
    if kind == "grammar":
        format = "gbnf" if _GBNF_RULE.search(text) else "lark"
    else:
        format, options = kind, {"whitespace": "compact"} if compact else {}
    return cache.compile(text, format, timeout=timeout, **options)
