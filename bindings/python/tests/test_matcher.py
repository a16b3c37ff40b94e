"""Matchers, alone, in batches and on threads. Needs nothing but pytest."""

import array
import copy
import ctypes
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pytest
from common import BYTES, LIST, LITTLE_WORK, PALINDROMES, PERSON, STOP, after, allowed, members

from cfgzip_rs import Artifact, MatchError, Vocabulary, accept_tokens, compile, fill_bitmasks

NESTED = compile('root ::= "(" root ")" | "x"', BYTES)
WORDS = NESTED.bitmask_words
OPEN, CLOSE, X = b"()x"


def matrix(rows: int, words: int = WORDS) -> Any:
    return ((ctypes.c_int32 * words) * rows)(*[(7,) * words] * rows)


def test_a_sequence_with_speculation_rollback_and_a_stop() -> None:
    matcher = NESTED.matcher()
    assert allowed(matcher) == {OPEN, X}
    assert matcher.validate([OPEN, X, CLOSE, STOP, X]) == 4
    assert [matcher.accept(token) for token in b")(x"] == [False, True, True]
    assert matcher.forced_bytes() == b")" and not matcher.is_complete()
    copies = [matcher.copy(), copy.copy(matcher), copy.deepcopy(matcher)]
    assert matcher.accept(CLOSE) and matcher.is_complete() and not matcher.is_terminated()
    assert matcher.accept(STOP) and matcher.is_terminated() and allowed(matcher) == {STOP}
    assert [allowed(other) for other in copies] == [{CLOSE}] * 3
    matcher.rollback(steps=2)
    assert not matcher.is_terminated() and allowed(matcher) == {CLOSE}
    matcher.reset()
    assert allowed(matcher) == {OPEN, X}


@pytest.mark.parametrize("token", [-1, 257, 2**32 + X, X - 2**32, 10**30])
def test_an_integer_that_is_no_id_is_refused(token: int) -> None:
    matcher = NESTED.matcher()
    assert not matcher.accept(token) and matcher.validate([OPEN, token]) == 1


def test_stop_ids_come_with_the_matcher() -> None:
    assert allowed(after(NESTED.matcher({1, 2}), [X])) == {1, 2}
    assert allowed(NESTED.matcher(stop_ids=[X])) == {OPEN}
    for stop_ids in [257], [-1], range(33):
        with pytest.raises(ValueError):
            NESTED.matcher(stop_ids)


@pytest.mark.parametrize(("window", "cause"), [(-1, "range"), (10**30, "range"), (2**40, "window")])
def test_a_rollback_window_out_of_range(window: int, cause: str) -> None:
    with pytest.raises(ValueError, match=cause):
        NESTED.matcher(rollback_window=window)


def test_a_failed_call_changes_nothing() -> None:
    matcher = after(NESTED.matcher(rollback_window=2), b"((x")
    with pytest.raises(MatchError, match="only 2"):
        matcher.rollback(3)
    with pytest.raises(ValueError, match="-1"):
        matcher.rollback(-1)
    with pytest.raises(TypeError):
        matcher.accept(1.0)  # type: ignore[arg-type]
    assert not matcher.accept_bytes(b")x") and matcher.forced_bytes() == b"))"
    with pytest.raises(MatchError, match="dead end"):
        allowed(compile('root ::= "b"', Vocabulary.from_tokens([b"a"], [])).matcher())


def test_only_the_named_row_is_written_and_its_padding_is_masked() -> None:
    rows = matrix(3, WORDS + 2)
    NESTED.matcher().fill_bitmask(bitmask=rows, row=1)
    assert members(rows[1]) == {OPEN, X} and {*rows[0], *rows[2]} == {7}


@pytest.mark.parametrize(
    ("buffer", "row", "error"),
    [
        (matrix(2), 2, IndexError),
        (matrix(2), -1, IndexError),
        (array.array("i", [0] * WORDS), 1, IndexError),
        (matrix(2, WORDS - 1), 0, ValueError),
        (array.array("i"), 0, ValueError),
        (array.array("f", [0] * WORDS), 0, TypeError),
        (array.array("q", [0] * WORDS), 0, TypeError),
        ((ctypes.c_int32.__ctype_be__ * WORDS)(), 0, TypeError),
        ([0] * WORDS, 0, TypeError),
        (ctypes.c_int32(), 0, ValueError),
        (memoryview(bytes(4 * WORDS)).cast("i"), 0, BufferError),
        (memoryview(bytearray(8 * WORDS)).cast("i")[::2], 0, ValueError),
        (memoryview(bytearray(4 * WORDS + 1))[1:].cast("i"), 0, ValueError),
    ],
)
def test_unfit_buffers_are_refused(buffer: Any, row: int, error: type[Exception]) -> None:
    references = sys.getrefcount(buffer)
    with pytest.raises(error):
        NESTED.matcher().fill_bitmask(buffer, row)
    assert sys.getrefcount(buffer) == references


@pytest.mark.parametrize("pairs", [1, 50])
def test_a_batch(pairs: int) -> None:
    matchers = [NESTED.matcher() for _ in range(2 * pairs)]
    accepted = accept_tokens([*matchers, None], [X, CLOSE] * pairs + [0])
    assert accepted == [True, False] * pairs + [True]
    rows = matrix(2 * pairs + 1)
    fill_bitmasks([*matchers, None], rows)
    assert [members(row) for row in rows[:-1]] == [{STOP}, {OPEN, X}] * pairs
    assert set(rows[-1]) == {-1}
    fill_bitmasks(matchers[:2], bitmask=rows, rows=[2, 0])
    assert [members(row) for row in rows[:3]] == [{OPEN, X}, {OPEN, X}, {STOP}]


@pytest.mark.parametrize("seed", range(3))
def test_a_mixed_batch_gives_what_its_rows_give_alone(seed: int) -> None:
    chance = random.Random(seed)
    pieces = {bytes(chance.choices(b'[]{}",: 1abegmnx()', k=3)) for _ in range(2000)}
    texts = [*(bytes([byte]) for byte in range(256)), *sorted(pieces)]
    vocabulary = Vocabulary.from_tokens([*texts, b"<stop>"], [len(texts)])
    distinct = {"type": "array", "items": {"enum": ["a", "ab", "b"]}, "uniqueItems": True}
    artifacts = [compile(it, vocabulary) for it in (PERSON, LIST, distinct, NESTED.grammar)]
    artifacts += [Artifact.from_bytes(it.to_bytes()) for it in artifacts]
    options: list[Any] = [{}, {"rollback_window": 0}, {"max_tokens": 50}, {"stop_ids": [X]}]
    alone = [it.matcher(**given) for it in artifacts[:3] + artifacts[4:7] for given in options]
    alone += [artifacts[3].matcher(), artifacts[7].matcher()]
    # Only a large batch fetches ahead.
    alone += [matcher.copy() for matcher in alone]
    batch: list[Any] = [row for matcher in alone for row in (matcher.copy(), None)]
    rows = matrix(len(batch), artifacts[0].bitmask_words)
    for _ in range(60):
        masks = [allowed(matcher, vocabulary.size) for matcher in alone]
        fill_bitmasks(batch, rows)
        assert [members(row) for row in rows[::2]] == masks
        wrong = [-1, vocabulary.size, chance.randrange(vocabulary.size)]
        tokens = [chance.choice(sorted(it) if chance.randrange(5) else wrong) for it in masks]
        accepted = accept_tokens(batch, [token for it in tokens for token in (it, 0)])
        assert accepted[::2] == [it.accept(token) for it, token in zip(alone, tokens, strict=True)]
    assert any(matcher.is_terminated() for matcher in alone)


def test_a_wrong_batch() -> None:
    matcher = NESTED.matcher()
    with pytest.raises(ValueError, match="twice"):
        accept_tokens([matcher, matcher], [OPEN, OPEN])
    with pytest.raises(ValueError, match="2 tokens for 1"):
        accept_tokens([matcher], [X, X])
    with pytest.raises(IndexError):
        fill_bitmasks([matcher, None], matrix(1))
    for wrong in {matcher}, iter([matcher]), [7]:
        with pytest.raises(TypeError):
            accept_tokens(wrong, [OPEN])
    assert accept_tokens((None,), iter([OPEN])) == [True]
    assert matcher.validate([X, STOP]) == 2


def test_a_batch_that_raises_names_the_matcher_and_advances_none() -> None:
    first = compile('root ::= "a"{64}', BYTES).matcher(rollback_window=0)
    second = compile(PALINDROMES, BYTES, limits=LITTLE_WORK).matcher()
    left = 64
    with pytest.raises(MatchError, match="matcher 2 of the batch"):
        while all(accept_tokens([first, None, second], b"aaa")):
            left -= 1
    assert first.forced_bytes() == b"a" * left


def test_eight_threads_on_one_artifact_give_the_masks_of_one() -> None:
    artifact = compile({"type": "array"}, BYTES)

    def walk(seed: int) -> list[bytes]:
        # A batch this large runs without the GIL, so the threads really overlap.
        choose = random.Random(seed).choice
        matchers = [artifact.matcher() for _ in range(64)]
        rows, masks = matrix(len(matchers)), []
        for _ in range(200):
            fill_bitmasks(matchers, rows)
            masks.append(bytes(rows))
            accept_tokens(matchers, [choose(b'[[{"1,:}] a') for _ in matchers])
        return masks

    alone = [walk(seed) for seed in range(8)]
    assert len(set(alone[0])) > 150
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(walk, range(8))) == alone


def test_a_budget_leaves_what_can_be_finished() -> None:
    assert NESTED.matcher().tokens_to_finish() == 2
    for wrong, words in (1, "at least 2"), (-1, "-1"):
        with pytest.raises(ValueError, match=words):
            NESTED.matcher(max_tokens=wrong)
    matcher = NESTED.matcher(max_tokens=5)
    assert allowed(matcher) == {OPEN, X} and not matcher.budget_changed_a_mask()
    assert matcher.validate([OPEN, OPEN]) == 1
    inside = after(matcher, [OPEN])
    assert allowed(inside) == {X} and inside.budget_changed_a_mask()
    assert inside.tokens_to_finish() == 3
    inside.rollback(1)
    assert allowed(inside) == {OPEN, X} and not inside.budget_changed_a_mask()
    with pytest.raises(MatchError, match="no budget"):
        NESTED.matcher([X], max_tokens=9)


def test_forced_tokens_come_from_the_callers_tokenizer() -> None:
    texts = [b"n", b"a", b"=", b"1", b"2", b"na", b"=1", None]
    matcher = compile('root ::= "na=" [12]', Vocabulary.from_tokens(texts, [7])).matcher()
    assert matcher.forced_tokens({"na=": [5, 2]}.__getitem__) == [5]
    with pytest.raises(ZeroDivisionError):
        matcher.forced_tokens(lambda text: [1 // 0])
    assert matcher.forced_bytes() == b"na="
