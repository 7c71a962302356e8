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
KEYS = {"totals", "findings", "no_findings", "pairs", "true_pairs", "rtt_p50_ns", "rtt_max_ns"}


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
    (ethertype,) = struct.unpack_from("!H", packet.data, 12)
    udp = frames.ETHERNET_BYTES + {frames.IPV4: 20, frames.IPV6: 40}.get(ethertype, 0)
    if packet.data[udp + 2:udp + 4] != struct.pack("!H", frames.ROCE_PORT):
        return packet
    return packet.carrying(packet.data[:udp] + struct.pack("!H", 50000) + packet.data[udp + 2:])


@pytest.mark.parametrize(
    "path, expected", [pytest.param(*case, id=case[0].name) for case in known_answers(FAULTS)]
)
def test_pairing_needs_no_source_ports(path, expected):
    report = read("-", input=pcaps.pcap(map(with_constant_port, pcaps.load(path))))
    assert all(flow["src_port"] == 50000 for flow in report["flows"])
    assert_as_expected(report, expected)
