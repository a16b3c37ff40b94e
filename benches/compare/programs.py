"""The programs under test, and how to run them."""

import json
import statistics
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .workers import OURS, TOO_SLOW, TimeLimits, Worker

PAPER = "cfgzip-preprocess"
OUR_REPEATS = 5


@dataclass
class Process:
    """A whole process, from its start to its exit."""

    ms: float | None = None
    peak_mb: float | None = None
    error: str | None = None


@dataclass
class Programs:
    binaries: Path
    tokenizer: Path
    scratch: Path
    peers: list[str]
    limits: TimeLimits
    versions: dict[str, str] = field(default_factory=dict)

    @property
    def engines(self) -> list[str]:
        """Those that give masks, which the paper's tool does not."""
        return [OURS, *(peer for peer in self.peers if peer != PAPER)]

    @property
    def artifact(self) -> Path:
        """Where `compile` writes."""
        return self.scratch / "grammar.cfgz"

    def worker(self, engine: str) -> Worker:
        if engine == OURS:
            return Worker([self.binaries / "cfgzip-worker", self.tokenizer], self.limits)
        return Worker([sys.executable, "-m", "compare.peers", engine, self.tokenizer], self.limits)

    def cfgzip(self, *arguments: str | Path) -> Any:
        command = [self.binaries / "cfgzip", *arguments, "--json"]
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)

    def compile(self, grammar: Path, threads: int = 1, tokenizer: Path | None = None) -> Process:
        """`cfgzip compile`: the run with the median time."""
        command: list[str | Path] = [
            self.binaries / "cfgzip",
            "compile",
            grammar,
            "-o",
            self.artifact,
        ]
        command += ["--tokenizer", tokenizer or self.tokenizer, "--threads", str(threads)]
        first = self.launch(command)
        if first.error:
            return first
        runs = [first, *(self.launch(command) for _ in range(OUR_REPEATS - 1))]
        return Process(
            statistics.median(run.ms or float("inf") for run in runs),
            max(run.peak_mb or 0 for run in runs),
        )

    def launch(self, command: list[str | Path]) -> Process:
        launcher: list[str | Path] = [
            sys.executable,
            "-I",
            "-S",
            Path(__file__).with_name("launch.py"),
            str(self.limits.compile),
        ]
        done = subprocess.run([*launcher, *command], capture_output=True, text=True, check=True)
        status, seconds, peak_bytes = map(float, done.stdout.split())
        if status == 0:
            return Process(seconds * 1e3, peak_bytes / 1e6)
        return Process(
            error=TOO_SLOW if seconds >= self.limits.compile else done.stderr.strip() or "crashed"
        )


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
