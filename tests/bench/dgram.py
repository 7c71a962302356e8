# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Datagram-iWARP against sockets."""

import json
import subprocess
from collections.abc import Iterator
from statistics import median

from fabric import host
from table import Row

ROUNDS = 7
ON_LOOPBACK = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]


def against_sockets() -> Iterator[Row]:
    command = [*ON_LOOPBACK, str(host.program("rdmascope-perf")), "dgram", "--json"]
    rounds = [json.loads(subprocess.check_output(command))["runs"] for _ in range(ROUNDS)]
    for runs in zip(*rounds):
        name = f"{runs[0]['peers']} peers:"

        def row(what: str, key: str, other: str, scale: float, unit: str, most: float) -> Row:
            """The round whose ratio is the median."""
            return sorted((Row(f"{name} {what}", run["dgram"][key] / scale, run[other][key] / scale,
                               unit, most=most) for run in runs),
                          key=lambda each: each.ratio)[ROUNDS // 2]

        yield row("latency / bare UDP's", "p50_ns", "udp", 1e3, "us", 1.15)
        yield row("latency / TCP's", "p50_ns", "tcp", 1e3, "us", 1)
    yield row("memory / TCP's", "total_bytes", "tcp", 1e6, "MB", 0.7)
    yield Row(f"{name} memory for each further peer / the most allowed",
              median(run["dgram"]["further_peer_bytes"] for run in runs), 256, "B", most=1)
