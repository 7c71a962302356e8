# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Three hosts' recordings of a job say which host was cut off. No RDMA interface is hooked."""

import contextlib
import json
import re
import subprocess

import kernels
from fabric import faults, traffic, wait_until
from host_agent import NOBODY, RDMASCOPE, Agent

pytestmark = kernels.on_either("6.12")


def has_failed(agent):
    return any(each["id"] == "retries-exceeded" for each in agent.snapshots()[-1]["findings"])


def test_a_host_that_is_cut_off_from_a_ring_is_named_first(fabric, tmp_path):
    guests = first, second, victim = fabric.guests[:3]
    with contextlib.ExitStack() as stack:
        agents = [stack.enter_context(Agent(guest, "-i", "lo")) for guest in guests]
        for agent in agents:
            agent.wait_until_started()
        ring = [stack.enter_context(traffic.misuse(
            "write", client, server, count=100000, size=64, ack_timeout=18, limit=300,
            options=["-i", 200], under=[*NOBODY, RDMASCOPE, "trace", "--"]))
            for client, server in zip(guests, [second, victim, first])]
        for link in ring:
            link.client.wait_for_output("under way")
        with faults.cable_loss(fabric, victim, "to", 100), \
                faults.cable_loss(fabric, victim, "from", 100):
            wait_until(lambda: all(map(has_failed, agents[1:])), "both of its links to fail")
        agents[0].wait_for("one more update")
        for agent in agents:
            agent.process.stop()

    paths = [tmp_path / f"{guest.name}.jsonl" for guest in guests]
    for path, agent in zip(paths, agents):
        path.write_text(agent.guest.run(["cat", agent.file]).stdout)
    page = tmp_path / "page.html"
    report = json.loads(subprocess.run([RDMASCOPE, "read", *paths, "--json", "--html", page],
                                       capture_output=True, check=True).stdout)
    timeline = report["timeline"]
    assert timeline["first_host"] == victim.name, timeline["verdict"]
    assert {each["host"] for each in timeline["entries"] if each["kind"] == "retries-exceeded"} \
        == {second.name, victim.name}
    assert {(qp["host"], qp["peer_host"]) for qp in report["qps"] if "peer_owner" in qp} \
        == {(one.name, other.name) for one in guests for other in guests if one is not other}
    body = re.sub(r"<[^>]*>", "", page.read_text())
    assert re.search(r"(\S+) failed first", body)[1] == victim.name
