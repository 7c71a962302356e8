# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What must not knock the agent over. STRESS=full, which `make stress` sets, gives full sizes."""

import contextlib
import json
import os
import random
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from namespace import command
from product import PATIENCE_SECONDS, TOOLS, Running, finding_ids, output, wait_until
from recorder import whole_lines

pytestmark = pytest.mark.slow

FULL = os.environ.get("STRESS") == "full"
CYCLES = 100 if FULL else 6
SHORT_LIVED = 1_000_000 if FULL else 20_000
MAX_FLOWS = 16384 if FULL else 256
ESTABLISHED = 64


def load(kind, qps, frames, *options):
    return [TOOLS / "qp-load", *map(str, [*options, "nic0-far", kind, qps, frames])]


def send(*arguments):
    subprocess.run(load(*arguments), check=True, timeout=10 * PATIENCE_SECONDS)


@contextlib.contextmanager
def steady_traffic():
    with subprocess.Popen(load("roce", ESTABLISHED, 10**7, "-r", 8192)) as sender:
        try:
            yield
        finally:
            sender.kill()


class Agent(Running):
    def __init__(self, folder, *options):
        self._metrics = folder / "rdma.prom"
        super().__init__("agent", "-i", "nic0", "--prometheus", self._metrics, "--socket",
                         folder / "s", "--max-flows", MAX_FLOWS, "--interval", 0.1, *options)

    def metrics(self):
        assert self.process.poll() is None, self.log()
        text = self._metrics.read_text() if self._metrics.exists() else ""
        return {name: float(value)
                for name, value in re.findall(r"^rdmascope_(\S+) (\S+)$", text, re.M)}

    def next_metrics(self):
        written = self._metrics.stat().st_mtime_ns
        wait_until(lambda: self._metrics.stat().st_mtime_ns != written, "an update")
        return self.metrics()

    def wait_for(self, name, value):
        """Returns the metrics, once that one has that value."""
        def matching():
            metrics = self.metrics()
            return metrics.get(name) == value and metrics
        return wait_until(matching, f"{name} to be {value}")


ESTABLISHED_PEER = '{src="10.0.0.1",dst="10.255.255.254"'


@pytest.mark.parametrize("kind, qps, frames", [
    pytest.param("roce", 10 * MAX_FLOWS, 20 * MAX_FLOWS, id="ten-times-the-table"),
    pytest.param("flood", 1, 40 * MAX_FLOWS, id="random-qp-numbers")])
def test_a_crowd_is_counted_and_displaces_nobody(tmp_path, cable, kind, qps, frames):
    half = 8 * ESTABLISHED
    with Agent(tmp_path, "--per-qp", "--max-series", 20000, "--idle-timeout", 3600) as agent:
        agent.wait_for("flows", 0)
        send("roce", ESTABLISHED, half)
        # The flood is between the very hosts that the established flows are.
        send(kind, qps, frames, "-f", 0 if kind == "flood" else 1000)
        send("roce", ESTABLISHED, half, "-s", half)
        metrics = agent.wait_for("rdma_packets_total", frames + 2 * half)
        assert "table-full" in agent.log()
    assert metrics["untracked_packets_total"] > frames / 2
    timed = [value for name, value in metrics.items()
             if name.startswith("qp_rtt_seconds_count" + ESTABLISHED_PEER)]
    assert timed == [half / ESTABLISHED] * ESTABLISHED


def test_short_lived_qps_leave_their_counts_and_nothing_else(tmp_path, cable):
    with Agent(tmp_path, "--idle-timeout", 0.2) as agent:
        agent.wait_for("flows", 0)
        send("roce", SHORT_LIVED, 2 * SHORT_LIVED, "-r", 40000)
        agent.wait_for("rdma_packets_total", 2 * SHORT_LIVED)
        metrics = agent.wait_for("flows", 0)
        assert metrics["rdma_packets_total"] == 2 * SHORT_LIVED
        assert metrics["request_packets_total"] == SHORT_LIVED
        print(f"{metrics['retired_flows_total']:.0f} flows retired, and "
              f"{metrics['untracked_packets_total']:.0f} packets untracked")
        tables = ("qp_places", "return_paths", "unmatched")
        wait_until(lambda: not any(map(entries_in, tables, [agent] * 3)),
                   "the tables to empty")


@pytest.mark.parametrize("idle_timeout", [60, 0.5], ids=["kept", "retired"])
def test_qps_that_rest_between_bursts_are_counted_once(tmp_path, cable, idle_timeout):
    """It starts with ACKs, which are kept apart and are added to their flows at each update."""
    qps, burst, start = 64, 1024, 16
    with Agent(tmp_path, "--idle-timeout", idle_timeout) as agent:
        agent.wait_for("flows", 0)
        for sent in range(burst, 4 * burst, burst):
            send("roce", qps, burst, "-s", start + sent - burst)
            agent.wait_for("rdma_packets_total", sent)
            for _ in range(4):
                assert agent.next_metrics()["rdma_packets_total"] == sent
            if idle_timeout < 1:
                agent.wait_for("flows", 0)


def bpf_objects(pid, kind):
    return {int(number) for path in Path(f"/proc/{pid}/fdinfo").iterdir()
            for number in re.findall(rf"^{kind}_id:\s+(\d+)", read_if_there(path), re.M)}


def read_if_there(path):
    with contextlib.suppress(FileNotFoundError):
        return path.read_text()
    return ""


def loaded(kind):
    return {each["id"]: each.get("name") for each in json.loads(command(f"bpftool -j {kind}"))}


def entries_in(name, agent):
    names = loaded("map")
    (number,) = (each for each in bpf_objects(agent.process.pid, "map") if names[each] == name)
    return len(json.loads(command(f"bpftool -j map dump id {number}")))


def test_being_killed_under_traffic_leaks_nothing_and_breaks_no_file(tmp_path, cable):
    chance, objects = random.Random(9), {"map": set(), "prog": set()}
    journal = tmp_path / "rdma.jsonl"
    with steady_traffic():
        for cycle in range(CYCLES):
            (tmp_path / "rdma.prom").unlink(missing_ok=True)
            hook = ("clsact", "tc", "clsact", "xdp")[cycle % 4]
            with Agent(tmp_path, "--jsonl", journal, "--hook", hook,
                       "--interval", 0.01) as agent:
                # Every third is killed at any point of its start.
                if cycle % 3 != 2:
                    agent.wait_for("flows", ESTABLISHED)
                    assert cable.near.programs("egress") == ["rdmascope_out"]
                if not cycle:
                    # Each file has a writer of its own, and this one may be behind.
                    wait_until(lambda: any(line["flows"] for line in whole_lines(journal, 1)),
                               "the flows to be recorded")
                time.sleep(chance.uniform(0, 0.5 if cycle % 3 == 2 else 0.05))
                for kind, seen in objects.items():
                    seen |= bpf_objects(agent.process.pid, kind)
                agent.finish(signal.SIGKILL, -signal.SIGKILL)
            if cycle % 3 != 2:
                subprocess.run(["promtool", "check", "metrics"], check=True,
                               input=(tmp_path / "rdma.prom").read_bytes())
    output("detach")
    assert not {"ingress", "egress", "xdp"} & set(cable.near.hooks())
    for kind, seen in objects.items():
        assert len(seen) >= CYCLES
        wait_until(lambda: not seen & set(loaded(kind)), f"every {kind} to be freed")
    assert set(os.listdir(tmp_path)) <= {"rdma.prom", "rdma.prom.new", "rdma.jsonl", "s",
                                         "s.lock", *(f"rdma.jsonl.{n}" for n in range(9))}
    report = json.loads(output("read", "--json", journal))
    assert report["totals"]["rdma_packets"] > 0 and "table-full" not in finding_ids(report)


def test_interfaces_that_keep_going_away_leak_no_descriptor(tmp_path):
    (tmp_path / "conf").write_text("interface = nic0\nhook = xdp\n")
    journal = tmp_path / "rdma.jsonl"

    def wait_for_interfaces(count):
        wait_until(lambda: [line for line in whole_lines(journal, 1)
                            if len(line["source"]["interfaces"]) == count], "the hooks to follow")

    with Running("agent", "--config", tmp_path / "conf", "--jsonl", journal, "--max-size", "64K",
                 "--socket", tmp_path / "s", "--max-flows", 256, "--interval", 0.02) as agent:
        held = None
        for _ in range(CYCLES):
            command("ip link add nic0 up type veth peer name nic0-far")
            command("ip link set nic0-far up")
            wait_for_interfaces(1)
            with steady_traffic():
                time.sleep(0.05)
                command("ip link delete nic0")
            wait_for_interfaces(0)
            held = held or agent.descriptors()
        wait_until(lambda: agent.descriptors() <= held, "no more descriptors than after one cycle")
        agent.finish(signal.SIGTERM)
