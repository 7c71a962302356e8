# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Each fault gets its finding and no other, seen from the switch ports on either side of it."""

from collections.abc import Iterator

import pytest

import kernels
from fabric import Fabric, faults, traffic
from observer import Report, Watch, counting, findings, sides

pytestmark = kernels.on_either("6.12")

RETRY_EXCEEDED = "transport retry counter exceeded"
PATIENT = 20  # an ACK timeout of 4.3 s

Watches = tuple[Watch, Watch]


@pytest.fixture
def watches(fabric: Fabric) -> Iterator[Watches]:
    """At the requester's port and at the responder's. Faults act between the two."""
    with counting(*(Watch(fabric, guest) for guest in fabric.guests[:2])) as running:
        yield running


def finish(watches: Watches) -> list[Report]:
    return [watch.finish() for watch in watches]


def test_loss(fabric: Fabric, watches: Watches) -> None:
    client, server = fabric.guests[:2]
    # One drop, in the middle of a message: a NAK recovers it, and nothing has to time out.
    with faults.drop_every(fabric, client, server, 30) as fault:
        traffic.misuse("write", client, server, count=10, ack_timeout=PATIENT).wait()
    assert fault.hits() == 1
    before, after = finish(watches)
    assert sides(before) == {"packet-loss": "responder"}
    assert sides(after) == {"packet-loss": "requester"}
    assert (before["totals"]["psn_gaps"], after["totals"]["psn_gaps"]) == (0, 1)
    finding = findings(before)["packet-loss"]
    assert (finding["src"], finding["dst"]) == (client.ip, server.ip)
    assert finding["figures"]["naks_sequence"] == 1


def test_a_lost_ack(fabric: Fabric, watches: Watches) -> None:
    client, server = fabric.guests[:2]
    with faults.drop_every(fabric, server, client, 8, frame_bytes=14) as fault:
        traffic.misuse("write", client, server, size=64, count=10, ack_timeout=19).wait()
    assert fault.hits() == 1
    at_requester, at_responder = finish(watches)
    assert sides(at_requester) == {"timeout-retransmit": "responder"}
    assert sides(at_responder) == {"timeout-retransmit": "requester"}


def test_a_black_hole(fabric: Fabric, watches: Watches) -> None:
    client, server = fabric.guests[:2]
    with faults.black_hole(fabric, client, server) as fault:
        result = traffic.misuse("write", client, server, size=64).wait()
    assert traffic.outcome(result) == (0, RETRY_EXCEEDED)
    before, after = finish(watches)
    assert sides(before) == {"no-response": "responder"}
    assert findings(before)["no-response"]["figures"]["retransmitted"] == fault.hits() - 1
    assert (after["totals"]["rdma_packets"], after["findings"]) == (0, [])


def test_a_small_mtu_in_the_path(fabric: Fabric, watches: Watches) -> None:
    client, server = fabric.guests[:2]
    # The message's short last packet gets through, which is what tells this from a black hole.
    with faults.drop_over(fabric, client, server, 1000):
        result = traffic.misuse("write", client, server, size=2100, ack_timeout=17,
                                retries=5).wait()
    assert traffic.outcome(result) == (0, RETRY_EXCEEDED)
    before, after = finish(watches)
    assert sides(before) == {"large-packets-lost": "responder", "packet-loss": "responder"}
    # Here the NAK names a PSN from before the first one seen, which may predate the observer.
    assert sides(after) == {"large-packets-lost": "requester", "packet-loss": None}
    assert before["findings"][0]["id"] == after["findings"][0]["id"] == "large-packets-lost"


def test_a_receiver_that_is_not_ready(fabric: Fabric, watches: Watches) -> None:
    client, server = fabric.guests[:2]
    before = server.counters()
    result = traffic.misuse("rnr", client, server, size=64, ack_timeout=PATIENT).wait()
    assert traffic.outcome(result) == (10, "success")
    naks = server.growth(before)["send_rnr_err"]
    for report in finish(watches):
        assert sides(report) == {"receiver-not-ready": None}
        assert report["totals"]["naks_rnr"] == naks


def test_a_bad_rkey(fabric: Fabric, watches: Watches) -> None:
    client, server = fabric.guests[:2]
    result = traffic.misuse("bad-rkey", client, server, count=5, ack_timeout=PATIENT).wait()
    assert traffic.outcome(result) == (5, "remote access error")
    for report in finish(watches):
        assert sides(report) == {"remote-access-error": None}
        assert report["totals"]["naks_fatal"] == 1


@pytest.mark.parametrize("ipv6", [False, True], ids=["ipv4", "ipv6"])
def test_ce_marks(fabric: Fabric, watches: Watches, ipv6: bool) -> None:
    client, server = fabric.guests[:2]
    with faults.mark_ce(fabric, client, server, 30) as fault:
        traffic.misuse("write", client, server, count=25, ack_timeout=PATIENT, ipv6=ipv6).wait()
    before, after = finish(watches)
    assert (before["totals"]["ecn_ce"], before["findings"]) == (0, [])
    assert after["totals"]["ecn_ce"] == fault.hits()
    assert sides(after) == {"congestion": None}


def test_a_port_where_nobody_listens(fabric: Fabric, watches: Watches) -> None:
    client, server = fabric.guests[:2]
    result = client.run(["rping", "-c", "-a", server.ip, "-p", 7, "-C", 1], check=False)
    assert "RDMA_CM_EVENT_REJECTED" in result.stderr
    for report in finish(watches):
        assert sides(report) == {"connection-rejected": None}
        [finding] = report["findings"]
        assert (finding["src"], finding["dst"]) == (client.ip, server.ip)
        assert "port 7 " in finding["evidence"] and "nothing listens" in finding["evidence"]
        assert report["flows"] == []
