# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What 'rdmascope trace' adds to a post and to a poll, on the fake libibverbs."""

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

from fabric import host
from table import Row

RUNS = 5
# With the most nanoseconds that tracing may add.
CASES = {
    "plain": ("a post and its poll", 30),
    "built": ("the same by ibv_wr_*()", 30),
    "shared": ("the same on a QP that threads share", 30),
    "empty": ("an empty poll", 5),
}


def times(*under: str | Path) -> dict[str, float]:
    worker = host.program("tests/worker")
    lines = subprocess.check_output(
        [*under, worker, "1", "cost"], text=True,
        env={**os.environ, "LD_LIBRARY_PATH": str(Path(worker).parent / "fake-verbs")})
    return {name: float(ns) for name, ns in map(str.split, lines.splitlines())}


def per_call() -> Iterator[Row]:
    """The best of several runs, taken in turn."""
    runs = [(times(), times(host.program("rdmascope"), "trace", "-o", os.devnull, "--"))
            for _ in range(RUNS)]
    for case, (what, most_ns) in CASES.items():
        alone, traced = (min(run[case] for run in each) for each in zip(*runs))
        yield Row(f"{what}, traced / not", traced, alone, "ns", most=1 + most_ns / alone)
