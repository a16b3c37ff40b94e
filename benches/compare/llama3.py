"""The benchmark's vocabulary, in the forms that the engines take."""

import base64
import json
import subprocess
import sys
import zipfile
from pathlib import Path
from typing import Any

LOGITS = 128256
STOP_ID = 128001
SPECIAL_TOKENS = {"<|begin_of_text|>": 128000, "<|end_of_text|>": STOP_ID}
PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
MODEL_ID = "local/llama3"


def fetch(folder: Path) -> Path:
    """The tiktoken file, from Meta's package."""
    path = folder / "llama3.tiktoken"
    if not path.exists():
        download = ["pip", "download", "--quiet", "--no-deps", "--dest", str(folder)]
        subprocess.run([sys.executable, "-m", *download, "llama-models==0.3.0"], check=True)
        with zipfile.ZipFile(next(folder.glob("llama_models-0.3.0-*.whl"))) as wheel:
            path.write_bytes(wheel.read("llama_models/llama3/tokenizer.model"))
    return path


def tokens(path: Path) -> list[bytes]:
    """The bytes of the text tokens, by id."""
    return [base64.b64decode(line.split()[0]) for line in path.read_bytes().splitlines()]


def encoder(path: Path) -> Any:
    """llguidance's tokenizer, which also encodes the documents for every engine."""
    from llguidance import LLTokenizer

    return LLTokenizer.from_tiktoken(
        encoder={token: rank for rank, token in enumerate(tokens(path))},
        special_tokens=SPECIAL_TOKENS,
        pattern=PATTERN,
        eos_token=STOP_ID,
        n_vocab=LOGITS,
    )


def write_hub_cache(path: Path, cache: Path) -> None:
    """Writes MODEL_ID as a Hugging Face cache holds it, the only form the paper's tool reads."""
    printable = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
    others = [byte for byte in range(256) if byte not in printable]
    letters = {byte: 256 + index for index, byte in enumerate(others)}
    vocab = {
        token.decode("latin-1").translate(letters): rank for rank, token in enumerate(tokens(path))
    }
    added = [
        {"id": rank, "content": name, "special": True} for name, rank in SPECIAL_TOKENS.items()
    ]
    files = {
        "tokenizer.json": {
            "added_tokens": added,
            "decoder": {"type": "ByteLevel"},
            "model": {"type": "BPE", "vocab": vocab, "merges": []},
        },
        "tokenizer_config.json": {"eos_token": "<|end_of_text|>"},
        "config.json": {"eos_token_id": STOP_ID, "vocab_size": LOGITS},
    }
    repository, commit = cache / f"models--{MODEL_ID.replace('/', '--')}", "0" * 40
    (repository / "snapshots" / commit).mkdir(parents=True)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    for name, content in files.items():
        (repository / "snapshots" / commit / name).write_text(json.dumps(content))
