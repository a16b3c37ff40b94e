"""Compares cfgzip with its peers on grammars and JSON Schemas, and writes benchmarks.md."""

import argparse
import os
import platform
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from . import llama3, maskbench, plot, report, scaling, workloads
from .peers import PEERS
from .programs import PAPER, Programs
from .results import Results
from .workers import TimeLimits

ROOT = Path(__file__).resolve().parents[2]


def parse_arguments() -> argparse.Namespace:
    epilog = "`--venv DIR`, given first, uses an environment that already has the peers."
    parser = argparse.ArgumentParser(prog="benches/run", description=__doc__, epilog=epilog)
    option = parser.add_argument
    option("workloads", type=Path, help="a folder of folders, each with grammar.gbnf and *.ids")
    option("--schemas", type=Path, metavar="TAR", help="an archive of MaskBench's JSON files")
    option("--only", nargs="*", metavar="NAME", help="the workloads to run (default: all)")
    option(
        "--peers",
        nargs="*",
        choices=[*PEERS, PAPER],
        default=[*PEERS, PAPER],
        help="(default: all)",
    )
    option("--sample", type=int, default=300, metavar="N", help="how many schemas (default: 300)")
    option("--seed", type=int, default=1, help="which schemas (default: 1)")
    option("--no-scaling", action="store_true", help="leave out deep, long and tenfold inputs")
    option(
        "--compile-seconds",
        type=float,
        default=20,
        metavar="S",
        help="for one compile (default: 20)",
    )
    option(
        "--replay-seconds",
        type=float,
        default=2,
        metavar="S",
        help="for one grammar's documents (default: 2)",
    )
    option(
        "--sample-seconds",
        type=float,
        default=150,
        metavar="S",
        help="for one engine's schemas (default: 150)",
    )
    option(
        "--binaries",
        type=Path,
        metavar="DIR",
        help="has cfgzip and cfgzip-worker (default: build them)",
    )
    option(
        "--tokenizer", type=Path, metavar="FILE", help="Llama 3's tiktoken file (default: fetch it)"
    )
    option(
        "--output",
        type=Path,
        default=ROOT / "docs",
        metavar="DIR",
        help="for the page and plot (default: docs)",
    )
    return parser.parse_args()


def build() -> Path:
    packages = ["--package", "cfgzip", "--package", "cfgzip-worker"]
    subprocess.run(
        ["cargo", "build", "--release", "--target-dir", "target", *packages], cwd=ROOT, check=True
    )
    return ROOT / "target" / "release"


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    processor = found[1].strip() if found else platform.machine()
    return f"{processor}, {os.cpu_count()} logical cores, {memory:.0f} GiB, {platform.system()}"


def command() -> str:
    """The command line, without what only says where things are on this machine."""
    line = shlex.join(["benches/run", *sys.argv[1:]])
    line = re.sub(r" --(binaries|tokenizer|output)[ =]('[^']*'|\S+)", "", line)
    return re.sub(r"(?<=[ ='])/[^ ']*/(?=[^ '])", "", line)


def main() -> None:
    arguments = parse_arguments()
    found = {
        path.parent.name: path.parent for path in sorted(arguments.workloads.glob("*/grammar.gbnf"))
    }
    names = list(found) if arguments.only is None else arguments.only
    if missing := [name for name in names if name not in found]:
        raise SystemExit(f"{arguments.workloads} has no {missing[0]}/grammar.gbnf")
    if not names and not arguments.schemas:
        raise SystemExit(
            f"nothing to measure: no workload in {arguments.workloads}, and no --schemas"
        )
    folders = [found[name] for name in names]
    binaries = arguments.binaries or build()
    tokenizer = arguments.tokenizer or llama3.fetch(ROOT / "target" / "bench")
    limits = TimeLimits(arguments.compile_seconds, arguments.replay_seconds)
    with tempfile.TemporaryDirectory() as scratch:
        programs = Programs(binaries, tokenizer, Path(scratch), arguments.peers, limits)
        grown = None if arguments.no_scaling else scaling.measure(programs, folders)
        measured = {folder.name: workloads.measure(programs, folder) for folder in folders}
        sample = (arguments.sample, arguments.seed, arguments.sample_seconds)
        schemas = (
            maskbench.measure(programs, arguments.schemas, *sample) if arguments.schemas else None
        )
    results = Results(command(), hardware(), programs.versions, limits, measured, schemas, grown)
    page = report.render(results)
    print(page)
    arguments.output.mkdir(parents=True, exist_ok=True)
    (arguments.output / "benchmarks.md").write_text(page)
    plot.draw(results, arguments.output / report.PLOT)


if __name__ == "__main__":
    main()
