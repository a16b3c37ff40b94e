"""Every class of tokenizer that vLLM and SGLang have gives the bytes that it encodes.

The files are Mistral's, or made here: those of the classes' own models cannot be downloaded.
"""

import base64
import io
import json
import shutil
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import mistral_common
import pytest
import sentencepiece
import sglang.srt.hf_transformers.tokenizer as sglangs
import sglang.srt.tokenizer.ergo_tokenizer
import tiktoken
import transformers
import vllm.tokenizers
import xgrammar
from common import MODEL
from sglang.srt.tokenizer.tiktoken_tokenizer import TiktokenTokenizer
from vllm.tokenizers.ergo import ErgoTokenizer
from vllm.tokenizers.kimi_audio import KimiAudioTokenizer

from cfgzip_rs import Vocabulary, compile

TEXT = 'naïve {"猫": "🦉"}\n\t  end'
MISTRAL = Path(mistral_common.__file__).parent / "data"
PIECES = [*(bytes([byte]) for byte in range(256)), b"en", b"end", "猫".encode()[:2]]


def check(tokenizer: Any, marker: str, size: int | None = None, prefix: str = "") -> Vocabulary:
    """`marker` is a special token, and `prefix` is what the tokenizer puts before a text."""
    vocabulary = Vocabulary.from_tokenizer(tokenizer, size)
    ids = tokenizer.encode(TEXT, add_special_tokens=False)
    assert b"".join(map(vocabulary.spelling, ids)) == (prefix + TEXT).encode()
    assert tokenizer.eos_token_id in vocabulary.stop_ids
    assert size in (None, vocabulary.size)
    (special,) = [t for t in vocabulary._special_ids() if vocabulary.spelling(t) == marker.encode()]
    as_text = Vocabulary.from_tokenizer(tokenizer, size, special_as_text=True)
    verdicts = [compile([marker], each).matcher().accept(special) for each in (vocabulary, as_text)]
    assert verdicts == [False, True]
    return vocabulary


@pytest.fixture(scope="module")
def ergo(tmp_path_factory: pytest.TempPathFactory) -> Path:
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["the end of the text", "naïve ends"]),
        model_writer=model,
        vocab_size=290,
        hard_vocab_limit=False,
        byte_fallback=True,
        pad_id=3,
        control_symbols=[f"<ctrl{number}>" for number in (0, 1, 2, 3, 4, 100)],
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        minloglevel=2,
    )
    path = tmp_path_factory.mktemp("ergo") / "tokenizer.model"
    path.write_bytes(model.getvalue())
    return path


@pytest.mark.parametrize("mode", ["hf", "deepseek_v32", "deepseek_v4", "deepseek_v41"])
def test_vllms_wrappers_of_a_fast_tokenizer(mode: str, vocabulary: Vocabulary) -> None:
    found = check(vllm.tokenizers.get_tokenizer(MODEL, tokenizer_mode=mode), "<|im_start|>")
    assert found.fingerprint == vocabulary.fingerprint


@pytest.mark.parametrize(
    ("source", "name", "prefix"),
    [
        ("tekken_240911.json", "tekken.json", ""),
        ("mistral_instruct_tokenizer_241114.model.v7", "tokenizer.model.v7", " "),
    ],
)
def test_mistral(tmp_path: Path, source: str, name: str, prefix: str) -> None:
    shutil.copy(MISTRAL / source, tmp_path / name)
    wrapped = vllm.tokenizers.get_tokenizer(str(tmp_path), tokenizer_mode="mistral")
    check(wrapped, "[TOOL_CALLS]", prefix=prefix)
    if name == "tekken.json":
        (tmp_path / "config.json").write_text('{"model_type": "mistral"}')
        patched = sglangs.get_tokenizer(str(tmp_path))
        assert hasattr(patched, "init_xgrammar")
        check(patched, "[TOOL_CALLS]")


def test_ergo(ergo: Path) -> None:
    sglang_class = sglang.srt.tokenizer.ergo_tokenizer.ErgoTokenizer
    for tokenizer in ErgoTokenizer(str(ergo)), sglang_class(str(ergo)):
        found = check(tokenizer, "<ctrl3>", 320, prefix=" ")
        assert found.fingerprint == Vocabulary.load(ergo).fingerprint


def test_sglangs_tiktoken(tmp_path: Path) -> None:
    def listed(pieces: list[bytes], first: int) -> list[Any]:
        return [{"bytes": list(piece), "token": at} for at, piece in enumerate(pieces, first)]

    special = listed([b"<|pad|>", b"<|separator|>", b"<|eos|>"], 0)
    file = {"regular_tokens": listed(PIECES, 5), "special_tokens": special, "word_split": "V1"}
    (tmp_path / "tokens.json").write_text(json.dumps(file))
    found = check(TiktokenTokenizer(str(tmp_path / "tokens.json")), "<|separator|>", 300)
    assert (found.spelling(3), found.spelling(5)) == (None, b"\0")


def test_kimi_audio(tmp_path: Path) -> None:
    lines = [b"%s %d\n" % (base64.b64encode(piece), rank) for rank, piece in enumerate(PIECES)]
    (tmp_path / "tiktoken.model").write_bytes(b"".join(lines))
    check(KimiAudioTokenizer.from_pretrained(tmp_path), "<|im_msg_end|>", 152_000)


def test_a_slow_sentencepiece_tokenizer_with_added_tokens(ergo: Path) -> None:
    tokenizer = transformers.SentencePieceBackend(vocab_file=str(ergo), eos_token="</s>")
    tokenizer.add_special_tokens({"extra_special_tokens": ["<call>"]})
    tokenizer.add_tokens(["<plain>"])
    found = check(tokenizer, "<call>", prefix=" ")
    assert compile(["<plain>"], found).matcher().accept(tokenizer.convert_tokens_to_ids("<plain>"))


def test_stand_ins_for_tokenizers_that_come_with_a_model() -> None:
    encoding = tiktoken.Encoding(
        "kimi",
        pat_str=r"\S+|\s+",
        mergeable_ranks={piece: rank for rank, piece in enumerate(PIECES)},
        special_tokens={"[EOS]": len(PIECES), "<|call|>": len(PIECES) + 1},
    )
    common = {"eos_token_id": len(PIECES), "encode": lambda text, **_: encoding.encode(text)}
    # Kimi's would save its ranks alone.
    kimi = check(SimpleNamespace(model=encoding, save_pretrained=None, **common), "<|call|>")
    description = xgrammar.TokenizerInfo([*PIECES, "[EOS]", "<|call|>"], stop_token_ids=len(PIECES))
    plamo = SimpleNamespace(
        init_xgrammar=lambda: (description, None),
        all_special_ids=[len(PIECES), len(PIECES) + 1],
        **common,
    )
    assert check(plamo, "<|call|>").fingerprint == kimi.fingerprint
