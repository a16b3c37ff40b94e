"""Fixtures with the real model. They import their packages late, since most tests need none."""

import os
from typing import Any

import pytest
from common import MODEL

from cfgzip_rs import Vocabulary

os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", VLLM_NO_USAGE_STATS="1", DO_NOT_TRACK="1")


@pytest.fixture(scope="session")
def vocabulary() -> Vocabulary:
    return Vocabulary.load(MODEL)


@pytest.fixture(scope="session")
def tokenizer() -> Any:
    import transformers

    return transformers.AutoTokenizer.from_pretrained(MODEL, padding_side="left")
