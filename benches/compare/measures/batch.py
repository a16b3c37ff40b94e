"""A batch in which every row has a schema of its own."""

import sys
from collections import defaultdict
from itertools import islice
from typing import Any

from .. import corpora
from ..engines import OURS
from ..figures import Section, Target, median, ratio, table
from ..settings import Settings
from ..workers import BASELINE, LONG_SECONDS, PEER_SECONDS, Workers

ROWS = 512
STEPS = 200
COLUMNS = {
    "step_us": "A row's step, µs",
    "reset_step_us": "With reused matchers",
    "row_kb": "A row's memory, KB",
    "copy_us": "Copy, µs",
    "batch_copy_us": "Copy into the batch, µs",
    "steps": "Steps",
}


def measure(settings: Settings, workers: Workers) -> Section:
    rows = settings.at_most(ROWS)
    builds, peers = [OURS, BASELINE], settings.lazy_peers()
    chosen = taken_by_all(settings, workers, builds + peers, rows)
    replies = defaultdict(list)
    for name in builds * settings.turns + peers:
        replies[name].append(run_batch(workers, name, chosen))
    found = {
        name: {key: median(reply.get(key) for reply in listed) for key in COLUMNS}
        for name, listed in replies.items()
    }
    ours, what = found[OURS], f"{rows} rows with their own schemas"
    cells = ([name, *figures.values()] for name, figures in found.items())
    new, reused = (ratio(ours[key], ours["copy_us"]) for key in ("step_us", "reset_step_us"))
    return Section(
        {"batch": table(["Engine", *COLUMNS.values()], cells)},
        [
            Target(f"{what}: a row's step, in copies", new, 10, 5),
            Target(f"{what}: the same with reused matchers", reused, 10, 5),
            Target(f"{what}: a row's memory, KB", ours["row_kb"], 400, 150),
        ],
        {
            f"{what}: {title}": {name: found[name][key] for name in [OURS, *peers]}
            for key, title in (("step_us", "µs a row and token"), ("row_kb", "KB a row"))
        },
    )


def taken_by_all(
    settings: Settings, workers: Workers, names: list[str], rows: int
) -> list[corpora.Schema]:
    """The first schemas whose first valid instance every engine accepts."""
    with workers.start(names) as started:

        def is_usable(schema: corpora.Schema) -> bool:
            return bool(schema.valid) and all(
                not worker.request("json-schema", schema.text).error
                and worker.ask("judge", ids=schema.valid[0]).get("accepted")
                for worker in started.values()
            )

        usable = filter(is_usable, corpora.schemas(settings.maskbench(), settings.seed))
        chosen = list(islice(usable, rows))
    if len(chosen) < rows:
        raise SystemExit(f"the engines take only {len(chosen)} schemas, for a batch of {rows}")
    return chosen


def run_batch(workers: Workers, name: str, chosen: list[corpora.Schema]) -> dict[str, Any]:
    """In a process that has compiled nothing."""
    with workers.start([name]) as started:
        reply = started[name].ask(
            "batch",
            LONG_SECONDS,
            schemas=[schema.text for schema in chosen],
            texts=[schema.valid[0] for schema in chosen],
            steps=STEPS,
            seconds=PEER_SECONDS,
        )
    if "error" in reply:
        print(f"{name} failed in the batch: {reply['error']}", file=sys.stderr)
    return reply
