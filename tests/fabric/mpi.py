# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Open MPI's command lines, and what NetPIPE prints."""

import re

from fabric import host

TUNING = host.CHECKOUT / "lib/dgram/diwarp.conf"
ON_A_BUSY_MACHINE = ["--oversubscribe", "--bind-to", "none", "--mca", "mpi_yield_when_idle", "1"]


def over(transport: str, interface: str = "lo") -> list[str]:
    """`transport` is "diwarp", or "tcp" for Open MPI's own."""
    common = ["mpirun", "--allow-run-as-root"]
    if transport == "tcp":
        return [*common, "--mca", "pml", "ob1", "--mca", "btl", "tcp,self",
                "--mca", "btl_tcp_if_include", interface]
    return [*common, "--tune", str(TUNING), "-x", f"FI_PROVIDER_PATH={host.BUILD.resolve()}"]


def netpipe(*options: str | int) -> list[str]:
    return ["NPopenmpi", "-p", "0", "-o", "/dev/null", *map(str, options)]


def microseconds_by_size(output: str) -> dict[int, float]:
    return {int(size): float(time)
            for size, time in re.findall(r"(\d+) bytes .* in +([\d.]+) usec", output)}
