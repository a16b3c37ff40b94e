"""How cfgzip's time and memory grow: with depth, with length, and with ten times the input."""

import base64
import json
import random
import re
import statistics
from dataclasses import dataclass
from pathlib import Path

from . import llama3
from .programs import OUR_REPEATS, Process, Programs, progress
from .workers import OURS, Document, Job, Run

DEPTH = 10_000
LENGTH = 100_000
# The steps whose median is compared.
WINDOW = 2_000
# For a workload's language: how a text starts, what opens a level, and what repeats inside one.
TEXTS = {
    "json": ('{"a": [', "[", ' 12, "two words", {"key": null},'),
    "cpp": ("int main() {", " if (x) {", "\n    total = total + f(x, 2);"),
    "java": ("class A { void f() {", " {", "\n    total = total + f(x, 2);"),
}
HARD_GRAMMARS = ['[^"]{0,524288}', '[ab]* "a" [ab]{20}']


@dataclass
class LongText:
    """Median steps in microseconds. The long text is flat, and its matcher may not grow."""

    at_start: float
    when_deep: float
    when_long: float
    tenth_ms: float
    whole_ms: float


@dataclass
class Scaling:
    texts: dict[str, LongText]
    hard_grammars: dict[str, Process]
    # What was made ten times larger, and `cfgzip compile` before and after.
    tenfold: dict[str, tuple[Process, Process]]


def measure(programs: Programs, folders: list[Path]) -> Scaling:
    progress("scaling")
    grammars = {folder.name: folder / "grammar.gbnf" for folder in folders}

    def compile_text(name: str, text: str) -> Process:
        (programs.scratch / name).write_text(text)
        return programs.compile(programs.scratch / name)

    tenfold = {
        "A schema of 50 properties, then 500": (
            compile_text("schema.json", schema(50)),
            compile_text("schema.json", schema(500)),
        )
    }
    if grammars:
        name = "cpp" if "cpp" in grammars else min(grammars)
        usual = programs.compile(grammars[name])
        copies = compile_text("copies.gbnf", ten_copies(grammars[name].read_text()))
        tenfold[f"The `{name}` grammar, then ten copies of its rules"] = (usual, copies)
        larger = programs.compile(grammars[name], tokenizer=tenfold_vocabulary(programs))
        tenfold[f"`{name}` with 128,000 tokens, then 1,280,000"] = (usual, larger)
    return Scaling(
        {name: long_text(programs, name, path) for name, path in grammars.items() if name in TEXTS},
        {body: compile_text("hard.gbnf", f"root ::= {body}\n") for body in HARD_GRAMMARS},
        tenfold,
    )


def long_text(programs: Programs, name: str, grammar: Path) -> LongText:
    start, opener, repeated = map(llama3.encoder(programs.tokenizer).tokenize_str, TEXTS[name])
    flat = start + repeated * ((LENGTH + WINDOW) // len(repeated))
    deep = start + opener * DEPTH + repeated * (2 * WINDOW // len(repeated))
    with programs.worker(OURS) as worker:

        def steps(ids: list[int], fixed_memory: bool) -> list[float]:
            run: Run = worker.run(
                Job(name, "gbnf", grammar.read_text(), [Document(ids)], 1, fixed_memory)
            )
            if len(run.steps_us) != len(ids):
                raise SystemExit(f"{name}: a long text failed: {run.error or 'refused'}")
            return run.steps_us

        def once() -> list[float]:
            of_flat, of_deep = steps(flat, fixed_memory=True), steps(deep, fixed_memory=False)
            windows = [of_flat[:WINDOW], of_deep[-WINDOW:], of_flat[-WINDOW:]]
            return [
                *map(statistics.median, windows),
                sum(of_flat[: LENGTH // 10]) / 1e3,
                sum(of_flat[:LENGTH]) / 1e3,
            ]

        return LongText(
            *map(statistics.median, zip(*(once() for _ in range(OUR_REPEATS)), strict=True))
        )


def schema(properties: int) -> str:
    """An object whose properties have random names and the usual types; one in four is required."""
    rng = random.Random(properties)
    kinds = [{"type": kind} for kind in ("string", "integer", "number", "boolean")]
    names = [
        "".join(rng.choices("abcdefghilmnoprstu_", k=rng.randint(5, 12))) for _ in range(properties)
    ]
    members = {name: rng.choice([*kinds, {"type": "array", "items": kinds[0]}]) for name in names}
    return json.dumps({"type": "object", "properties": members, "required": names[::4]})


def ten_copies(gbnf: str) -> str:
    """A choice among ten copies of a grammar, each with rules of its own."""
    part = re.compile(r'"(?:\\.|[^"\\])*"|\[(?:\\.|[^]\\])*\]|#.*|([A-Za-z_][\w-]*)')

    def copy(number: int) -> str:
        return part.sub(lambda found: f"{found[1]}-copy{number}" if found[1] else found[0], gbnf)

    choices = " | ".join(f'"{number}" root-copy{number} "{number}"' for number in range(10))
    return "\n".join([f"root ::= {choices}", *map(copy, range(10))])


def tenfold_vocabulary(programs: Programs) -> Path:
    """Llama 3, and new tokens made of the first half of one token and the second of another."""
    rng, tokens = random.Random(0), llama3.tokens(programs.tokenizer)
    larger = dict.fromkeys(tokens)
    while len(larger) < 10 * len(tokens):
        first, second = rng.choices(tokens, k=2)
        larger[first[: len(first) // 2] + second[len(second) // 2 :]] = None
    path = programs.scratch / "tenfold.tiktoken"
    path.write_bytes(
        b"".join(b"%s %d\n" % (base64.b64encode(token), rank) for rank, token in enumerate(larger))
    )
    return path
