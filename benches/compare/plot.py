"""The tail-latency plot: for each time, the share of steps that take at least that long."""

from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from .results import Results, all_steps

COLOURS = {
    "cfgzip": "#0072b2",
    "glrmask": "#009e73",
    "llguidance": "#e69f00",
    "xgrammar": "#cc79a7",
}
POINTS = 150


def panels(results: Results) -> dict[str, dict[str, list[float]]]:
    """The MaskBench sample, and the workload with the most steps."""
    found = {}
    if results.maskbench:
        runs = results.maskbench.runs
        found["JSON Schema (MaskBench)"] = {
            name: all_steps(run for run in runs[name] if run.passed) for name in runs
        }
    if results.workloads:
        longest = max(results.workloads.values(), key=lambda workload: workload.steps)
        found[f"GBNF ({longest.name})"] = {
            name: engine.run.steps_us for name, engine in longest.engines.items()
        }
    return found


def draw(results: Results, path: Path) -> None:
    found = panels(results)
    picture = Figure(figsize=(5 * len(found), 3.6), layout="constrained")
    for axes, (title, engines) in zip(
        picture.subplots(1, len(found), squeeze=False)[0], found.items(), strict=True
    ):
        for name, steps in engines.items():
            if steps:
                slower = np.unique(np.geomspace(1, len(steps), POINTS).round().astype(int))
                times = np.sort(steps)[::-1][slower - 1]
                axes.plot(
                    times,
                    slower / len(steps),
                    color=COLOURS[name],
                    label=f"{name} ({len(steps):,} steps)",
                )
        axes.set(
            title=title, xscale="log", yscale="log", xlabel="µs for a token mask and an accept"
        )
        axes.set(ylabel="share of steps at least this slow")
        axes.grid(alpha=0.25)
        axes.legend(
            fontsize="small", frameon=False, loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=2
        )
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "cfgzip"}):
        picture.savefig(path, metadata={"Date": None})
