# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Real Soft-RoCE packets that could get past the hooks."""

from fabric import Fabric, traffic, wait_until
from observer import Agent, counting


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
        wait_until(lambda: missed in agent.log, "the warning")
        agent.report()
        assert "receiver-not-ready" in agent.log
        last = agent.finish()
    assert last["ports"][0]["watched"] and last["totals"]["rdma_packets"] == 0
