"""What runs inside a worker: `python -m compare.timer ENGINE`. All timing is done here.

Each line of input names a method of `Timer` and its arguments, in JSON. The answer is the method's
result, or {"error"}.
"""

import ctypes
import gc
import json
import mmap
import re
import statistics
import sys
import timeit
from collections.abc import Callable, Iterable
from pathlib import Path
from time import perf_counter_ns as clock
from typing import Any

import numpy as np

from . import llama3
from .engines import ENGINES, Bitmask, Sequence

WORDS = llama3.LOGITS // 32
# What an engine does once for a vocabulary, but only at its first compile, belongs to loading.
WARM_UPS = {
    "gbnf": 'root ::= "a" [b-z]*\n',
    "json-schema": '{"type": "object", "properties": {"a": {"type": "string"}}}',
}


def new_bitmask(rows: int) -> Bitmask:
    """Aligned as an engine's tensor is, and already resident."""
    memory = mmap.mmap(-1, 4 * rows * WORDS, mmap.MAP_PRIVATE)
    bitmask = np.frombuffer(memory, np.int32).reshape(rows, WORDS)
    bitmask.fill(-1)
    return bitmask


def copy_us(rows: Iterable[Bitmask]) -> float:
    """A plain copy of one row into each of `rows`, less what Python takes to copy one word."""

    def seconds(words: int) -> float:
        def copy() -> None:
            for target in targets:
                target[:] = source

        source, targets = new_bitmask(1)[0, :words].data, [row[:words].data for row in listed]
        return min(timeit.repeat(copy, number=1, repeat=25))

    listed = list(rows)
    return (seconds(WORDS) - seconds(1)) / len(listed) * 1e6


def status_mb(key: str) -> float:
    (kilobytes,) = re.findall(rf"{key}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return int(kilobytes) * 1024 / 1e6


def resident_mb() -> float:
    """Without what the allocator only keeps for later, which would hide the next allocations."""
    ctypes.CDLL(None).malloc_trim(0)
    return status_mb("VmRSS")


class Timer:
    def __init__(self, name: str) -> None:
        self.name, self.row = name, new_bitmask(1)[0]

    def load(self) -> dict[str, Any]:
        """Loads the vocabulary anew, so that the engine remembers no grammar."""
        start = clock()
        self.engine = ENGINES[self.name]()
        for format, text in WARM_UPS.items():
            self.request(format, text, [], 0)
        return {"version": self.engine.version, "ms": (clock() - start) / 1e6}

    def request(self, format: str, text: str, ids: list[int], seconds: float) -> dict[str, Any]:
        """What a server does for a new grammar: from its text to the first mask, then `ids`."""
        self.compiled = None
        text = self.engine.convert(format, text)
        start = clock()
        self.compiled = self.engine.compile(format, text)
        sequence = self.engine.start(self.compiled, self.row)
        sequence.fill()
        first_ms = (clock() - start) / 1e6
        return {"first_ms": first_ms, **self._follow(sequence, ids, seconds)}

    def measured_request(self, **arguments: Any) -> dict[str, Any]:
        """A request, with the peak of the process's memory and how much of that it added."""
        before = resident_mb()
        Path("/proc/self/clear_refs").write_text("5")
        reply = self.request(**arguments)
        peak = status_mb("VmHWM")
        return {**reply, "peak_mb": peak, "added_mb": peak - before}

    def replay(self, ids: list[int], seconds: float) -> dict[str, Any]:
        """Another text of the last grammar."""
        sequence = self.engine.start(self.compiled, self.row)
        sequence.fill()
        return self._follow(sequence, ids, seconds)

    def judge(self, ids: list[int]) -> dict[str, Any]:
        """Whether the last grammar has this text. No masks are made."""
        sequence = self.engine.start(self.compiled, self.row)
        return {"accepted": all(map(sequence.accept, ids)) and sequence.is_complete()}

    def copy(self) -> dict[str, Any]:
        """The floor of a warm step: one row is written again and again."""
        return {"us": copy_us([self.row] * 500)}

    def batch(
        self, schemas: list[str], texts: list[list[int]], steps: int, seconds: float
    ) -> dict[str, Any]:
        """Steps one row for each schema. A row whose text has ended starts it again: first with a
        new matcher each time, and then in a second run with the same one, which is reset."""
        engine, bitmask = self.engine, new_bitmask(len(schemas))
        before = resident_mb()
        compiled = [engine.compile("json-schema", schema) for schema in schemas]
        rows = [*map(engine.start, compiled, bitmask)]

        def renew(row: int) -> None:
            rows[row] = engine.start(compiled[row], bitmask[row])

        def run(restart: Callable[[int], None]) -> list[float]:
            times: list[float] = []
            while len(times) < steps and sum(times) * len(rows) < seconds * 1e6:
                step, tokens = (
                    engine.batch(rows, bitmask),
                    [ids[len(times) % len(ids)] for ids in texts],
                )
                start = clock()
                accepted = step(tokens)
                times.append((clock() - start) / len(rows) / 1e3)
                if not accepted:
                    raise ValueError("a row refused its text")
                for row, ids in enumerate(texts):
                    if len(times) % len(ids) == 0:
                        restart(row)
            return times

        with_new = run(renew)
        row_kb = (resident_mb() - before) * 1e3 / len(rows)
        rows[:] = map(engine.start, compiled, bitmask)
        with_reset = run(lambda row: rows[row].matcher.reset())
        return {
            "steps": min(len(with_new), len(with_reset)),
            "step_us": statistics.fmean(with_new),
            "reset_step_us": statistics.fmean(with_reset),
            "row_kb": row_kb,
            "copy_us": self.copy()["us"],
            "batch_copy_us": copy_us(bitmask),
        }

    def _follow(self, sequence: Sequence, ids: list[int], seconds: float) -> dict[str, Any]:
        """Times each step: an accept, and the next mask."""
        fill, accept, words = sequence.fill, sequence.accept, self.row.data
        deadline = clock() + seconds * 1e9
        steps: list[float] = []
        for token in ids:
            if not words[token // 32] >> token % 32 & 1:
                break
            start = clock()
            if not accept(token):
                break
            fill()
            end = clock()
            steps.append((end - start) / 1e3)
            if end > deadline:
                return {"steps_us": steps, "late": True}
        return {"steps_us": steps, "accepted": len(steps) == len(ids) and sequence.is_complete()}


def main(name: str) -> None:
    gc.disable()
    timer = Timer(name)
    for line in sys.stdin:
        method, arguments = json.loads(line)
        try:
            reply = getattr(timer, method)(**arguments)
        except Exception as error:
            reply = {"error": str(error) or type(error).__name__}
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
