"""Reads a transformers tokenizer by way of the files that it saves."""

import json
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from cfgzip_rs._native import Vocabulary


def load_tokenizer(
    tokenizer: Any, size: int | None, stop_ids: Iterable[int] | None, special_as_text: bool
) -> Vocabulary:
    if not hasattr(tokenizer, "save_pretrained"):
        raise TypeError(f"expected a transformers tokenizer, not {type(tokenizer).__name__}")
    name = Path(getattr(tokenizer, "name_or_path", "")).name.strip(".") or "tokenizer"
    with tempfile.TemporaryDirectory() as temporary:
        # A vocabulary is named after its folder.
        folder = Path(temporary, name)
        tokenizer.save_pretrained(str(folder))
        # Given as the model's own setting, the size may cut off tokens that have no logit.
        (folder / "config.json").write_text(json.dumps({"vocab_size": size}))
        return Vocabulary.load(folder, stop_ids=stop_ids, special_as_text=special_as_text)
