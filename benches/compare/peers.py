"""A worker for one peer: `python -m compare.peers PEER TOKENIZER`. See `workers.py`."""

import json
import re
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from . import llama3

BITMASK = np.zeros(llama3.LOGITS // 32, dtype=np.int32)


@dataclass
class Sequence:
    """A peer's own methods, bound so that a step runs as little Python as possible."""

    fill: Callable[..., Any]
    fill_arguments: tuple[Any, ...]
    accept: Callable[[int], bool]
    is_complete: Callable[[], bool]


class Peer(Protocol):
    def convert(self, gbnf: str) -> str:
        """The grammar in the peer's notation. This is not timed."""

    def compile(self, text: str, is_schema: bool) -> None: ...

    def start(self) -> Sequence: ...

    def size(self) -> int | None:
        """The bytes of the compiled grammar, if the peer can save it."""


def to_lark(gbnf: str) -> str:
    from llguidance.gbnf_to_lark import gbnf_to_lark

    # The converter refuses some escapes and garbles others, so they pass it as private characters.
    hidden: dict[int, str] = {}

    def hide(escape: re.Match[str]) -> str:
        if not (escape[1] or escape[2]):
            return escape[0]
        code = int(escape[1][1:], 16) if escape[1] else ord(escape[2])
        stand_in = 0xF0000 + len(hidden)
        hidden[stand_in] = f"\\u{code:04x}" if code <= 0xFFFF else chr(code)
        return chr(stand_in)

    escapes = r"\\(?:(x[0-9A-Fa-f]{2}|u[0-9A-Fa-f]{4}|U[0-9A-Fa-f]{8})|([.-])|.)"
    lark = str(gbnf_to_lark(re.sub(escapes, hide, gbnf))).translate(hidden)

    def standard(part: re.Match[str]) -> str:
        if part[1]:
            return f"~{part[1]}..{part[2] or part[1]}"
        return "*" if part[3] else part[0]

    # Outside comments, strings and regexes, plain Lark has neither `{m,n}` nor `+?`.
    kept = r'//.*|"(?:\\.|[^"\\])*"|/(?:\\.|\[(?:\\.|[^]\\])*\]|[^/\\[])+/'
    changed = r"\{(\d+)(?:,(\d+))?\}|([+*]\?|\?[+*])"
    return re.sub(f"{kept}|{changed}", standard, lark.replace("%llguidance {}", "", 1))


class XGrammar:
    def __init__(self, tokenizer: Path) -> None:
        import xgrammar

        self.library = xgrammar
        info = xgrammar.TokenizerInfo(
            llama3.tokens(tokenizer) + [b""] * 256,
            vocab_size=llama3.LOGITS,
            stop_token_ids=[llama3.STOP_ID],
        )
        self.compiler = xgrammar.GrammarCompiler(info, max_threads=1)

    def convert(self, gbnf: str) -> str:
        # It reads GBNF itself, but wants an empty first alternative written out.
        text = re.sub(r"(?m)^([\w-]+\s*::=\s*)\|", r'\1"" |', gbnf)
        self.library.Grammar.from_ebnf(text)
        return text

    def compile(self, text: str, is_schema: bool) -> None:
        if is_schema:
            self.compiled = self.compiler.compile_json_schema(text, strict_mode=False)
        else:
            self.compiled = self.compiler.compile_grammar(text)

    def start(self) -> Sequence:
        import torch

        matcher = self.library.GrammarMatcher(self.compiled)
        rows = (torch.from_numpy(BITMASK).unsqueeze(0),)
        return Sequence(
            matcher.fill_next_token_bitmask, rows, matcher.accept_token, matcher.is_completed
        )

    def size(self) -> int | None:
        return len(self.compiled.serialize_json())


class LLGuidance:
    def __init__(self, tokenizer: Path) -> None:
        from llguidance import LLMatcher

        self.matcher_type = LLMatcher
        self.tokenizer = llama3.encoder(tokenizer)

    def convert(self, gbnf: str) -> str:
        text = to_lark(gbnf)
        # Only a syntax error starts with a line and a column.
        if re.match(r"\d+\(\d+\):", error := self.matcher_type.validate_grammar(text)):
            raise ValueError(error)
        return text

    def compile(self, text: str, is_schema: bool) -> None:
        grammar = self.matcher_type.grammar_from_json_schema(text) if is_schema else text
        self.matcher = self.matcher_type(self.tokenizer, grammar, log_level=0)
        if self.matcher.is_error():
            raise ValueError(self.matcher.get_error())

    def start(self) -> Sequence:
        matcher = self.matcher.deep_copy()
        target = (BITMASK.ctypes.data, BITMASK.nbytes)
        return Sequence(
            matcher.unsafe_compute_mask_ptr, target, matcher.consume_token, matcher.is_accepting
        )

    def size(self) -> int | None:
        return None


class GlrMask:
    def __init__(self, tokenizer: Path) -> None:
        import glrmask

        self.library = glrmask
        self.vocabulary = glrmask.Vocab.from_id_to_bytes(dict(enumerate(llama3.tokens(tokenizer))))

    def convert(self, gbnf: str) -> str:
        text = to_lark(gbnf)
        self.library.Grammar.from_lark(text)
        return text

    def compile(self, text: str, is_schema: bool) -> None:
        read = (
            self.library.Grammar.from_json_schema if is_schema else self.library.Grammar.from_lark
        )
        strategy = self.library.MaskStrategy.FAST_MASKS
        self.constraint = read(text).compile(self.vocabulary, mask_strategy=strategy)

    def start(self) -> Sequence:
        state = self.constraint.start()
        return Sequence(state.fill_mask, (BITMASK,), state.commit_token, state.is_accepting)

    def size(self) -> int | None:
        return len(self.constraint.save())


PEERS: dict[str, Callable[[Path], Peer]] = {
    "xgrammar": XGrammar,
    "llguidance": LLGuidance,
    "glrmask": GlrMask,
}


def compile_grammar(peer: Peer, text: str, is_schema: bool) -> dict[str, Any]:
    try:
        text = text if is_schema else peer.convert(text)
    except Exception as error:
        return {"error": str(error), "conversion": True}
    start = time.perf_counter()
    peer.compile(text, is_schema)
    peer.start()
    return {"ms": (time.perf_counter() - start) * 1e3}


def replay(sequence: Sequence, ids: list[int], seconds: float) -> dict[str, Any]:
    fill, arguments, accept = sequence.fill, sequence.fill_arguments, sequence.accept
    clock = time.perf_counter_ns
    deadline = clock() + seconds * 1e9
    steps: list[float] = []
    for token in ids:
        start = clock()
        if start > deadline:
            return {"verdict": "unfinished", "steps_us": steps}
        fill(*arguments)
        accepted = accept(token)
        end = clock()
        if not (accepted and BITMASK[token // 32] >> token % 32 & 1):
            return {"verdict": "rejected", "steps_us": steps}
        steps.append((end - start) / 1e3)
    return {"verdict": "accepted" if sequence.is_complete() else "incomplete", "steps_us": steps}


def answer(peer: Peer, request: dict[str, Any]) -> dict[str, Any]:
    if request["do"] == "compile":
        return compile_grammar(peer, request["text"], request["format"] == "json-schema")
    if request["do"] == "replay":
        return replay(peer.start(), request["ids"], request["seconds"])
    return {"bytes": peer.size()}


def main(name: str, tokenizer: str) -> None:
    peer = PEERS[name](Path(tokenizer))
    print(json.dumps({"version": version(name)}), flush=True)
    for line in sys.stdin:
        try:
            reply = answer(peer, json.loads(line))
        except Exception as error:
            reply = {"error": str(error)}
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
