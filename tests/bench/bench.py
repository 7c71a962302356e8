# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""`make bench`. Arguments choose benchmarks by name, and kernels by number."""

import sys
from collections.abc import Callable, Iterator

import control_cost
import dgram
import history
import indirect
import mpi_cost
import multicast
import observer_cost
import probe_cost
import rate_control
import trace_cost
from fabric import KERNELS, Fabric, boot
from table import Row

NATIVE: dict[str, Callable[[], Iterator[Row]]] = {
    "hooks": observer_cost.hooks,
    "read": observer_cost.reading,
    "agent": observer_cost.agent,
    "history": history.hours_kept,
    "turnover": observer_cost.turnover,
    "trace": trace_cost.per_call,
    "cache": rate_control.cache,
    "control-cost": control_cost.per_packet,
    "dgram": dgram.against_sockets,
    "mpi": mpi_cost.under_mpi,
}
# With the number of guests.
EMULATED: dict[str, tuple[Callable[[Fabric], Iterator[Row]], int]] = {
    "probe": (probe_cost.clean_path, 2),
    "limits": (rate_control.limits, 3),
    "carc": (rate_control.carc, 3),
    "indirect": (indirect.latency, 3),
    "churn": (indirect.churn, 3),
    "multicast": (multicast.against_unicast, 4),
    "groups": (multicast.many_groups, 4),
}


def show(title: str, rows: Iterator[Row]) -> int:
    """Returns the number of targets missed."""
    print(title, flush=True)
    missed = 0
    for row in rows:
        print(row, flush=True)
        missed += row.missed
    return missed


def main(chosen: list[str]) -> None:
    known = [*NATIVE, *EMULATED, *KERNELS]
    if not set(chosen) <= set(known):
        sys.exit(f"choose among: {' '.join(known)}")
    names = [name for name in chosen if name not in KERNELS] or known
    missed = sum(show(f"{name}, natively", run()) for name, run in NATIVE.items() if name in names)
    for kernel in [name for name in chosen if name in KERNELS] or KERNELS:
        for name, (measure, guests) in EMULATED.items():
            if name in names:
                with boot(kernel, (1,) * guests) as fabric:
                    missed += show(f"{name}, in emulated guests on Linux {kernel}", measure(fabric))
    print(f"Targets missed: {missed}")


if __name__ == "__main__":
    main(sys.argv[1:])
