"""Runs an engine in a process of its own, so that it can be given a time limit.

A worker loads the vocabulary, prints its version, and answers each line of JSON with another:

    {"do": "compile", "format", "text", "threads"}        {"ms"}
    {"do": "replay", "ids", "seconds", "fixed_memory"}    {"verdict", "steps_us"}
    {"do": "size"}                                        {"bytes"}

Any answer may be {"error"} instead, with "conversion" if the grammar never reached the engine.
"""

import json
import os
import re
import select
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

OURS = "cfgzip"
START_SECONDS = 120
# One step of a slow engine can run this far past the time for its document.
STEP_SECONDS = 5
TOO_SLOW = "past the time limit"


@dataclass
class Document:
    ids: list[int]
    valid: bool = True


@dataclass
class Job:
    name: str
    format: str
    text: str
    documents: list[Document] = field(default_factory=list)
    threads: int = 1
    fixed_memory: bool = False


@dataclass
class Run:
    """What one engine made of one job. The steps are those in valid documents."""

    compile_ms: float | None = None
    error: str | None = None
    conversion_failed: bool = False
    rejected_valid: bool = False
    accepted_invalid: bool = False
    unfinished: bool = False
    steps_us: list[float] = field(default_factory=list)
    class_steps_us: list[float] = field(default_factory=list)
    copies_us: list[float] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        return not (self.error or self.rejected_valid or self.accepted_invalid or self.unfinished)


@dataclass(frozen=True)
class TimeLimits:
    compile: float
    replay: float


class Worker:
    """One engine. It is started when it is needed, and again after it was stopped."""

    def __init__(self, command: list[str | Path], limits: TimeLimits) -> None:
        self.command, self.limits = command, limits
        self.process: subprocess.Popen[bytes] | None = None
        self.version = ""
        self.idle_mb: float | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def run(self, job: Job) -> Run:
        if not self.process:
            self.start()
        request = {"do": "compile", "format": job.format, "text": job.text, "threads": job.threads}
        reply = self.ask(request, self.limits.compile)
        run = Run(reply.get("ms"), reply.get("error"), reply.get("conversion", False))
        deadline = time.monotonic() + self.limits.replay
        for document in job.documents:
            if run.error:
                break
            left = max(deadline - time.monotonic(), 0)
            replay = {
                "do": "replay",
                "ids": document.ids,
                "seconds": left,
                "fixed_memory": job.fixed_memory,
            }
            reply = self.ask(replay, left + STEP_SECONDS)
            run.error, verdict = reply.get("error"), reply.get("verdict")
            run.unfinished |= verdict == "unfinished"
            run.accepted_invalid |= verdict == "accepted" and not document.valid
            if document.valid:
                run.rejected_valid |= verdict in ("rejected", "incomplete")
                run.steps_us += reply.get("steps_us", [])
                run.class_steps_us += reply.get("class_steps_us", [])
                run.copies_us += reply.get("copies_us", [])
        return run

    def saved_bytes(self) -> int | None:
        """The size of the last grammar when it is saved."""
        return self.ask({"do": "size"}, self.limits.compile).get("bytes") if self.process else None

    def added_mb(self) -> float | None:
        """The peak of resident memory since the start, above that with only the vocabulary."""
        peak = self.status_mb("VmHWM")
        return None if peak is None or self.idle_mb is None else peak - self.idle_mb

    def start(self) -> None:
        environment = os.environ | {
            "RAYON_NUM_THREADS": "1",
            "OMP_NUM_THREADS": "1",
            "GLRMASK_COMPILE_THREADS": "1",
        }
        pipe = subprocess.PIPE
        with open(os.devnull, "wb") as warnings:
            self.process = subprocess.Popen(
                self.command, stdin=pipe, stdout=pipe, stderr=warnings, env=environment
            )
        self.version = self.receive(START_SECONDS).get("version", "")
        if not self.version:
            raise SystemExit(f"this worker does not start: {' '.join(map(str, self.command))}")
        # Work that an engine does once for a vocabulary is part of loading it.
        self.ask(
            {"do": "compile", "format": "gbnf", "text": 'root ::= "a" [b-z]*\n', "threads": 1},
            START_SECONDS,
        )
        try:
            Path(f"/proc/{self.process.pid}/clear_refs").write_text("5")
            self.idle_mb = self.status_mb("VmRSS")
        except OSError:
            self.idle_mb = None

    def stop(self) -> None:
        if self.process:
            self.process.kill()
            self.process.communicate()
            self.process = None

    def ask(self, request: dict[str, Any], seconds: float) -> dict[str, Any]:
        assert self.process and self.process.stdin
        self.process.stdin.write(json.dumps(request).encode() + b"\n")
        self.process.stdin.flush()
        return self.receive(seconds)

    def receive(self, seconds: float) -> dict[str, Any]:
        assert self.process and self.process.stdout
        in_time = select.select([self.process.stdout], [], [], seconds)[0]
        if line := in_time and self.process.stdout.readline():
            return dict(json.loads(line))
        self.stop()
        return {"error": "crashed" if in_time else TOO_SLOW}

    def status_mb(self, key: str) -> float | None:
        if not self.process or not (path := Path(f"/proc/{self.process.pid}/status")).exists():
            return None
        found = re.search(rf"{key}:\s*(\d+) kB", path.read_text())
        return int(found[1]) * 1024 / 1e6 if found else None
