"""The project's speed and size targets, each with the figure that this run reached."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass

from .programs import PAPER
from .results import Results, all_steps, ratio, spread
from .workers import OURS
from .workloads import LARGE, Workload

# The most token classes, on the paper's three workloads.
CLASSES = {"cpp": 2600, "xml": 1150, "bython": 1300}


@dataclass
class Target:
    what: str
    reached: float | None
    at_most: float | None = None
    at_least: float | None = None

    @property
    def met(self) -> bool | None:
        """None if the run did not measure it."""
        if self.reached is None:
            return None
        return (self.at_least or 0) <= self.reached <= (self.at_most or float("inf"))


def targets(results: Results) -> Iterator[Target]:
    for workload in results.workloads.values():
        yield from step_targets(workload)
        yield from compile_targets(workload)
    yield from maskbench_targets(results)
    yield from scaling_targets(results)


def step_targets(workload: Workload) -> Iterator[Target]:
    name, step, copy = (
        f"`{workload.name}`",
        workload.bench["token_step_us"],
        workload.bench["copy_us"],
    )
    is_large = workload.name in LARGE
    yield Target(
        f"{name} mean token step, in bitmask copies", step["mean"] / copy, 6 if is_large else 2.5
    )
    if is_large:
        yield Target(f"{name} p99 token step, in bitmask copies", step["p99"] / copy, 25)
    yield Target(
        f"{name} mean class step, in bitmask copies",
        workload.bench["class_step_us"]["mean"] / copy,
        2,
    )
    if workload.name in CLASSES:
        peer = workload.engines.get("glrmask")
        mark = "†" if peer and peer.run.rejected_valid else ""
        yield Target(
            f"{name} mean token step, times faster than glrmask{mark}",
            workload.step_speedup,
            at_least=20,
        )


def compile_targets(workload: Workload) -> Iterator[Target]:
    name, ours = f"`{workload.name}`", workload.engines[OURS]
    if workload.name in CLASSES:
        yield Target(f"{name} token classes", workload.inspect["classes"], CLASSES[workload.name])
    if workload.name == "cpp":
        what = f"{name} whole compile, times faster than `{PAPER}`"
        yield Target(what, workload.compile_speedup, at_least=60)
        yield Target(f"{name} whole compile, peak MB", workload.one_thread.peak_mb, 150)
        yield Target(f"{name} artifact, KB", ratio(ours.saved_bytes, 1000), 200)
        yield Target(f"{name} artifact, ms to load", workload.bench["load_ms"], 10)
    if workload.name in LARGE:
        yield Target(f"{name} whole compile, ms", workload.one_thread.ms, 2000)
        yield Target(f"{name} compile, in XGrammar's times", workload.xgrammar_times, 1)
        what = f"{name} whole compile, times faster on two threads"
        yield Target(what, workload.thread_speedup, at_least=1.5)


def maskbench_targets(results: Results) -> Iterator[Target]:
    if not (bench := results.maskbench):
        return
    passed = [run for run in bench.runs[OURS] if run.passed]
    if steps := all_steps(passed):
        copy = statistics.fmean(time for run in passed for time in run.copies_us)
        class_step = statistics.fmean(time for run in passed for time in run.class_steps_us)
        yield Target(
            "MaskBench mean token step, in bitmask copies", statistics.fmean(steps) / copy, 2.5
        )
        yield Target("MaskBench mean class step, in bitmask copies", class_step / copy, 2)

    for statistic, slower, faster in (("p50", 3, 3), ("p99", 10, 5)):
        what = f"MaskBench {statistic} compile"
        yield Target(
            f"{what}, in llguidance's times",
            results.compile_ratio(OURS, "llguidance", statistic),
            slower,
        )
        yield Target(
            f"{what}, times faster than glrmask",
            results.compile_ratio("glrmask", OURS, statistic),
            at_least=faster,
        )
    both = [pair for pair in bench.pairs("glrmask", OURS) if pair[0].passed and pair[1].passed]
    theirs, ours = (spread(all_steps(pair[side] for pair in both)) for side in (0, 1))
    for statistic in ("mean", "p99"):
        speedup = ratio(theirs.get(statistic), ours.get(statistic))
        yield Target(
            f"MaskBench {statistic} token step, times faster than glrmask", speedup, at_least=6
        )


def scaling_targets(results: Results) -> Iterator[Target]:
    if not (scaling := results.scaling):
        return
    for name, text in scaling.texts.items():
        yield Target(
            f"`{name}` median step at depth 10,000, in those at the start",
            text.when_deep / text.at_start,
            1.5,
        )
        yield Target(
            f"`{name}` median step after 100,000 tokens, in those at the start",
            text.when_long / text.at_start,
            1.5,
        )
    for body, process in scaling.hard_grammars.items():
        yield Target(f"`{body}` whole compile, ms", process.ms or float("inf"), 1000)
