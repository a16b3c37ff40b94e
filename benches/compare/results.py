"""Everything that one run measured, and the statistics that are taken of it."""

import math
import statistics
from collections.abc import Iterable
from dataclasses import dataclass

from .maskbench import MaskBench
from .scaling import Scaling
from .workers import TOO_SLOW, Run, TimeLimits
from .workloads import Workload


@dataclass
class Results:
    command: str
    hardware: str
    versions: dict[str, str]
    limits: TimeLimits
    workloads: dict[str, Workload]
    maskbench: MaskBench | None
    scaling: Scaling | None

    def compile_times(self, runs: Iterable[Run]) -> list[float]:
        """Refusals are left out, and a compile that was stopped counts as the time limit."""
        limit = self.limits.compile * 1e3
        return [run.compile_ms or limit for run in runs if was_not_refused(run)]

    def compile_ratio(self, above: str, below: str, statistic: str) -> float | None:
        """One engine's time for a schema in another's, over the schemas that neither refuses."""
        pairs = self.maskbench.pairs(above, below) if self.maskbench else []
        both = [pair for pair in pairs if all(map(was_not_refused, pair))]
        sides = [self.compile_times(pair[side] for pair in both) for side in (0, 1)]
        return ratio(*(spread(times).get(statistic) for times in sides))


def was_not_refused(run: Run) -> bool:
    return run.compile_ms is not None or run.error == TOO_SLOW


def spread(values: Iterable[float]) -> dict[str, float]:
    """The figures that `cfgzip bench` gives, taken in the same way; none of no values."""
    ordered = sorted(values)
    if not ordered:
        return {}
    ranks = {
        name: ordered[math.ceil(len(ordered) * percent / 100) - 1]
        for name, percent in (("p50", 50), ("p99", 99))
    }
    return {"mean": statistics.fmean(ordered), **ranks, "max": ordered[-1]}


def all_steps(runs: Iterable[Run]) -> list[float]:
    return [step for run in runs for step in run.steps_us]


def ratio(above: float | None, below: float | None) -> float | None:
    return above / below if above is not None and below else None


def figure(value: float | None, unit: str = "") -> str:
    """Two or three digits that mean something, or a dash."""
    if value is None:
        return "-"
    decimals = 0 if value >= 100 or isinstance(value, int) else 1 if value >= 10 else 2
    return f"{value:,.{decimals}f}{unit}"
