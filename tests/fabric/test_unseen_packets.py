# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Real Soft-RoCE packets that could get past the hooks."""

import contextlib
import sys
from collections.abc import Iterator

import pytest

import kernels
from control import controller, limit, limits
from fabric import Fabric, Guest, host, traffic, wait_until
from observer import Agent, counting


@kernels.on_either("6.1")
def test_what_reaches_no_hook_is_judged_by_the_counters(fabric: Fabric) -> None:
    guest, peer = fabric.guests[:2]
    options = ["--max-flows", "256", "--host", "203.0.113.9"]
    with counting(Agent(fabric, guest, options=options)) as [agent]:
        # Neither the filter nor the CM's packets, which belong to no flow, look like a miss.
        traffic.rping(guest, peer, count=20).wait()
        assert agent.report()["ports"][0]["watched"]

        traffic.misuse("rnr", guest, guest, size=64, ack_timeout=20).wait()
        missed = "packets that the hooks on eth0 did not see"
        agent.allow_warnings(missed)
        agent.allow_warnings("the filter cannot apply to ports' counters")
        wait_until(lambda: missed in agent.log, "the warning")
        agent.report()
        assert "receiver-not-ready" in agent.log
        last = agent.finish()
    assert last["ports"][0]["watched"] and last["totals"]["rdma_packets"] == 0


@contextlib.contextmanager
def chain_enders(guest: Guest) -> Iterator[None]:
    script = host.CHECKOUT / "tests/tcx.py"
    with guest.start([sys.executable, script, "end-chains", guest.interface]) as holder:
        holder.wait_for_output("attached")
        yield


@kernels.ON_TCX
def test_a_tcx_program_hides_nothing_and_lifts_no_limit(fabric: Fabric) -> None:
    sender, receiver = fabric.guests[:2]
    if sender.run("uname -r").stdout.startswith("6.1."):
        pytest.skip("tcx came with Linux 6.6")
    size, count = 4096, 8

    def write_and_check(runs: int) -> None:
        traffic.perftest("write", sender, receiver, size=size, count=count).wait()
        assert limits(sender)[0]["bytes"] == runs * size * count
        assert agent.report()["totals"]["payload_bytes"] == runs * size * count

    with contextlib.ExitStack() as running:
        running.enter_context(chain_enders(sender))
        [agent] = running.enter_context(counting(controller(fabric, sender)))
        limit(sender, "set", "--dst", receiver.ip, "--rate", "2mbit")
        write_and_check(1)
        agent.allow_warnings("put ahead of")
        running.enter_context(chain_enders(sender))
        for whose in ("ours", "the control programs"):
            wait_until(lambda: f"put ahead of {whose}" in agent.log, "the programs to move up")
        # The first warning may have been of one way only.
        agent.report()
        write_and_check(2)
