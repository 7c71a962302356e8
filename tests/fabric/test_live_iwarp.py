# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Soft iWARP, seen from inside both guests and from both their switch ports at once."""

import contextlib
from collections.abc import Iterator

import pytest

import kernels
from fabric import Fabric, Guest, faults, traffic
from observer import Agent, Observer, Report, Watch, counting, findings, flow, sides

pytestmark = kernels.on_either("6.1")

ROUNDS = 10
PING_SIZE = 20000
WRITES = 30
WRITE_SIZE = 65536
PLACES = ("in the client", "at the client's port", "at the server's port", "in the server")


@contextlib.contextmanager
def patient_tcp(guest: Guest) -> Iterator[None]:
    """Keeps TCP from taking a pause of an emulated CPU for a loss."""
    def configure(timeout: str, probes: int) -> None:
        guest.run(f"ip route change 192.0.2.0/24 dev {guest.interface} {timeout} && "
                  f"echo {probes} > /proc/sys/net/ipv4/tcp_early_retrans")

    configure("rto_min 2s", 0)
    try:
        yield
    finally:
        configure("", 3)


@contextlib.contextmanager
def large_fpdus(guest: Guest) -> Iterator[None]:
    guest.run("echo 1 > /sys/module/siw/parameters/try_gso")
    try:
        yield
    finally:
        guest.run("echo 0 > /sys/module/siw/parameters/try_gso")


def resent_segments(guest: Guest) -> int:
    lines = guest.run(["grep", "^Tcp:", "/proc/net/snmp"]).stdout.splitlines()
    names, values = (line.split() for line in lines)
    return int(values[names.index("RetransSegs")])


@pytest.fixture(params=[
    pytest.param("tc", marks=kernels.on("6.1", "the RoCE tests have tc on 6.12")),
    pytest.param("xdp", marks=kernels.on("6.12", "the RoCE tests have XDP on 6.1")),
])
def observers(fabric: Fabric, request: pytest.FixtureRequest) -> Iterator[list[Observer]]:
    """In the order of PLACES."""
    client, server = fabric.guests[:2]
    for guest in (client, server):
        guest.use("siw")
    hook = request.param
    with (patient_tcp(client), patient_tcp(server),
          counting(Agent(fabric, client, hook), Watch(fabric, client, hook=hook),
                   Watch(fabric, server, hook=hook), Agent(fabric, server, hook)) as running):
        yield running


def run_applications(client: Guest, server: Guest) -> None:
    traffic.rping(client, server, size=PING_SIZE, count=ROUNDS).wait()
    traffic.perftest("write", client, server, size=WRITE_SIZE, count=WRITES).wait()


def check_operations(report: Report, client: Guest, server: Guest) -> None:
    def volume(found: Report, operation: str) -> int:
        return found["operations"][operation]["bytes"]

    assert all(each["iwarp"]["framed"] for each in report["flows"])
    ping, *_, writes = sorted((each for each in report["flows"] if each["src"] == client.ip),
                              key=lambda each: each["first_seen"])
    pong = flow(report, src=server.ip, src_port=ping["dst_port"], dst_port=ping["src_port"])
    # In each round, both ends send two messages of 16 bytes, and the server reads and writes.
    sends = {"packets": 2 * ROUNDS, "bytes": 2 * ROUNDS * 16}
    assert ping["operations"]["send"] == pong["operations"]["send"] == sends
    assert pong["operations"]["read_request"]["packets"] == ROUNDS
    assert volume(ping, "read_response") == volume(pong, "write") == ROUNDS * PING_SIZE
    assert volume(writes, "write") == WRITES * WRITE_SIZE
    assert pong["iwarp"]["read_rtt_ns"]["samples"] > 0
    assert writes["rtt_ns"]["samples"] > 0


def test_healthy_traffic(fabric: Fabric, observers: list[Observer]) -> None:
    client, server = fabric.guests[:2]
    run_applications(client, server)
    for place, report in zip(PLACES, [observer.finish() for observer in observers]):
        print(place, {name: count for name, count in report["totals"].items() if count})
        check_operations(report, client, server)
        assert report["findings"] == []
        assert report["totals"]["retransmitted"] == report["totals"]["tcp_gaps"] == 0


def test_loss(fabric: Fabric, observers: list[Observer]) -> None:
    client, server = fabric.guests[:2]
    before = resent_segments(client)
    # Only frames with data, since TCP's counter would include a resent SYN or FIN.
    with faults.drop_every(fabric, client, server, 25, 1000, "tcp") as fault:
        run_applications(client, server)
    resent = resent_segments(client) - before
    reports = [observer.finish() for observer in observers]
    print(f"{fault.hits()} drops, RetransSegs {resent}")
    for place, report in zip(PLACES, reports):
        print(place, {name: count for name, count in report["totals"].items() if count},
              sides(report))
    assert resent >= fault.hits() > 0
    for report in reports[:2]:
        check_operations(report, client, server)
        assert report["totals"]["retransmitted"] == resent
    for report, side in zip(reports, ("responder", "responder", "requester", "requester")):
        assert set(findings(report)) - {"timeout-retransmit"} == {"packet-loss"}
        assert sides(report)["packet-loss"] == side
    # Past the loss, an FPDU can go uncounted if TCP cuts or joins segments around its header.
    for report in reports[2:]:
        missed = reports[0]["totals"]["iwarp_fpdus"] - report["totals"]["iwarp_fpdus"]
        assert 0 <= missed <= fault.hits() // 10
        if not missed:
            check_operations(report, client, server)


def test_fpdus_as_large_as_a_gso_skb(fabric: Fabric, observers: list[Observer]) -> None:
    """tc sees them whole. For XDP, virtio has them cut up, so each FPDU spans many segments."""
    client, server = fabric.guests[:2]
    with large_fpdus(client), large_fpdus(server):
        run_applications(client, server)
    reports = [observer.finish() for observer in observers]
    for place, report in zip(PLACES, reports):
        print(place, {name: count for name, count in report["totals"].items() if count})
    sent = reports[0]["totals"]
    assert sent["payload_bytes"] > 1500 * sent["rdma_packets"], "TCP made no GSO skbs"
    for report in reports:
        check_operations(report, client, server)
        assert report["totals"]["iwarp_fpdus"] == sent["iwarp_fpdus"]
        assert report["findings"] == []


def test_a_bad_stag_is_answered_with_a_terminate(fabric: Fabric) -> None:
    client, server = fabric.guests[:2]
    for guest in (client, server):
        guest.use("siw")
    with patient_tcp(client), patient_tcp(server), counting(Watch(fabric, server)) as [watch]:
        traffic.misuse("bad-rkey", client, server, size=64, count=5).wait()
        report = watch.finish()
    assert flow(report, src=client.ip)["operations"]["write"]["bytes"] == 6 * 64
    assert flow(report, src=server.ip)["iwarp"]["terminate"]["reason"] == "DDP: invalid STag"
    assert sides(report) == {"remote-access-error": None}
