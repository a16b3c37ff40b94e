"""Writes the results as Markdown."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from string import Template

from .programs import OUR_REPEATS, PAPER, Process
from .results import Results, all_steps, figure, ratio, spread
from .targets import targets
from .workers import OURS, TOO_SLOW, Run
from .workloads import Workload

PLOT = "tail-latency.svg"
STATISTICS = ("mean", "p50", "p99", "max")
NOT_RUN = "Not measured in this run."
Row = list[str]


def render(results: Results) -> str:
    workloads, bench = results.workloads.values(), results.maskbench
    page = Template(Path(__file__).with_name("report.md").read_text())
    return page.substitute(
        command=results.command,
        hardware=results.hardware,
        versions=", ".join(f"{name} {version}" for name, version in results.versions.items()),
        plot=PLOT,
        repeats=OUR_REPEATS,
        compile_seconds=f"{results.limits.compile:g}",
        replay_seconds=f"{results.limits.replay:g}",
        sample=f"{bench.sample_size} schemas, seed {bench.seed}" if bench else "none",
        engines=table(
            "Workload|Engine|Compile ms|Step µs: mean|p50|p99|max|Saved KB|Memory MB|Note",
            (row for workload in workloads for row in engine_rows(workload)),
        ),
        floor=table(
            "Workload|States|Load ms|Copy µs|Token step, in copies|Class step µs: mean|p50|p99|max",
            map(floor_row, workloads),
        ),
        processes=table(
            "Workload|Classes|ms|ms, 2 threads|Loaded ms, 2 threads|Gain of 2 processes|Peak MB"
            "|Paper: classes|ms|Peak MB|Saved KB|Note",
            map(process_row, workloads),
        ),
        verdicts=table(
            "Engine|Schemas run|Pass|Refused|Rejects valid|Accepts invalid|Too slow or crashed",
            verdict_rows(results),
        ),
        schema_times=table(
            "Engine|Compile ms: p50|p99|Step µs: mean|p50|p99|max|Steps", schema_time_rows(results)
        ),
        tenfold=table(
            "Input|ms|ms after|Growth|Peak MB|Peak MB after|Growth", tenfold_rows(results)
        ),
        losses="\n".join(f"- {loss}" for loss in losses(results))
        or "No engine was faster in this run.",
        targets=table("Measure|Target|Reached|Met", target_rows(results)),
    )


def table(header: str, rows: Iterable[Row]) -> str:
    cells = [header.split("|"), *([cell.replace("|", "\\|") for cell in row] for row in rows)]
    if len(cells) == 1:
        return NOT_RUN
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)


def spread_cells(figures: dict[str, float]) -> Row:
    return [figure(figures.get(name)) for name in STATISTICS]


def reason(error: str) -> str:
    if error in (TOO_SLOW, "crashed"):
        return error
    line = error.strip().partition("\n")[0].replace("`", "'")
    return f"refused: `{line[:70]}`"


def note(engine: str, run: Run, steps: int) -> str:
    done = f"{len(run.steps_us)} of {steps} steps"
    if run.error:
        return ("† " if run.conversion_failed else "") + reason(run.error)
    if run.rejected_valid:
        return f"{'† ' if engine in ('llguidance', 'glrmask') else ''}rejects a valid text; {done}"
    return f"out of time; {done}" if run.unfinished else ""


def step_figures(workload: Workload, engine: str) -> dict[str, float]:
    return (
        workload.bench["token_step_us"]
        if engine == OURS
        else spread(workload.engines[engine].run.steps_us)
    )


def engine_rows(workload: Workload) -> Iterator[Row]:
    for name, engine in workload.engines.items():
        label = [f"`{workload.name}`", f"**{name}**"] if name == OURS else ["", name]
        times = [figure(engine.run.compile_ms), *spread_cells(step_figures(workload, name))]
        sizes = [
            figure(ratio(engine.saved_bytes, 1000)),
            figure(None if engine.run.error else engine.added_mb),
        ]
        yield [*label, *times, *sizes, note(name, engine.run, workload.steps)]


def floor_row(workload: Workload) -> Row:
    bench = workload.bench
    copies = bench["token_step_us"]["mean"] / bench["copy_us"]
    figures = [workload.inspect["states"], bench["load_ms"], bench["copy_us"], copies]
    return [f"`{workload.name}`", *map(figure, figures), *spread_cells(bench["class_step_us"])]


def process_row(workload: Workload) -> Row:
    one, two = workload.one_thread, workload.two_threads
    ours = [
        workload.inspect["classes"],
        one.ms,
        two.ms,
        workload.loaded_two_threads_ms,
        workload.two_process_gain,
        one.peak_mb,
    ]
    theirs: list[float | None] = [None] * 4
    remark = ""
    if paper := workload.paper:
        theirs = [
            paper.classes,
            paper.process.ms,
            paper.process.peak_mb,
            ratio(paper.saved_bytes, 1000),
        ]
        remark = reason(paper.process.error) if paper.process.error else ""
    return [f"`{workload.name}`", *map(figure, ours + theirs), remark]


def outcome(run: Run) -> str:
    if run.accepted_invalid:
        return "accepts"
    if run.unfinished or run.error in (TOO_SLOW, "crashed"):
        return "slow"
    return "refused" if run.error else "rejects" if run.rejected_valid else "pass"


def verdict_rows(results: Results) -> Iterator[Row]:
    for name, runs in results.maskbench.runs.items() if results.maskbench else ():
        counts = Counter(map(outcome, runs))
        failures = [str(counts[kind]) for kind in ("refused", "rejects", "accepts", "slow")]
        yield [
            name,
            str(len(runs)),
            f"{counts['pass']} ({counts['pass'] / len(runs):.1%})",
            *failures,
        ]


def schema_time_rows(results: Results) -> Iterator[Row]:
    for name, runs in results.maskbench.runs.items() if results.maskbench else ():
        compiles, steps = (
            spread(results.compile_times(runs)),
            all_steps(run for run in runs if run.passed),
        )
        times = [
            figure(compiles.get("p50")),
            figure(compiles.get("p99")),
            *spread_cells(spread(steps)),
        ]
        yield [name, *times, figure(len(steps))]


def tenfold_rows(results: Results) -> Iterator[Row]:
    def growth(before: float | None, after: float | None) -> Row:
        return [figure(before), figure(after), figure(ratio(after, before), "×")]

    def row(what: str, before: Process, after: Process) -> Row:
        failure = f" ({reason(error)})" if (error := before.error or after.error) else ""
        return [
            what + failure,
            *growth(before.ms, after.ms),
            *growth(before.peak_mb, after.peak_mb),
        ]

    if results.scaling:
        yield from (row(what, *processes) for what, processes in results.scaling.tenfold.items())
        for name, text in results.scaling.texts.items():
            what = f"A flat `{name}` text of 10,000 tokens, then 100,000"
            yield [what, *growth(text.tenth_ms, text.whole_ms), "-", "-", "none"]


def losses(results: Results) -> Iterator[str]:
    """Each measure on which a peer is ahead, and by what factor."""
    behind: dict[tuple[str, str], list[str]] = {}

    def note_loss(peer: str, verb: str, where: str, times: float | None) -> None:
        if times and times > 1:
            behind.setdefault((peer, verb), []).append(f"{where} ({figure(times, '×')})")

    def compare(
        peer: str, verb: str, where: str, worse: float | None, better: float | None
    ) -> None:
        note_loss(peer, verb, where, ratio(worse, better))

    for name, workload in results.workloads.items():
        ours = workload.engines[OURS]
        for peer, engine in workload.engines.items():
            compare(
                peer, "compiles faster", f"`{name}`", ours.run.compile_ms, engine.run.compile_ms
            )
            means = [step_figures(workload, one).get("mean") for one in (OURS, peer)]
            compare(peer, "steps faster", f"`{name}`", *means)
            compare(
                peer,
                "takes less memory",
                f"`{name}`",
                ours.added_mb,
                None if engine.run.error else engine.added_mb,
            )
        if workload.paper:
            compare(
                PAPER,
                "has fewer classes",
                f"`{name}`",
                workload.inspect["classes"],
                workload.paper.classes,
            )
    if bench := results.maskbench:
        for peer in bench.runs:
            for statistic in ("p50", "p99"):
                times = results.compile_ratio(OURS, peer, statistic)
                note_loss(peer, "compiles faster", f"MaskBench's {statistic}", times)
            sides = zip(*bench.pairs(peer, OURS), strict=True)
            passes = [sum(run.passed for run in runs) for runs in sides]
            compare(peer, "passes more schemas", "MaskBench", *passes)
    return (f"{peer} {verb} on {', '.join(places)}." for (peer, verb), places in behind.items())


def target_rows(results: Results) -> Iterator[Row]:
    for target in targets(results):
        bound = (
            f"at most {target.at_most:,g}" if target.at_most else f"at least {target.at_least:,g}"
        )
        met = {True: "yes", False: "**no**", None: "not measured"}[target.met]
        yield [target.what, bound, figure(target.reached), met]
