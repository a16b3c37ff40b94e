"""Reads the tokenizer objects of transformers, vLLM and SGLang.

Most can save files that `Vocabulary.load` reads. The rest wrap a library, which is asked directly:
their files, if they have any, leave out the tokens that were added.
"""

import json
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from cfgzip_rs._native import Vocabulary

# Each id's bytes, and whether it is special.
_Tokens = dict[int, tuple[bytes, bool]]


def load_tokenizer(
    tokenizer: Any, size: int | None, stop_ids: Iterable[int] | None, special_as_text: bool
) -> Vocabulary:
    # vLLM wraps Mistral's tokenizers.
    tokenizer = getattr(tokenizer, "transformers_tokenizer", tokenizer)
    name = Path(str(getattr(tokenizer, "name_or_path", ""))).name.strip(".") or "tokenizer"
    if (tokens := _wrapped_tokens(tokenizer)) is not None:
        for token, added in getattr(tokenizer, "added_tokens_decoder", {}).items():
            tokens[token] = added.content.encode(), added.special
        if stop_ids is None:
            stop_ids = [] if tokenizer.eos_token_id is None else [tokenizer.eos_token_id]
        ids = range(max(tokens) + 1 if size is None else size)
        spellings = [tokens[token][0] if token in tokens else None for token in ids]
        special = [token for token in ids if token in tokens and tokens[token][1]]
        special_ids = [] if special_as_text else special
        return Vocabulary.from_tokens(spellings, stop_ids, special_ids=special_ids, name=name)
    if not hasattr(tokenizer, "save_pretrained"):
        raise TypeError(f"expected a transformers tokenizer, not {type(tokenizer).__name__}")
    with tempfile.TemporaryDirectory() as temporary:
        # A vocabulary is named after its folder.
        folder = Path(temporary, name)
        tokenizer.save_pretrained(str(folder))
        # Given as the model's own setting, the size may cut off tokens that have no logit.
        (folder / "config.json").write_text(json.dumps({"vocab_size": size}))
        return Vocabulary.load(folder, stop_ids=stop_ids, special_as_text=special_as_text)


def _wrapped_tokens(tokenizer: Any) -> _Tokens | None:
    """None for a tokenizer whose files say everything."""
    members = getattr(tokenizer, "__dict__", {}).values()
    libraries = {type(member).__module__.partition(".")[0]: member for member in members}
    if "tokenizers" in libraries and hasattr(tokenizer, "backend_tokenizer"):
        return None
    if "mistral_common" in libraries:
        return None
    if "tiktoken" in libraries:
        return _tiktoken(libraries["tiktoken"])
    if "sentencepiece" in libraries:
        return _sentencepiece(libraries["sentencepiece"])
    if hasattr(tokenizer, "init_xgrammar"):
        return _described_to_xgrammar(tokenizer)
    return None


def _tiktoken(encoding: Any) -> _Tokens:
    text = {token: (piece, False) for piece, token in encoding._mergeable_ranks.items()}
    return text | {token: (name.encode(), True) for name, token in encoding._special_tokens.items()}


def _sentencepiece(model: Any) -> _Tokens:
    tokens = {}
    for token in range(model.get_piece_size()):
        piece = model.id_to_piece(token)
        if model.is_control(token) or model.is_unknown(token):
            tokens[token] = piece.encode(), True
        elif model.is_byte(token):
            tokens[token] = bytes.fromhex(piece[3:5]), False
        elif not model.is_unused(token):
            tokens[token] = piece.replace("▁", " ").encode(), False
    return tokens


def _described_to_xgrammar(tokenizer: Any) -> _Tokens:
    """A model's own tokenizer code, such as PLaMo's, which both engines read in this way."""
    description, _ = tokenizer.init_xgrammar()
    special = set(tokenizer.all_special_ids)
    pieces = enumerate(description.decoded_vocab)
    return {token: (piece, token in special) for token, piece in pieces if piece}
