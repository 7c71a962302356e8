# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Limits on real QPs. A slow machine can only send less, so these check no least speed."""

import kernels
from control import controller, goodput, limit, limits, root_qdisc
from fabric import Fabric, host, traffic, wait_until
from observer import counting, flow

RATE = 250_000
SIZE = 16384
COUNT = 16
TOTAL = SIZE * COUNT
# Beyond the rate, the first packet goes free and a sender may catch up on 20 ms.
ALLOWANCE = 1.1


@kernels.on_both("fq, the hooks and the way that rxe sends all differ")
def test_a_limit_holds_writes_and_reads_and_spares_other_traffic(fabric: Fabric) -> None:
    sender, receiver, bystander = fabric.guests[:3]
    with counting(controller(fabric, sender)) as [agent]:
        limit(sender, "set", "--dst", receiver.ip, "--rate", "2mbit")
        written = traffic.perftest("write", sender, receiver, size=SIZE, count=COUNT).wait()
        read = traffic.perftest("read", receiver, sender, size=SIZE, count=COUNT).wait()
        traffic.perftest("write", sender, bystander, size=SIZE, count=COUNT).wait()
        [shown] = limits(sender)
        assert (shown["bytes"], shown["excess_bytes"], shown["met"]) == (2 * TOTAL, 0, True)
        assert max(goodput(written), goodput(read)) < RATE * ALLOWANCE

        # rxe numbers its QPs in order, so this is the first of the next two.
        [(last, _)] = traffic.queue_pairs(read.stdout)
        limit(sender, "clear")
        limit(sender, "set", "--dst", receiver.ip6, "--qpn", last + 1, "--rate", "8mbit")
        traffic.perftest("write", sender, receiver, size=SIZE, count=COUNT, ipv6=True,
                         options=["-q", 2]).wait()
        assert [each["bytes"] for each in limits(sender)] == [TOTAL]
        report = agent.finish()

    assert report["findings"] == []
    assert report["totals"]["retransmitted"] == report["control"]["qdisc_drops"] == 0
    # Packets waited for 200 ms or more, behind the 48 to 64 that rxe hands to the qdisc.
    [(src_qpn, _)] = traffic.queue_pairs(written.stdout)
    assert flow(report, src=sender.ip, src_qpn=src_qpn)["rtt_ns"]["p50"] < 100e6


@kernels.on("6.12", "there a drop in fq fails the QP at once")
def test_a_limit_below_the_floor_is_not_met_and_fails_no_qp(fabric: Fabric) -> None:
    sender, receiver = fabric.guests[:2]
    with counting(controller(fabric, sender, ack_timeout=15)):
        warning = limit(sender, "set", "--dst", receiver.ip, "--rate", "8kbit").stderr
        assert "will exceed this" in warning and "134 ms" in warning
        # At the rate that was asked for, one message would outlast all of these retries.
        result = traffic.misuse("write", sender, receiver, size=65536, count=30, ack_timeout=17)
        assert traffic.outcome(result.wait()) == (30, "success")
        wait_until(lambda: not limits(sender)[0]["met"], "the verdict")
        assert "floor rates" in limit(sender, "list").stdout


@kernels.on_either("6.1")
def test_a_limit_holds_iwarp_and_no_other_tcp(fabric: Fabric) -> None:
    sender, receiver = fabric.guests[:2]
    for guest in (sender, receiver):
        guest.use("siw")
    with counting(controller(fabric, sender)):
        limit(sender, "set", "--dst", receiver.ip, "--rate", "2mbit")
        sender.run(["bash", "-c", f"echo > /dev/tcp/{receiver.ip}/9"], check=False)
        assert limits(sender)[0]["bytes"] == 0
        result = traffic.rping(sender, receiver, size=50000, count=8).wait()
        [shown] = limits(sender)
    assert result.status == 0
    # Each round has the server READ the client's buffer.
    assert 8 * 50000 < shown["bytes"] < 8 * 50000 * 1.05
    assert shown["throttled_ns"] > 0 == shown["excess_bytes"]


@kernels.ON_FILTERS
def test_the_qdisc_is_left_alone_or_put_back_even_after_a_kill(fabric: Fabric) -> None:
    sender, receiver = fabric.guests[:2]
    slow = ("set", "--dst", receiver.ip, "--rate", "80kbit")
    default = root_qdisc(sender)
    with counting(controller(fabric, sender, manage_qdisc=False)):
        for qdisc, cause in ((None, "does not have the fq qdisc"), ("fq", "would drop"),
                             ("fq flow_limit 9000 horizon 1s horizon_cap", "horizon")):
            if qdisc:
                sender.run(f"tc qdisc replace dev eth0 root {qdisc}")
            refusal = limit(sender, *slow, check=False)
            assert refusal.status == 1 and cause in refusal.stderr
            assert "--manage-qdisc" in refusal.stderr
    sender.run("tc qdisc del dev eth0 root")
    with counting(controller(fabric, sender)):
        assert root_qdisc(sender).startswith("qdisc fq ")
    assert root_qdisc(sender) == default

    sender.run("tc qdisc replace dev eth0 root handle 5: pfifo limit 12345")
    chosen = root_qdisc(sender)
    with counting(controller(fabric, sender)) as [agent]:
        limit(sender, *slow)
        # Under the limit and its floor, this would take two minutes.
        with traffic.perftest("write", sender, receiver, count=300, limit=45) as running:
            wait_until(lambda: limits(sender)[0]["delayed_packets"] > 0, "paced traffic")
            agent.kill()
            running.wait()
    assert "restored its qdisc" in sender.run([host.program("rdmascope"), "detach"]).stdout
    assert root_qdisc(sender) == chosen
    assert "rdmascope" not in sender.run("tc filter show dev eth0 egress").stdout
