# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Captures whose answers are known. tests/captures/README.md explains the keys."""

import json
import struct

import pytest

import frames
import pcaps
from product import (
    CAPTURES, REFUSED, assert_refused, finding_ids, known_answer_cases, known_answers, read, run,
)

FAULTS = CAPTURES / "faults"
TRUTH = json.loads((FAULTS / "truth.json").read_text())
KEYS = {
    "totals", "findings", "no_findings", "most_findings", "words", "pairs", "true_pairs",
    "rtt_p50_ns", "rtt_max_ns",
}


def assert_within(value, wanted, what):
    if wanted is None:
        assert value is None, what
        return
    lowest, highest = wanted if isinstance(wanted, list) else (wanted, wanted)
    assert lowest <= value <= highest, what


def assert_as_expected(report, expected):
    assert expected and set(expected) <= KEYS
    assert report["schema"] == 1
    for key, wanted in expected.get("totals", {}).items():
        assert_within(report["totals"][key], wanted, key)
    found, banned = finding_ids(report), expected.get("no_findings", [])
    assert set(expected.get("findings", [])) <= found
    assert not (found if banned == "any" else found & set(banned))
    serious = [finding for finding in report["findings"] if finding["severity"] != "info"]
    assert len(serious) <= expected.get("most_findings", len(serious))
    for word in expected.get("words", []):
        assert any(word in finding["evidence"] for finding in serious), word
    pairs = sorted([flow["src_qpn"] or 0, flow["dst_qpn"]] for flow in report["flows"])
    if "pairs" in expected:
        assert pairs == expected["pairs"]
    if "true_pairs" in expected:
        assert [pair for pair in pairs if pair[0] and pair not in expected["true_pairs"]] == []
    for key in ("p50", "max"):
        if f"rtt_{key}_ns" in expected:
            rtt = report["flows"][0]["rtt_ns"] or {}
            assert_within(rtt.get(key), expected[f"rtt_{key}_ns"], key)


@pytest.mark.parametrize("path, expected", list(known_answer_cases()))
def test_report_is_as_expected(path, expected):
    if "refused" in expected:
        result = run("read", path)
        assert_refused(result, REFUSED)
        assert expected["refused"].lower() in result.stderr.replace(str(path), "").lower()
    else:
        assert_as_expected(read(path), expected)


@pytest.mark.parametrize("side", ["requester", "responder"])
@pytest.mark.parametrize("condition", TRUTH)
def test_counts_equal_the_kernels(condition, side):
    totals = read(FAULTS / f"{condition}.{side}.pcap.gz")["totals"]
    counters = TRUTH[condition][f"{side}_counters"]
    sent, received = counters.get("sent_pkts", 0), counters.get("rcvd_pkts", 0)
    if side == "requester":
        assert (totals["request_packets"], totals["response_packets"]) == (sent, received)
        assert totals["naks_rnr"] == counters.get("rcvd_rnr_err", 0)
        return
    assert totals["response_packets"] == sent
    assert totals["naks_sequence"] == counters.get("out_of_seq_request", 0)
    assert totals["naks_rnr"] == counters.get("send_rnr_err", 0)
    # A QP in error stops counting what still arrives.
    if condition != "mtu-mismatch":
        assert totals["request_packets"] == received


def with_constant_port(packet):
    """As some mirrors do, it copies the destination port."""
    (ethertype,) = struct.unpack_from("!H", packet.data, 12)
    udp = frames.ETHERNET_BYTES + {frames.IPV4: 20, frames.IPV6: 40}.get(ethertype, 0)
    if packet.data[udp + 2:udp + 4] != struct.pack("!H", frames.ROCE_PORT):
        return packet
    return packet.carrying(packet.data[:udp] + packet.data[udp + 2:udp + 4] + packet.data[udp + 2:])


@pytest.mark.parametrize(
    "path, expected", [pytest.param(*case, id=case[0].name) for case in known_answers(FAULTS)]
)
def test_pairing_needs_no_source_ports(path, expected):
    report = read("-", input=pcaps.pcap(map(with_constant_port, pcaps.load(path))))
    assert all(flow["src_port"] == frames.ROCE_PORT for flow in report["flows"])
    assert_as_expected(report, expected)


@pytest.mark.parametrize("name, lost, headline, words", [
    ("loss-write.requester", "requests", "192.0.2.2 -> 192.0.2.1", "Requests from 192.0.2.2"),
    ("loss-read-response.requester", "responses", "192.0.2.1 -> 192.0.2.2", "READ responses from"),
    ("loss-read-response.responder", "responses", "192.0.2.1 -> 192.0.2.2", "READ responses from"),
    ("loss-ack.responder", "responses", "192.0.2.1 -> 192.0.2.2", "ACKs from 192.0.2.1"),
    ("loss-ack.requester", "either", "192.0.2.2 <-> 192.0.2.1", "or its ACK to 192.0.2.2"),
])
def test_the_headline_points_the_way_of_the_lost_packets(name, lost, headline, words):
    path = FAULTS / f"{name}.pcap.gz"
    finding = read(path)["findings"][0]
    assert (finding["src"], finding["dst"], finding["lost"]) == ("192.0.2.2", "192.0.2.1", lost)
    assert words in finding["evidence"]
    assert f"{finding['id']}, {headline}, from" in run("read", path).stdout


def test_many_findings_begin_with_a_count_by_kind():
    names = ("cm-resent", "one-port", "rnr-zero", "rnr-used-up", "sidr-rejected")
    paths = [CAPTURES / "situations" / f"{name}.pcap.gz" for name in names]
    packets = [packet for path in paths for packet in pcaps.load(path)]
    text = run("read", "-", input=pcaps.pcap(sorted(packets))).stdout
    heading, kinds = text.split("\n\n")[1].split("\n", 1)
    assert heading == "5 findings:"
    assert set(" ".join(kinds.split()).split(", ")) == {
        "2 rnr-retries-exceeded (error)", "1 connection-rejected (error)",
        "1 timeout-retransmit (warning)", "1 shared-source-port (warning)",
    }
