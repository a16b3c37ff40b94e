"""The logits processor against a replay of each row, on every pattern of calls. Needs no model."""

import math
import random

import pytest
import torch
from common import BYTES, STOP, allowed

from cfgzip_rs import compile
from cfgzip_rs.transformers import LogitsProcessor

NESTED = compile('root ::= ("(" root ")" | "[" root "]")*', BYTES)
WIDTH = 290


def permitted(processor: LogitsProcessor, *rows: bytes | list[int]) -> list[set[int]]:
    scores = torch.ones(len(rows), WIDTH)
    masked = processor(torch.tensor([list(row) for row in rows]), scores)
    assert scores.all() and scores.isfinite().all()
    return [set(row.isfinite().nonzero().flatten().tolist()) for row in masked]


def replayed(text: bytes | list[int]) -> set[int]:
    matcher = NESTED.matcher()
    for token in text:
        if matcher.is_terminated() or not matcher.accept(token):
            return {STOP}
    return allowed(matcher)


@pytest.mark.parametrize("seed", range(5))
def test_beams_that_fork_swap_finish_and_die(seed: int) -> None:
    chance = random.Random(seed)
    processor = LogitsProcessor(NESTED)
    for prompts in [b"\0\0(", b"((["], [b"[[[[", b"[[[["]:
        width = len(prompts[0])
        rows = [list(prompt) for prompt in prompts for _ in range(3)]
        for _ in range(30):
            assert permitted(processor, *rows) == [replayed(row[width:]) for row in rows]
            # Any token can follow any beam, but one beam stays alive.
            rows = [[*rows[0], ord("(")]] + [
                [*chance.choice(rows), chance.choice([*b"([])", STOP])] for _ in rows[1:]
            ]


@pytest.mark.parametrize("seed", range(5))
def test_drafts_that_are_rewound_even_if_illegal(seed: int) -> None:
    chance = random.Random(seed)
    processor, prompt = LogitsProcessor(NESTED), list(b"prompt")
    text: list[int] = []
    for _ in range(40):
        draft = chance.choices([*b"(([[])x", STOP], k=5)
        legal = 0
        for count in range(len(draft) + 1):
            (found,) = permitted(processor, prompt + text + draft[:count])
            if count == legal:
                assert found == replayed(text + draft[:count])
                legal += count < len(draft) and draft[count] in found - {STOP}
        text += [*draft[: chance.randint(0, legal)], ord("(")]


def test_a_rewind_past_the_matchers_memory() -> None:
    processor = LogitsProcessor(NESTED)
    for count in range(400):
        permitted(processor, b"p" + (b"[" + b"(" * 400)[:count])
    assert permitted(processor, b"p[()") == [replayed(b"[()")]


def test_a_new_prompt_starts_again() -> None:
    start = replayed(b"")
    processor = LogitsProcessor(NESTED)
    for row in b"ab", b"a", b"ab", [*b"ab", STOP], b"ab", b"ab((":
        assert permitted(processor, row) == [start]
    assert permitted(processor, b"ab(((") != [start]
    processor.reset()
    assert permitted(processor, b"ab((((") == [start]
    for rows in (b"a", b"b"), (b"ax", b"by"), (b"ax(", b"cy("):
        assert permitted(processor, *rows) == [start] * 2


def test_the_grammar_wins_when_nothing_would_be_left() -> None:
    scores = torch.ones(2, WIDTH)
    scores[1, ord("a")] = -math.inf
    masked = LogitsProcessor(compile('root ::= "a"', BYTES))(torch.tensor([[1], [2]]), scores)
    assert masked.isfinite().nonzero().tolist() == [[0, ord("a")], [1, ord("a")]]


def test_stop_ids_and_narrow_logits() -> None:
    assert permitted(LogitsProcessor(NESTED, [1, 2]), b"p") == [{1, 2, *b"(["}]
    assert permitted(LogitsProcessor(NESTED, 1), b"p") == [{1, *b"(["}]
    with pytest.raises(ValueError, match="no stop ids"):
        LogitsProcessor(NESTED, [])
    with pytest.raises(ValueError, match=r"200 logits.*bytes with 257"):
        LogitsProcessor(NESTED)(torch.tensor([[1]]), torch.ones(1, 200))
