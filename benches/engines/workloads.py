"""Workloads: a folder with `grammar.gbnf`, and `DOC.ids` with one Llama 3 token id a line."""

from importlib.metadata import distribution
from pathlib import Path

from cfgzip_rs import Vocabulary

TEXT_TOKENS = 128_000
STOP = 128_001


def llama3() -> Vocabulary:
    path = distribution("llama-models").locate_file("llama_models/llama3/tokenizer.model")
    return Vocabulary.load(str(path), 128_256, stop_ids=[STOP])


def documents(workload: Path) -> list[Path]:
    found = sorted(workload.glob("*.ids"))
    if not found:
        raise SystemExit(f"{workload} holds no .ids file")
    return found


def read_ids(document: Path) -> list[int]:
    return [int(line) for line in document.read_text().split()]
