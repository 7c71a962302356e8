# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What observing costs: for each packet on a hook, for a capture, and in the agent."""

import contextlib
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from fabric import host
from table import Row

ON_A_VETH = ["unshare", "--net", "sh", "-ec", """
    echo 1 > /proc/sys/net/ipv6/conf/default/disable_ipv6
    ip link add near up type veth peer name far
    ip link set far up
    exec "$@"
""", "-"]
MIB = 1 << 20
BITS_A_PACKET = 8 * 4096
AGENT_SECONDS = 20

Command = Sequence[str | int | Path]


def words(command: Command) -> list[str]:
    return list(map(str, command))


def hook_row(what: str, hook: str, kind: str, qps: int, most: float, ring_bytes: int = 0,
             queues: int = 1) -> Row:
    """The round whose ratio is the median."""
    output = subprocess.check_output(words(
        [*ON_A_VETH, host.program("tests/hook-cost"), "near", "far", hook, kind, qps,
         ring_bytes, queues]), text=True)
    rounds = [Row(f"{hook}, {what} / the floor", ours - empty, floor - empty, "ns", most=most)
              for empty, floor, ours in (map(float, line.split()) for line in output.splitlines())]
    return sorted(rounds, key=lambda row: row.ratio)[len(rounds) // 2]


def hooks() -> Iterator[Row]:
    for hook in ("tc", "xdp"):
        for qps, most in ((1, 1), (1000, 1), (50000, 1.25)):
            row = hook_row(f"WRITEs on {qps} QPs", hook, "roce", qps, most)
            yield row
            yield Row(f"  {1e3 / row.value:.1f} million packets a second: at 4096 bytes / 400 Gb/s",
                      BITS_A_PACKET / row.value, 400, "Gb/s")
        yield hook_row("SENDs on 1000 QPs", hook, "send", 1000, 1)
        for what, kind in (("READs", "read"), ("ECN-marked WRITEs", "marked"),
                           ("WRITEs inside ERSPAN", "erspan")):
            yield hook_row(f"{what} on 1000 QPs", hook, kind, 1000, 1.5)
        on, off = (hook_row("", hook, "roce", 1000, 0, ring).value for ring in (32 * MIB, 0))
        yield Row(f"{hook}, WRITEs on 1000 QPs: the ring of headers on / off", on, off, "ns",
                  most=2)
        yield hook_row("other UDP", hook, "udp", 1000, 0.25)
        yield hook_row("other TCP", hook, "tcp", 1000, 1)
    # At XDP a veth picks its queue by a hash, and not by the CPU that sends.
    two, one = (hook_row("", "tc", "roce", 1000, 0, queues=queues).ratio for queues in (2, 1))
    yield Row("tc, WRITEs on 1000 QPs: a packet on two queues / on one", two, one, "floors",
              most=1.25)


class Cost(NamedTuple):
    seconds: float
    peak_mib: float
    cpu_seconds: float


def cost_of(command: Command) -> Cost:
    began = time.monotonic()
    timed = subprocess.run(words(["/usr/bin/time", "-f", "%M %U %S", *command]), check=True,
                           stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    kib, user, system = map(float, timed.stderr.split()[-3:])
    return Cost(time.monotonic() - began, kib / 1024, user + system)


def median_costs(*commands: Command) -> list[Cost]:
    """They take turns."""
    rounds = [[cost_of(command) for command in commands] for _ in range(7)]
    return [Cost._make(median(part) for part in zip(*costs)) for costs in zip(*rounds)]


@contextlib.contextmanager
def capture(qps: int, frames: int, qps_a_host: int = 200, captured: int = 96) -> Iterator[Command]:
    """Gives the command that reads it, whose last word is the file."""
    with tempfile.NamedTemporaryFile(suffix=".pcap") as file:
        subprocess.run(words([host.program("tests/qp-load"), "-c", captured, "-h", qps_a_host, "-",
                              "roce", qps, frames]), stdout=file, check=True)
        os.fsync(file)
        command: Command = [host.program("rdmascope"), "read", "--max-flows", max(qps, 16384),
                            file.name]
        report = subprocess.check_output(words(command), text=True)
        assert f": {frames} RDMA packets in {qps} flows" in report, report
        yield command


def discarding(read: Command) -> Command:
    """No frame passes its filter, which is the quickest way that it has."""
    return ["tcpdump", "-Z", "root", "-r", read[-1], "-w", "/dev/null", "less 0"]


def against_tcpdump(what: str, ours: Cost, theirs: Cost) -> Iterator[Row]:
    yield Row(f"{what} / tcpdump discarding them", ours.seconds, theirs.seconds, "s", most=1)
    yield Row("  the same in CPU time", ours.cpu_seconds, theirs.cpu_seconds, "s", most=1.5)


def all_to_all() -> Iterator[Row]:
    """As many flows as among 512 hosts, and like them each between two hosts of its own."""
    flows = 512 * 511
    with capture(flows, 8 * flows, qps_a_host=1) as plain:
        as_json, as_text = median_costs([*plain, "--json"], plain)
    yield Row(f"--json with {flows} flows / without: time", as_json.seconds, as_text.seconds, "s",
              most=1.3)
    yield Row("memory for each of those flows / 1.5 kB", as_text.peak_mib * MIB / flows / 1000, 1.5,
              "kB", most=1)


def rotated_parts() -> Iterator[Row]:
    """Unless their names say that they are one series, they could be from several points."""
    with tempfile.TemporaryDirectory() as folder:
        series = [Path(folder, f"ring.pcap{part}") for part in range(4)]
        others = [Path(folder, f"{part}.pcap") for part in range(4)]
        for part, (path, other) in enumerate(zip(series, others)):
            with path.open("wb") as file:
                subprocess.run(words([host.program("tests/qp-load"), "-c", 96, "-s", part * 10**6,
                                      "-", "roce", 1000, 10**6]), stdout=file, check=True)
            other.hardlink_to(path)
        read = words([host.program("rdmascope"), "read"])
        ours, named = median_costs(read + words(others), read + words(series))
    yield Row("four parts with any names / named as by tcpdump -C: time", ours.seconds,
              named.seconds, "s")


def reading() -> Iterator[Row]:
    with capture(1000, 10**7, captured=512) as whole:
        ours, theirs = median_costs(whole, discarding(whole))
    yield from against_tcpdump("10 million whole frames", ours, theirs)
    with capture(1000, 10**7) as long, capture(1000, 10**6) as short:
        ours, theirs, tenth = median_costs(long, discarding(long), short)
    yield from against_tcpdump("those cut to 96 bytes", ours, theirs)
    yield Row("ten times the packets: memory", ours[1], tenth[1], "MiB", most=1.1)
    yield Row("ten times the packets: time", ours[0], tenth[0], "s", most=11)
    for what, qps_a_host in (("flows", 200), ("peers", 1)):
        with (capture(50000, 10**6, qps_a_host) as many, capture(5000, 10**5, qps_a_host) as few):
            more, fewer = median_costs(many, few)
        yield Row(f"ten times the {what}, with their packets: time", more[0], fewer[0], "s",
                  most=11)
    yield from all_to_all()
    yield from rotated_parts()
    yield from paging()


def paging() -> Iterator[Row]:
    for qps in (1000, 100000):
        with capture(qps, 10**6) as plain, tempfile.TemporaryDirectory() as folder:
            page = Path(folder, "page.html")
            ours, without = median_costs([*plain, "--html", str(page)], plain)
            size = page.stat().st_size / 1e6
        yield Row(f"--html with {qps} flows / without: time", ours[0], without[0], "s", most=3)
    yield Row("that page's size / 5 MB", size, 5, "MB", most=1)


def cpu_seconds(pid: int) -> float:
    return sum(int(path.read_text().split()[0])
               for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def memory_mib(pid: int) -> float:
    """Its peak resident size, and what the kernel has charged for its maps and programs."""
    resident = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    locked = [size for path in Path(f"/proc/{pid}/fdinfo").iterdir()
              for size in re.findall(r"memlock:\s+(\d+)", path.read_text())]
    return (int(resident[0]) * 1024 + sum(map(int, locked))) / MIB


@contextlib.contextmanager
def running_agent(max_flows: int, *options: str | int) -> Iterator[tuple[int, Path]]:
    """Gives its process id and its metrics."""
    with tempfile.TemporaryDirectory() as folder, subprocess.Popen(words([
            *ON_A_VETH, host.program("rdmascope"), "agent", "-i", "near",
            "--max-flows", max_flows, "--prometheus", f"{folder}/out.prom",
            "--socket", f"{folder}/socket", *options]), stderr=subprocess.DEVNULL) as agent:
        try:
            metrics = Path(folder, "out.prom")
            while agent.poll() is None and not metrics.exists():
                time.sleep(0.1)
            yield agent.pid, metrics
        finally:
            agent.terminate()


def load_beside(pid: int, options: Command, kind: str, qps: int, frames: int) -> list[str]:
    return words(["nsenter", f"--net=/proc/{pid}/ns/net", host.program("tests/qp-load"), *options,
                  "far", kind, qps, frames])


def agent_costs(qps: int, max_flows: int) -> tuple[float, float]:
    """Percent of a core, and MiB. Every QP has round trips in every interval."""
    rate = max(4 * qps, 4096)
    with (running_agent(max_flows, "--interval", 1) as (pid, metrics),
          subprocess.Popen(load_beside(pid, ["-r", rate], "roce", qps,
                                       rate * (AGENT_SECONDS + 5)))):
        time.sleep(4)
        before = cpu_seconds(pid)
        time.sleep(AGENT_SECONDS)
        percent = 100 * (cpu_seconds(pid) - before) / AGENT_SECONDS
        assert f"\nrdmascope_flows {qps}\n" in metrics.read_text()
        return percent, memory_mib(pid)


def cluster_cost(qps: int, qps_a_peer: int, resting: bool = False) -> float:
    """Percent of a core, with a recording too. Each QP has round trips always, or only at first."""
    # Past the updates that meet the flows or see them stop, and half way to the next.
    settling = 12.5 if resting else 7.5
    with (tempfile.TemporaryDirectory() as folder,
          running_agent(qps, "--jsonl", f"{folder}/out.jsonl") as (pid, metrics),
          subprocess.Popen(load_beside(pid, ["-r", qps, "-h", qps_a_peer], "roce", qps,
                                       qps * (4 if resting else AGENT_SECONDS + 8)))):
        time.sleep(settling)
        before = cpu_seconds(pid)
        time.sleep(AGENT_SECONDS)
        assert f"\nrdmascope_flows {qps}\n" in metrics.read_text()
        return 100 * (cpu_seconds(pid) - before) / AGENT_SECONDS


def turnover() -> Iterator[Row]:
    """By a fifth of the way the table has been full, and has been emptied again."""
    for what, kind in (("a million short-lived QPs", "roce"), ("2 million random QPNs", "flood")):
        with running_agent(16384, "--interval", 1, "--idle-timeout", 1) as (pid, _):
            memory = []
            for fifth in range(5):
                subprocess.run(load_beside(pid, ["-r", 50000, "-s", fifth * 400_000], kind, 10**6,
                                           400_000), check=True)
                memory.append(memory_mib(pid))
        yield Row(f"{what}: memory at the end / after a fifth", memory[-1], memory[0], "MiB",
                  most=1.1)


def agent() -> Iterator[Row]:
    for qps, max_flows, percent, mib in ((50000, 50000, 5, 200), (100, 1024, 0.3, 30)):
        cpu, memory = agent_costs(qps, max_flows)
        name = f"{qps} QPs, --max-flows {max_flows}:"
        yield Row(f"{name} CPU / the most allowed", cpu, percent, "%", most=1)
        yield Row(f"{name} memory / the most allowed", memory, mib, "MiB", most=1)
    busy = cluster_cost(50000, 8)
    yield Row("50000 QPs of 6250 peers, with a recording, every 5 s: CPU / the most allowed",
              busy, 5, "%", most=1)
    yield Row("  the same while they rest / while all send", cluster_cost(50000, 8, resting=True),
              busy, "%")
