"""Measures each engine on a folder with `grammar.gbnf` and the token ids of its documents."""

import pickle
import shutil
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

from . import llama3
from .programs import OUR_REPEATS, PAPER, Process, Programs, progress
from .workers import OURS, Document, Job, Run

TURNS = 3
LARGE = ("sql", "java", "python")


@dataclass
class Engine:
    run: Run
    saved_bytes: int | None
    added_mb: float | None


@dataclass
class Paper:
    process: Process
    classes: int | None = None
    saved_bytes: int | None = None


@dataclass
class Workload:
    name: str
    steps: int
    one_thread: Process
    two_threads: Process
    loaded_two_threads_ms: float
    # How much more two processes get done than one: the most that a second thread could give.
    two_process_gain: float | None
    inspect: dict[str, Any]
    bench: dict[str, Any]
    engines: dict[str, Engine] = field(default_factory=dict)
    paper: Paper | None = None
    # How many times faster we are than glrmask's step, and than the paper's whole process.
    step_speedup: float | None = None
    compile_speedup: float | None = None
    # Of a large workload: our compile in XGrammar's times, and the gain of a second thread.
    xgrammar_times: float | None = None
    thread_speedup: float | None = None


def measure(programs: Programs, folder: Path) -> Workload:
    progress(f"{folder.name}: {OURS}")
    grammar, id_files = folder / "grammar.gbnf", sorted(folder.glob("*.ids"))
    documents = [Document([int(line) for line in path.read_text().split()]) for path in id_files]
    job = Job(folder.name, "gbnf", grammar.read_text(), documents)
    one_thread = programs.compile(grammar)
    if one_thread.ms is None:
        raise SystemExit(f"{grammar} does not compile: {one_thread.error}")
    workload = Workload(
        name=folder.name,
        steps=sum(len(document.ids) for document in documents),
        one_thread=one_thread,
        two_threads=programs.compile(grammar, threads=2),
        loaded_two_threads_ms=our_compile_ms(programs, job, threads=2),
        two_process_gain=in_turns(
            lambda: programs.compile(grammar).ms, lambda: side_by_side_ms(programs, grammar) / 2
        ),
        inspect=programs.cfgzip("inspect", programs.artifact),
        bench=median_bench(programs, id_files),
    )
    for engine in programs.engines:
        if engine != OURS:
            progress(f"{folder.name}: {engine}")
        with programs.worker(engine) as worker:
            run = worker.run(job)
            added_mb = worker.added_mb()
            workload.engines[engine] = Engine(
                run, None if run.error else worker.saved_bytes(), added_mb
            )
            programs.versions[engine] = worker.version
    if "glrmask" in workload.engines and workload.engines["glrmask"].run.steps_us:
        workload.step_speedup = in_turns(
            lambda: mean_step_us(programs, "glrmask", job),
            lambda: bench(programs, id_files)["token_step_us"]["mean"],
        )
    workload.engines[OURS].run.compile_ms = our_compile_ms(programs, job, threads=1)
    if folder.name in LARGE:
        workload.thread_speedup = in_turns(
            lambda: programs.compile(grammar).ms, lambda: programs.compile(grammar, threads=2).ms
        )
        if "xgrammar" in workload.engines:
            workload.xgrammar_times = in_turns(
                lambda: compile_ms(programs, OURS, job),
                lambda: compile_ms(programs, "xgrammar", job),
            )
    if PAPER in programs.peers:
        progress(f"{folder.name}: {PAPER}")
        workload.paper = run_paper(programs, grammar)
        if not workload.paper.process.error:
            workload.compile_speedup = in_turns(
                lambda: run_paper(programs, grammar).process.ms,
                lambda: programs.compile(grammar).ms,
            )
    return workload


def in_turns(one: Callable[[], float | None], other: Callable[[], float | None]) -> float | None:
    """The median ratio of two times, each pair taken together, since a machine's speed drifts."""
    pairs = [(one(), other()) for _ in range(TURNS)]
    ratios = [first / second for first, second in pairs if first and second]
    return statistics.median(ratios) if ratios else None


def mean_step_us(programs: Programs, engine: str, job: Job) -> float | None:
    with programs.worker(engine) as worker:
        steps = worker.run(job).steps_us
        return statistics.fmean(steps) if steps else None


def bench(programs: Programs, id_files: list[Path]) -> Any:
    return programs.cfgzip("bench", programs.artifact, "--ids", *id_files)


def median_bench(programs: Programs, id_files: list[Path]) -> Any:
    """One run takes milliseconds, so these are spread out, for a busy moment to spoil only one."""
    runs = []
    for _ in range(OUR_REPEATS):
        runs.append(bench(programs, id_files))
        time.sleep(0.5)
    return sorted(runs, key=lambda run: run["token_step_us"]["mean"])[OUR_REPEATS // 2]


def side_by_side_ms(programs: Programs, grammar: Path) -> float:
    """A compile on one thread, while another like it runs."""
    with ThreadPoolExecutor(2) as pool:
        both = pool.map(programs.compile, [grammar, grammar])
        return statistics.fmean(process.ms or float("inf") for process in both)


def compile_ms(programs: Programs, engine: str, job: Job, threads: int = 1) -> float | None:
    """In a new process, so that nothing is left from compiling the same grammar."""
    with programs.worker(engine) as worker:
        return worker.run(Job(job.name, job.format, job.text, threads=threads)).compile_ms


def our_compile_ms(programs: Programs, job: Job, threads: int) -> float:
    times = (compile_ms(programs, OURS, job, threads) for _ in range(OUR_REPEATS))
    return statistics.median(ms or float("inf") for ms in times)


def run_paper(programs: Programs, grammar: Path) -> Paper:
    programs.versions[PAPER] = version("cfgzip")
    cache, output = programs.scratch / "hub", programs.scratch / f"paper-{grammar.parent.name}"
    shutil.rmtree(output, ignore_errors=True)
    if not cache.exists():
        llama3.write_hub_cache(programs.tokenizer, cache)
    command: list[str | Path] = [Path(sys.executable).with_name(PAPER), "--grammar-file", grammar]
    command += [
        "--model-id",
        llama3.MODEL_ID,
        "--cache-dir",
        cache,
        "--n-logits",
        str(llama3.LOGITS),
    ]
    process = programs.launch(
        [*command, "--output", output, "--skip-repeat-bytes", "--no-progress"]
    )
    if process.error:
        return Paper(process)
    representatives = pickle.loads((output / "cr.pkl").read_bytes())
    return Paper(
        process, len(representatives), sum(path.stat().st_size for path in output.iterdir())
    )
