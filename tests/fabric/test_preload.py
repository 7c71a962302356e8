# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Unmodified programs under 'rdmascope run', on Soft-RoCE. A mock agent reads exact counts."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

import kernels
from control import controller, new_key
from fabric import Fabric, Guest, Process, Result, host, traffic, wait_until
from observer import counting

pytestmark = kernels.on_either("6.1")

PYTHON = ["/usr/bin/python3", "-B", "-S"]
SOCKET = "/tmp/mock.sock"
SIZE, COUNT = 3000, 100
# Bytes a second: far below what even an emulated guest can post.
RATE = 600_000


def mock_agent(guest: Guest) -> Process:
    guest.run(["rm", "-f", SOCKET])
    return guest.start([*PYTHON, "tests/verbs/mock_agent.py", SOCKET, RATE])


def withdrawn_qp(agent: Process, count: str, exactly: int) -> dict:
    """With -R, perftest has a second QP, on which it sends a few hundred bytes."""
    def matches() -> list[dict]:
        qps = map(json.loads, agent.stdout.split("\n")[1:-1])
        return [qp for qp in qps if qp[count] == exactly]

    wait_until(lambda: bool(matches()), f"a QP to go with {exactly} bytes {count}")
    return matches()[0]


def test_the_shim_follows_real_verbs(fabric: Fabric) -> None:
    client, server, spare = *fabric.guests[:2], fabric.guests[-1]
    rdmascope = host.program("rdmascope")
    under = [rdmascope, "run", "--hold", "--control-socket", SOCKET, "--"]
    scenarios = [*PYTHON, "tests/verbs/shim_scenarios.py", rdmascope, host.program("tests/puppet")]

    # Side by side, since most of the time goes on starting programs.
    with mock_agent(client) as sender, mock_agent(server) as receiver, \
            spare.start([*scenarios, spare.gid_index(spare.ip)]) as played:
        for agent in sender, receiver:
            agent.wait_for_output("listening")
        # The receive queue is shorter than the run, so it is both re-posted to and drained.
        runs = [{"options": ["-r", 32]}, {"options": ["-r", 32, "--use-srq"]}, {"cm": True}]
        for size, how in enumerate(runs, SIZE):
            traffic.perftest("send", client, server, size=size, count=COUNT, under=under,
                             **how).wait()
            sent = withdrawn_qp(sender, "completing", size * COUNT)
            received = withdrawn_qp(receiver, "processed", size * COUNT)
            assert sent["peer"] == f"::ffff:{server.ip}"
            assert received["peer"] == f"::ffff:{client.ip}"
            assert sent["silent"] == 0 and sent["held_posts"] > 0
        assert "passed" in played.wait().check().stdout


def exchange(first: Guest, second: Guest, under: Sequence[str | Path], send_depth: int,
             *options: str) -> list[Result]:
    """Each posts 1,536 messages and then polls. At a floor rate that would take minutes."""
    port = traffic.free_port()

    def start(guest: Guest, peer: Guest, order: str) -> Process:
        return guest.start([*under, host.program("tests/ring"), peer.ip, port, 1536, send_depth,
                            order, *options])

    with start(second, first, "later") as later:
        later.wait_for_output("listening")
        with start(first, second, "first") as earlier:
            return [each.wait(60).check() for each in (earlier, later)]


def test_an_exchange_does_not_stall_on_its_own_credits(fabric: Fabric) -> None:
    first, second = guests = fabric.guests[:2]
    options = ("--budget", 256 << 10, "--peer-key", new_key(fabric))
    as_on_irdma = ["env", f"LD_PRELOAD={host.program('tests/pathless.so')}"]
    under: list[str | Path] = [*as_on_irdma, host.program("rdmascope"), "run"]

    with counting(*(controller(fabric, guest, *options) for guest in guests)) as agents:
        for result in exchange(first, second, [*under, "--hold", "--"], 1536):
            # The others can come first, until both agents know of the sender's QP.
            assert re.fullmatch(r"rdmascope: 2 QPs enrolled; senders held by (tc and )?posts"
                                r"( and acks)? for [^;]+; posts held for [^;]+\n", result.stderr)
        # Here no post waits, but the completions that would make room for it do.
        for result in exchange(first, second, [*under, "--"], 16):
            assert "held by tc" in result.stderr
        earlier = len(agents[0].history())
        exchange(first, second, as_on_irdma, 1536, "library")
        inflows = [inflow for report in agents[0].history()[earlier:]
                   for inflow in report["control"]["inflows"]]
    assert (second.ip, first.ip, "posts") in [
        (inflow["src"], inflow["dst"], inflow["actuator"]) for inflow in inflows]
    # A loan does not hide it.
    assert max(inflow["backlog_bytes"] for inflow in inflows) > 512 << 10
