"""How much more a mask and an accept cost from Python than from Rust."""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from workloads import documents, llama3, read_ids

import cfgzip_rs

ROUNDS = 101


def python_step(artifact: cfgzip_rs.Artifact, ids: list[int], bitmask: Any) -> float:
    matcher = artifact.matcher()
    start = time.perf_counter_ns()
    for token in ids:
        matcher.fill_bitmask(bitmask)
        if not matcher.accept(token):
            raise SystemExit(f"token {token} was refused")
    return (time.perf_counter_ns() - start) / len(ids)


def measure(steps: Path, artifact: cfgzip_rs.Artifact, document: Path) -> list[float]:
    """The median nanoseconds from Rust, with a NumPy array, and with a tensor. They take turns."""
    ids = read_ids(document)
    array = np.zeros((1, artifact.bitmask_words), np.int32)
    rounds = []
    with tempfile.NamedTemporaryFile() as file:
        artifact.save(file.name)
        pipe = subprocess.PIPE
        with subprocess.Popen([steps, file.name, document], stdin=pipe, stdout=pipe) as rust:
            assert rust.stdin and rust.stdout
            for _ in range(ROUNDS):
                os.write(rust.stdin.fileno(), b"\n")
                times = [float(rust.stdout.readline())]
                times += [python_step(artifact, ids, b) for b in (array, torch.from_numpy(array))]
                rounds.append(times)
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", type=Path, help="the built example `steps` of cfgzip-python")
    parser.add_argument("workloads", type=Path, nargs="+", help="folders of a grammar and its ids")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    vocabulary = llama3()
    print(
        "| Document | Rust, ns | More from Python: NumPy array | torch tensor |\n|---|---|---|---|"
    )
    for workload in arguments.workloads:
        artifact = cfgzip_rs.compile(workload / "grammar.gbnf", vocabulary)
        for document in documents(workload):
            rust, array, tensor = measure(arguments.steps, artifact, document)
            name = f"{workload.name}/{document.stem}"
            print(f"| {name} | {rust:.0f} | {array - rust:.0f} | {tensor - rust:.0f} |")


if __name__ == "__main__":
    main()
