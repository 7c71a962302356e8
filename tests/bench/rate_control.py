# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""How closely limits are kept, and what CARC does to a slow consumer's backlog."""

import json
import math
import signal
import subprocess
import time
from collections.abc import Iterator
from statistics import median
from typing import Literal

import control
from fabric import Fabric, Guest, host, traffic
from observer import Report, counting
from table import Row

MB = 1e6
LIMITS = (500_000, 1_000_000, 2_000_000)
SECONDS = 6

BUDGET = 1 << 20
SPEEDS = ("1mbps", "500kbps", "2mbps")
PHASES = ("--size", "16K", "--speed", ",".join(SPEEDS), "--phase", "24", "--settle", "4")
# In budgets. Delayed ACKs leave each QP a window of 128 packets that nothing holds back.
BACKLOG_BOUNDS = {"tc": 1.25, "posts": 1.25, "acks": 1.5}


def start(operation: Literal["write", "read"], client: Guest, server: Guest, size: int,
          total: float) -> traffic.Traffic:
    return traffic.perftest(operation, client, server, size=size, count=int(total // size),
                            ack_timeout=control.ACK_TIMEOUT)


def limits(fabric: Fabric) -> Iterator[Row]:
    sender, receiver, bystander = fabric.guests

    def held(what: str, rate: int, running: traffic.Traffic) -> Row:
        return Row(what, control.goodput(running.wait()) / MB, rate / MB, "MB/s", 0.95, 1.05)

    def bystander_speed() -> float:
        return control.goodput(start("write", sender, bystander, 65536, 10 * MB).wait()) / MB

    def speed_beside_a_limited_qp() -> float:
        """perftest spins, which would take half of the CPU. Stopped, its deep queue still goes."""
        def limited_bytes() -> int:
            return int(control.limits(sender)[0]["bytes"])

        control.limit(sender, "set", "--dst", receiver.ip, "--rate", f"{LIMITS[0]}bps")
        with traffic.perftest("write", sender, receiver, size=65536, count=10000, depth=512,
                              ack_timeout=control.ACK_TIMEOUT) as limited:
            while limited_bytes() < MB:
                time.sleep(0.2)
            limited.client.signal(signal.SIGSTOP)
            before, began = limited_bytes(), time.monotonic()
            speed = bystander_speed()
            limited_speed = (limited_bytes() - before) / (time.monotonic() - began)
            limited.client.signal(signal.SIGCONT)
        assert limited_speed > 0.8 * LIMITS[0], limited_speed
        control.limit(sender, "clear")
        return speed

    def beside_and_alone(what: str, least: float) -> Row:
        rounds = [(speed_beside_a_limited_qp(), bystander_speed()) for _ in range(3)]
        beside, alone = (median(column) for column in zip(*rounds))
        return Row(f"another QP, {what}: beside it / alone", beside, alone, "MB/s", least=least)

    with counting(control.controller(fabric, sender)) as [agent]:
        for rate in LIMITS:
            control.limit(sender, "set", "--dst", receiver.ip, "--rate", f"{rate}bps")
            for size in (4096, 65536):
                yield held(f"ib_write_bw at {size >> 10} KiB / its limit", rate,
                           start("write", sender, receiver, size, rate * SECONDS))
            yield held("ib_read_bw at 64 KiB / its limit", rate,
                       start("read", receiver, sender, 65536, rate * SECONDS))
        control.limit(sender, "clear")
        yield beside_and_alone("as fast as the emulated CPUs go", -math.inf)
        fabric.switch.run(["tc", "qdisc", "add", "dev", fabric.switch.port(bystander), "root",
                           "tbf", "rate", "24mbit", "burst", "32k", "limit", "4m"])
        yield beside_and_alone("on a link of 24 Mbit/s", 0.95)
        assert agent.finish()["control"]["qdisc_drops"] == 0


def compare(actuator: str, run: Report, baseline: Report) -> Iterator[Row]:
    for speed, phase, free in zip(SPEEDS, run["phases"], baseline["phases"]):
        name = f"by {actuator}, at {speed}:"
        yield Row(f"{name} p99 backlog / budget", phase["backlog_p99_bytes"] / MB, BUDGET / MB,
                  "MB", most=BACKLOG_BOUNDS[actuator])
        yield Row(f"{name} throughput / without CARC", phase["throughput_bytes_per_second"] / MB,
                  free["throughput_bytes_per_second"] / MB, "MB/s", least=0.95)
        yield Row(f"{name} arrivals / the consumer's speed", phase["arrival_bytes_per_second"] / MB,
                  phase["speed_bytes_per_second"] / MB, "MB/s", 0.9, 1.1)
        yield Row(f"{name} larger share / smaller", max(phase["shares"]), min(phase["shares"]), "",
                  most=1.1)
    yield Row(f"by {actuator}: median completion time without CARC / with",
              baseline["completion_p50_ns"] / 1e9, run["completion_p50_ns"] / 1e9, "s")


def carc(fabric: Fabric) -> Iterator[Row]:
    consumer, *senders = fabric.guests
    key = ("--peer-key", control.new_key(fabric))

    def measure(state: str, hold: bool = False) -> Report:
        [run] = control.runs(
            control.overload(consumer, senders, *PHASES, "--carc", state, hold=hold))
        return run

    baseline = measure("off")
    yield Row("without CARC: p99 backlog / budget",
              baseline["phases"][0]["backlog_p99_bytes"] / MB, BUDGET / MB, "MB", least=8)
    with counting(control.controller(fabric, consumer, "--budget", BUDGET, *key)):
        with counting(*(control.controller(fabric, sender, *key) for sender in senders)):
            yield from compare("tc", measure("on"), baseline)
            yield from compare("posts", measure("on", hold=True), baseline)
        yield from compare("acks", measure("on"), baseline)


def cache() -> Iterator[Row]:
    command = [str(host.program("rdmascope-perf")), "carc", "--native", "--json"]
    free, held = json.loads(subprocess.check_output(command))["runs"]
    yield Row("throughput with CARC / without", held["throughput_bytes_per_second"] / 1e9,
              free["throughput_bytes_per_second"] / 1e9, "GB/s")
    yield Row("median completion in a burst, without CARC / with",
              free["burst_completion_p50_ns"] / 1e6,
              held["burst_completion_p50_ns"] / 1e6, "ms")
    ring = json.loads(subprocess.check_output([*command, "--buffers", "ring"]))["runs"]
    for name, (free, held), least in (("pool", (free, held), 1.35), ("ring", ring, 0.95)):
        yield Row(f"a {name}, over all bursts: throughput with CARC / without",
                  held["overall_bytes_per_second"] / 1e9, free["overall_bytes_per_second"] / 1e9,
                  "GB/s", least=least)
