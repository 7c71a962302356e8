# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Open MPI over diwarp, against its own TCP. It runs itself again in a namespace for each part."""

import contextlib
import pickle
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import median

import mpi
from dgram import ON_LOOPBACK
from fabric import host
from namespace_hosts import NETWORK, Hosts
from table import Row

ROUNDS = 5
KIB, MIB = 1 << 10, 1 << 20
HPCC_INPUT = "/usr/share/doc/hpcc/examples/_hpccinf.txt"
HPCC_LINES = {"Ns": 1000, "Ps": 1, "Qs": 2}
MANY_RANKS = 64


def run(command: Sequence[str], folder: str | None = None) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True,
                          cwd=folder, timeout=600)
    assert not done.returncode, done.stdout + done.stderr
    return done


def over(transport: str, hosts: Hosts | None) -> list[str]:
    if not hosts:
        return mpi.over(transport)
    return [*mpi.over(transport, NETWORK), *hosts.mpirun_options(), "--bind-to", "none"]


def against_tcp(measure: Callable[[str], float], rounds: int = ROUNDS) -> tuple[float, float]:
    """They take turns."""
    ours, tcp = zip(*((measure("diwarp"), measure("tcp")) for _ in range(rounds)))
    return median(ours), median(tcp)


def netpipe_us(transport: str, size: int, repeats: int, hosts: Hosts | None = None) -> float:
    return mpi.microseconds_by_size(run([*over(transport, hosts), "-np", "2", *mpi.netpipe(
        "-l", size, "-u", size, "-n", repeats)]).stderr)[size]


@contextlib.contextmanager
def some_hosts(count: int, joins_datagrams: bool = False) -> Iterator[Hosts]:
    with (tempfile.TemporaryDirectory() as folder,
          Hosts(Path(folder), count, joins_datagrams) as hosts):
        yield hosts


def on_loopback() -> Iterator[Row]:
    yield Row("latency at 1 byte / TCP's", *against_tcp(lambda each: netpipe_us(each, 1, 20000)),
              "us", most=0.9)
    yield Row("bandwidth at 1 MiB / TCP's",
              *against_tcp(lambda each: MIB / netpipe_us(each, MIB, 300)), "MB/s", least=0.6)


def on_a_veth() -> Iterator[Row]:
    with some_hosts(2, joins_datagrams=True) as hosts:
        yield Row("the same at MTU 1500, with TCP's offloads off",
                  *against_tcp(lambda each: MIB / netpipe_us(each, MIB, 50, hosts)), "MB/s",
                  least=1)


def with_no_offload() -> Iterator[Row]:
    with some_hosts(2) as hosts:
        yield Row("the same with UDP's off too",
                  *against_tcp(lambda each: MIB / netpipe_us(each, MIB, 50, hosts)), "MB/s")


def all_to_all_command(start: list[str], ranks: int, size: int, rounds: int) -> list[str]:
    return [*start, *mpi.ON_A_BUSY_MACHINE, "-np", str(ranks),
            str(host.program("tests/all-to-all")), str(size), str(rounds)]


def all_to_all() -> Iterator[Row]:
    with some_hosts(8) as hosts:
        def row(what: str, size: int, rounds: int, most: float) -> Row:
            def seconds(transport: str) -> float:
                start = [*mpi.over(transport, NETWORK), *hosts.mpirun_options()]
                return float(run(all_to_all_command(start, 8, size, rounds)).stdout.split()[0])

            return Row(f"all-to-all of 8 hosts, {size // KIB} KiB{what}: time / TCP's",
                       *against_tcp(seconds, 3), "s", most=most)

        yield row("", KIB, 1000, 1.25)
        yield row("", 64 * KIB, 50, 1.25)
        hosts.lose(1, "udp, tcp")
        yield row(", 1% lost", KIB, 300, 1)
        yield row(", 1% lost", 64 * KIB, 10, 1)


def kernel_kb() -> int:
    """Sockets themselves are in the slab, and their queues are counted in pages."""
    slab = re.findall(r"SUnreclaim: +(\d+)", Path("/proc/meminfo").read_text())
    pages = re.findall(r" mem (\d+)", Path("/proc/net/sockstat").read_text())
    return int(slab[0]) + 4 * sum(map(int, pages))


def rank_kb(start: list[str], rounds: int) -> tuple[float, float]:
    """A rank's own memory, and its part of the kernel's."""
    time.sleep(2)  # The kernel frees the last job's memory late.
    before = kernel_kb()
    with subprocess.Popen(all_to_all_command(start, MANY_RANKS, 16 * KIB, rounds), text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
        assert job.stdout
        own = float(job.stdout.readline().split()[1])
        kernel = (kernel_kb() - before) / MANY_RANKS
        job.communicate("\n", timeout=300)
    return own, kernel


def memory() -> Iterator[Row]:
    """The least that such a job can take is that of one over TCP whose ranks hardly talk."""
    least = sum(rank_kb(mpi.over("tcp"), 0))
    ours, tcp = (sum(rank_kb(mpi.over(transport), 3)) for transport in ("diwarp", "tcp"))
    loaded = sum(rank_kb(mpi.over("diwarp"), 0))
    yield Row(f"memory that talking to {MANY_RANKS - 1} ranks adds to each / TCP's",
              ours - loaded, tcp - least, "kB", most=0.5)
    yield Row("  the same, with what loading libfabric takes", ours - least, tcp - least, "kB",
              most=0.5)


def hpcc() -> Iterator[Row]:
    def seconds(transport: str) -> float:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "hpccinf.txt").write_text(re.sub(
                r"^\d+ +(Ns|Ps|Qs)$", lambda line: f"{HPCC_LINES[line[1]]} {line[1]}",
                Path(HPCC_INPUT).read_text(), flags=re.M))
            began = time.monotonic()
            run([*mpi.over(transport), "-np", "2", "hpcc"], folder)
            report = Path(folder, "hpccoutf.txt").read_text()
        assert "\nSuccess=1\n" in report and "FAILED" not in report, report
        return time.monotonic() - began

    yield Row("hpcc, which passes its checks: time / TCP's", *against_tcp(seconds, 1), "s")


PARTS = [on_loopback, on_a_veth, with_no_offload, all_to_all, memory, hpcc]


def under_mpi() -> Iterator[Row]:
    for part in PARTS:
        yield from pickle.loads(subprocess.check_output(
            [*ON_LOOPBACK, sys.executable, __file__, part.__name__]))


if __name__ == "__main__":
    (chosen,) = (part for part in PARTS if part.__name__ == sys.argv[1])
    pickle.dump(list(chosen()), sys.stdout.buffer)
