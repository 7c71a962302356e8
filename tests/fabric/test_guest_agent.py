# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The agent inside Soft-RoCE guests, against rxe's own counters and what the applications did."""

from collections.abc import Iterator

import pytest

import kernels
from fabric import Fabric, Guest, faults, traffic
from observer import Agent, Report, counting, findings, flow, sides

pytestmark = kernels.on_either("6.12")

SIZE = 4096
COUNT = 100
PACKETS = COUNT * SIZE // 1024  # at rxe's path MTU
DELAY_NS = 25_000_000


@pytest.fixture(params=[
    pytest.param("tc", marks=kernels.ON_TCX),
    pytest.param("xdp", marks=kernels.on("6.1", "the iWARP tests have XDP on 6.12")),
])
def agents(fabric: Fabric, request: pytest.FixtureRequest) -> Iterator[tuple[Agent, Agent]]:
    """In the client and in the server."""
    client, server = fabric.guests[:2]
    # Uses up QP numbers, or both ends would have the same and could be swapped unnoticed.
    traffic.misuse("write", client, client, count=1, ack_timeout=20).wait()
    with counting(Agent(fabric, client, request.param),
                  Agent(fabric, server, request.param)) as running:
        yield running


def perftest(operation: str, client: Guest, server: Guest, **options: object) -> list[Report]:
    """Runs it, and returns what identifies each of its flows."""
    result = traffic.perftest(operation, client, server, **{"size": SIZE, "count": COUNT} | options)
    src, dst = (client.ip6, server.ip6) if options.get("ipv6") else (client.ip, server.ip)
    return [{"src": src, "src_qpn": local, "dst": dst, "dst_qpn": remote}
            for local, remote in traffic.queue_pairs(result.wait().stdout)]


def sent_and_received(report: Report, guest: Guest) -> tuple[int, int]:
    """By the flows, which leave out the CM's packets."""
    sent = received = 0
    for each in report["flows"]:
        ours = each["src"] in (guest.ip, guest.ip6)
        sent += each["request_packets" if ours else "response_packets"]
        received += each["response_packets" if ours else "request_packets"]
    return sent, received


def test_healthy_traffic_is_counted_as_rxe_counts_it(agents: tuple[Agent, Agent]) -> None:
    client, server = (agent.guest for agent in agents)
    before = {guest: guest.counters() for guest in (client, server)}
    moved = {"packets": PACKETS, "bytes": COUNT * SIZE}
    runs = [
        ("RC", "write", moved, perftest("write", client, server)),
        ("RC", "read_response", moved, perftest("read", client, server)),
        ("RC", "send", moved, perftest("send", client, server)),
        ("RC", "write", moved, perftest("write", client, server, ipv6=True)),
        ("RC", "write", moved, perftest("write", client, server, options=["-q", 4])),
    ]
    for agent in agents:
        report = agent.report()
        grown = agent.guest.growth(before[agent.guest])
        assert sent_and_received(report, agent.guest) == (grown["sent_pkts"], grown["rcvd_pkts"])
        assert len(report["flows"]) == 8
        for transport, operation, volume, names in runs:
            for name in names:
                found = flow(report, transport=transport, **name)
                assert found["operations"][operation] == volume
                assert found["rtt_ns"]["samples"] > 0

    traffic.rping(client, server, size=64, count=10).wait()
    # rping does not print its QP numbers, but rxe hands them out in order.
    last = runs[-1][-1][-1]
    client_qpn, server_qpn = last["src_qpn"] + 1, last["dst_qpn"] + 1
    for agent in agents:
        report = agent.finish()
        grown = agent.guest.growth(before[agent.guest])
        packets = grown["sent_pkts"] + grown["rcvd_pkts"]
        print(f"{agent.guest}: {report['totals']['rdma_packets']} packets; rxe sent "
              f"{grown['sent_pkts']} and received {grown['rcvd_pkts']}")
        assert report["totals"]["rdma_packets"] == packets
        assert agent.metrics()["rdmascope_rdma_packets_total"] == packets
        assert report["findings"] == []
        assert len(report["flows"]) == 10
        out = flow(report, src=client.ip, src_qpn=client_qpn, dst_qpn=server_qpn, paired_by="cm")
        back = flow(report, src=server.ip, src_qpn=server_qpn, dst_qpn=client_qpn, paired_by="cm")
        assert out["operations"]["send"]["packets"] == back["operations"]["send"]["packets"] == 20
        for operation in ("write", "read_response"):
            assert back["operations"][operation] == {"packets": 10, "bytes": 640}


def test_a_delay_shows_in_the_rtt_and_loss_in_the_naks(fabric: Fabric,
                                                       agents: tuple[Agent, Agent]) -> None:
    client, server = (agent.guest for agent in agents)
    with faults.delay(server, DELAY_NS / 1e6):
        [delayed] = perftest("write", client, server, size=512, count=40, depth=1)
    before = server.counters()
    with faults.loss(fabric, client, server, 5) as loss:
        [lossy] = perftest("write", client, server, depth=8, ack_timeout=16)
    naks = server.growth(before)["out_of_seq_request"]
    at_client, at_server = reports = [agent.finish() for agent in agents]

    # The delay is in the server's qdisc, which an ACK enters after the egress hook.
    whole, turnaround = (flow(report, **delayed) for report in reports)
    print(f"RTT {whole['rtt_ns']}, turnaround {turnaround['rtt_ns']}")
    assert (whole["rtt_vantage"], turnaround["rtt_vantage"]) == ("requester", "responder")
    assert whole["rtt_ns"]["samples"] == turnaround["rtt_ns"]["samples"] == 40
    assert turnaround["rtt_ns"]["min"] < DELAY_NS <= whole["rtt_ns"]["min"]

    print(f"{loss.hits()} drops, out_of_seq_request {naks}, NAKs",
          [report["totals"]["naks_sequence"] for report in reports])
    assert naks > 0
    for agent, report in zip(agents, reports):
        assert flow(report, **lossy)["naks_sequence"] == report["totals"]["naks_sequence"] == naks
        assert agent.metrics()["rdmascope_naks_sequence_total"] == naks
        assert set(findings(report)) - {"timeout-retransmit"} == {"packet-loss"}
    sent, arrived = (flow(report, **lossy) for report in reports)
    assert sent["retransmitted"] == sent["request_packets"] - PACKETS
    assert arrived["request_packets"] == sent["request_packets"] - loss.hits()
    assert sides(at_client)["packet-loss"] == "responder"
    assert sides(at_server)["packet-loss"] == "requester"


def test_unreliable_transports_have_flows_and_no_rtt(fabric: Fabric) -> None:
    client, server = fabric.guests[:2]
    with counting(Agent(fabric, client)) as [agent]:
        before = client.counters()
        [connected] = perftest("write", client, server, count=20, options=["-c", "UC"])
        [datagram] = perftest("send", client, server, size=512, count=20, options=["-c", "UD"])
        report = agent.finish()
    assert report["totals"]["rdma_packets"] == client.growth(before)["sent_pkts"] == 100
    assert report["findings"] == []
    # Nothing answers UC, and only a datagram names its source QP.
    uc = flow(report, transport="UC", **connected | {"src_qpn": None})
    ud = flow(report, transport="UD", **datagram)
    assert uc["operations"] == {"write": {"packets": 80, "bytes": 20 * SIZE}}
    assert ud["operations"] == {"send": {"packets": 20, "bytes": 20 * 512}}
    assert uc["rtt_ns"] is None and ud["rtt_ns"] is None


def test_a_clock_that_steps_changes_no_measurement(fabric: Fabric) -> None:
    client, server = fabric.guests[:2]
    with counting(Agent(fabric, client, options=["--max-flows", 256])) as [agent]:
        with traffic.perftest("write", client, server, size=SIZE, count=10**6):
            seen = [agent.report()]
            for step in ("-1 year", "+2 years", "-1 year"):
                client.run(["date", "--set", step])
                seen.append(agent.report())
        last = agent.finish()
    years = [int(report["time"][:4]) for report in seen]
    assert years[1] < years[0] < years[2]
    packets = [report["totals"]["rdma_packets"] for report in seen]
    assert packets == sorted(packets) and packets[1] < packets[3]
    [written] = last["flows"]
    assert written["rtt_ns"]["max"] < 60e9 and written["first_seen"] < written["last_seen"]
    assert (written["restarts"], last["table"]["retired_flows"]) == (0, 0)
