"""Measures each engine on a seeded sample of MaskBench: real schemas with judged instances."""

import json
import random
import tarfile
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import llama3
from .programs import Programs, progress
from .workers import Document, Job, Run

# The engines take turns, so that a drift in the machine's speed meets them all.
JOBS_A_TURN = 10


@dataclass
class MaskBench:
    seed: int
    sample_size: int
    # For each engine, its runs in the sample's order, as far as it got in its time.
    runs: dict[str, list[Run]]

    def pairs(self, one: str, other: str) -> list[tuple[Run, Run]]:
        return list(zip(self.runs.get(one, []), self.runs.get(other, []), strict=False))


def read_sample(archive: Path, size: int, seed: int, tokenizer: Path) -> list[Job]:
    with tarfile.open(archive) as tar:
        members = [member for member in tar if member.isfile() and member.name.endswith(".json")]
        files = {
            member.name: file.read() for member in members if (file := tar.extractfile(member))
        }
    encoder = llama3.encoder(tokenizer)

    def document(test: dict[str, Any]) -> Document:
        # Half a surrogate pair has no UTF-8, so it is written as an escape.
        text = json.dumps(test["data"], ensure_ascii=False).encode(errors="backslashreplace")
        return Document(encoder.tokenize_bytes(text), test["valid"])

    def job(name: str) -> Job:
        case = json.loads(files[name])
        return Job(
            name,
            "json-schema",
            json.dumps(case["schema"]),
            list(map(document, case.get("tests", []))),
        )

    return [job(name) for name in random.Random(seed).sample(sorted(files), min(size, len(files)))]


def measure(programs: Programs, archive: Path, size: int, seed: int, seconds: float) -> MaskBench:
    jobs = read_sample(archive, size, seed, programs.tokenizer)
    runs: dict[str, list[Run]] = {engine: [] for engine in programs.engines}
    spent = dict.fromkeys(programs.engines, 0.0)
    with ExitStack() as stack:
        workers = {engine: stack.enter_context(programs.worker(engine)) for engine in runs}
        for first in range(0, len(jobs), JOBS_A_TURN):
            progress(f"MaskBench: from schema {first + 1} of {len(jobs)}")
            for engine, worker in workers.items():
                for job in jobs[first : first + JOBS_A_TURN]:
                    if runs[engine] and spent[engine] > seconds:
                        break
                    start = time.monotonic()
                    runs[engine].append(worker.run(job))
                    spent[engine] += time.monotonic() - start
        programs.versions |= {engine: worker.version for engine, worker in workers.items()}
    return MaskBench(seed, len(jobs), runs)
