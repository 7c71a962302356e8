# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Wrappers, ERF, native InfiniBand, sFlow, and captures that cannot be followed."""

import csv
import io
import re
import struct

import pytest

import frames
import pcaps
import wrappers
from product import CAPTURES, USAGE, assert_refused, finding_ids, measurements, output, read, run
from traffic import SCENES

FIELD = CAPTURES / "field"
HOSTS = "2001:db8::1", "2001:db8::2"
BTH_AT = frames.ETHERNET_BYTES + 20 + 8
FECN, BECN = 0x80, 0x40


def capture(traffic, link=pcaps.ETHERNET, snap_length=None):
    packets = [each._replace(data=each.data[:snap_length]) for each in pcaps.timed(traffic)]
    return pcaps.pcap(packets, link)


def report_on(*arguments, **options):
    return read("-", input=capture(*arguments, **options))


def only_finding(report):
    (finding,) = report["findings"]
    return finding


def connected():
    """Over IPv6. The MTU is in the last byte that is read of the longest message."""
    connection = frames.Connection(17, *HOSTS)
    request = struct.pack("!6xH16xI14xB", 7471, connection.qpn << 8, 3 << 4 | 7)
    reply = struct.pack("!4xI", connection.server_qpn << 8)
    return [frames.cm(*HOSTS, frames.CM_REQ, 1, 0, request),
            frames.cm(*reversed(HOSTS), 0x13, 2, 1, reply), frames.cm(*HOSTS, 0x14, 1, 2, b""),
            *connection.exchanges(3, size=600)]


@pytest.mark.parametrize("name", [*wrappers.SINGLE, *wrappers.DEEP])
def test_advised_snap_length_holds_all_that_is_read(name):
    wrap, snap_length = (wrappers.DEEP[name], 512) if name in wrappers.DEEP else (
        wrappers.SINGLE[name], 256)
    bare = report_on(connected())
    assert [(flow["paired_by"], flow["mtu"]) for flow in bare["flows"]] == [("cm", 1024)]
    cut = report_on(map(wrap, connected()), snap_length=snap_length)
    for flow in cut["flows"]:
        flow["vlan"] = flow["vlan_priority"] = None
    assert measurements(cut) == measurements(bare)


def test_the_test_of_snap_lengths_notices_one_byte_too_few():
    mtus = [report_on(connected(), snap_length=length)["flows"][0]["mtu"] for length in (156, 157)]
    assert mtus == [None, 1024]


@pytest.mark.parametrize(
    "wrap, is_copy",
    [
        pytest.param(lambda frame, n: wrappers.mpls(frame, ttl=64 - n), True, id="next MPLS hop"),
        pytest.param(wrappers.vn_tag, True, id="up and down a VN-Tag link"),
        pytest.param(lambda frame, n: wrappers.mpls(frame, (16, 7, 99 + n)), False, id="entropy"),
        pytest.param(lambda frame, n: wrappers.arista(frame, bytes([n] * 8)), False, id="time"),
        pytest.param(lambda frame, n: wrappers.spectrum(frame, bytes([n] * 22)), False, id="GRE"),
        pytest.param(wrappers.tzsp, False, id="TZSP's count"),
    ],
)
def test_wrappers_tell_a_copy_from_a_resend(wrap, is_copy):
    write = frames.Connection(17, *HOSTS).write()
    totals = report_on([wrap(write, 0), wrap(write, 1)])["totals"]
    assert (totals["capture_copies"], totals["retransmitted"]) == (is_copy, not is_copy)


@pytest.mark.parametrize(
    "name, marks", [("vxlan", 1), ("geneve", 1), ("ip-in-ip", 1), ("spectrum", 0), ("tzsp", 0)]
)
def test_an_outer_ce_mark_counts_on_an_overlay_and_not_on_a_mirror(name, marks):
    frame = bytearray(wrappers.SINGLE[name](frames.Connection().write()))
    frame[frames.ETHERNET_BYTES + 1] |= frames.CE << 4
    assert report_on([frame])["totals"]["ecn_ce"] == marks


def test_pause_keeps_its_sender_behind_a_timestamp():
    (pause,) = report_on([wrappers.arista(frames.pfc(3, 100))])["pauses"]
    assert pause["sender"] == "02:00:00:00:00:01"


def infiniband(frame, bits=0, dlid=None):
    """A RoCEv2 frame's transport, between LIDs that are the last bytes of its IPv4 addresses."""
    rest = bytearray(frame[BTH_AT:])
    rest[4] |= bits
    lrh = struct.pack("!BBHHH", 0, 2, dlid or frame[33], 2 + len(rest) // 4, frame[29])
    return lrh + rest + b"vc"


def erf(packet, kind=21, port=0):
    time = (packet.ns << 32) // pcaps.SECOND
    data = packet.data + bytes(-len(packet.data) % 8)
    header = struct.pack("<Q", time) + struct.pack("!BB3H", kind, 4 | port, 16 + len(data), 0,
                                                   len(packet.data))
    return pcaps.Packet(packet.ns // 1000 * 1000, header + data, 16 + len(data))


@pytest.mark.parametrize(
    "encode", [pcaps.pcap, lambda packets, link: bytes(pcaps.section(packets, link=link))],
    ids=["pcap", "pcapng"],
)
def test_erf_has_a_finer_clock_and_records_that_are_not_traffic(encode):
    traffic = pcaps.timed(map(infiniband, frames.Connection().exchanges(5)), step_ns=730)
    credit, metadata = (erf(traffic[0].carrying(bytes(24)), kind) for kind in (25, 27))
    records = [metadata, credit, *(erf(packet, port=i % 2) for i, packet in enumerate(traffic))]
    report = read("-", input=encode(records, pcaps.ERF))
    (flow,) = report["flows"]
    assert (flow["rtt_ns"]["min"], flow["rtt_ns"]["max"], flow["rdma_packets"]) == (730, 730, 10)
    assert (report["findings"], report["warnings"]) == ([], [])


def test_erf_of_another_kind_is_warned_of():
    atm = erf(pcaps.timed([bytes(52)])[0], kind=3)
    (warning,) = read("-", input=pcaps.pcap([atm], pcaps.ERF))["warnings"]
    assert "skipped 1 packet" in warning and "ERF" in warning


def test_hosts_are_lids_everywhere(tmp_path):
    path, recording = FIELD / "ib-grh.pcap.gz", tmp_path / "r.jsonl"
    flow = read(path)["flows"][0]
    keys = ("protocol", "src", "dst", "src_port", "dst_port", "dscp")
    assert [flow[key] for key in keys] == ["infiniband", "lid:332", "lid:696", None, None, []]
    assert "lid:332 qp 2172  lid:696 qp 9336" in output("read", path)
    output("agent", "-r", path, "--jsonl", recording, "--csv", tmp_path / "csv",
           "--prometheus", tmp_path / "prom")
    assert '"lid:332","lid:696"' in (tmp_path / "csv").read_text()
    assert '{src="lid:332",dst="lid:696"}' in (tmp_path / "prom").read_text()
    assert "lid:332" in output("top", "-r", path, "--batch")
    for source in (path, recording):
        for host in ("lid:696", "LID:0x2b8"):
            (chosen,) = read(source, "--host", host, "--protocol", "infiniband")["flows"]
            assert [chosen[key] for key in keys] == [flow[key] for key in keys]
        assert read(source, "--protocol", "roce")["flows"] == []


@pytest.mark.parametrize("host", ["lid:", "lid:65536", "lid:-1", "lid:5/8", "lid:0x"])
def test_bad_lid(host):
    assert_refused(run("read", "f", "--host", host), USAGE, "lid:N")


def test_fecn_and_becn_are_congestion_on_infiniband_alone():
    connection = frames.Connection()
    traffic = [(connection.write(), FECN), (connection.ack(), BECN), (connection.write(), FECN)]
    report = report_on([infiniband(*each) for each in traffic], pcaps.INFINIBAND)
    assert (report["totals"]["ecn_ce"], report["totals"]["cnps"]) == (2, 1)
    assert finding_ids(report) == {"congestion"}
    roce = [frame[:BTH_AT] + infiniband(frame, bits)[8:-2] for frame, bits in traffic]
    assert report_on(roce)["findings"] == []


def test_infiniband_packets_that_are_no_flow():
    to_qp_0 = frames.datagram(frames.CLIENT, frames.SERVER, 1, 0, 0, bytes(256))
    subnet = infiniband(to_qp_0, dlid=0xFFFF)
    raw, credit = subnet[:1] + b"\0" + subnet[2:], bytes(6)
    report = report_on([subnet, raw, credit], pcaps.INFINIBAND)
    counts = [report["totals"][key] for key in ("rdma_packets", "management_packets")]
    assert (counts, report["flows"], report["groups"], report["findings"]) == ([1, 1], [], [], [])


def troubles():
    silent, lossy, late = (frames.Connection(qpn) for qpn in (20, 21, 22))
    unanswered = frames.rejected_connection(7471, 8)[0]
    return {
        "no-response": [silent.write()] * 8,
        "packet-loss": [*lossy.exchanges(2), lossy.write(), lossy.ack(0x60)],
        "timeout-retransmit": [*late.exchanges(2), *[late.write()] * 2, late.ack()],
        "connection-failed": [unanswered] * 16,
    }


@pytest.mark.parametrize("name", troubles())
def test_advice_on_infiniband_is_not_ethernets(name):
    packets = pcaps.timed(map(infiniband, troubles()[name]), step_ns=pcaps.SECOND // 2)
    finding = only_finding(read("-", input=pcaps.pcap(packets, pcaps.INFINIBAND)))
    assert finding["id"] == name and re.search("'ib[a-z]+'", finding["advice"])
    words = finding["advice"] + finding["evidence"]
    assert not re.search("'ping|DSCP|PFC|UDP|ARP|RoCE|pause", words)


def test_samples_are_counts_and_never_an_all_clear(tmp_path):
    scene, recording = SCENES["sflow"], tmp_path / "r.jsonl"
    data = capture(scene.frames)
    rows = output("agent", "-r", "-", "--jsonl", recording, "--csv", "-",
                  "--prometheus", tmp_path / "prom", input=data)
    for report in (read("-", input=data), read(recording)):
        assert {key: report["totals"][key] for key in scene.totals} == scene.totals
        assert {(flow["psn_gaps"], flow["rtt_ns"]) for flow in report["flows"]} == {(None, None)}
        assert re.search("1 in 2000.*Loss cannot be seen", only_finding(report)["evidence"])
    assert {row["retransmitted"] for row in csv.DictReader(io.StringIO(rows))} == {""}
    assert not re.search(r"^rdmascope_\w*psn_gaps", (tmp_path / "prom").read_text(), re.M)
    assert "No findings" not in output("read", "-", input=data)
    assert "0 gaps" not in output("top", "-r", recording, "--batch")


def test_samples_do_not_disturb_the_same_packets_seen_directly():
    direct = frames.Connection().exchanges(101, size=1024)
    report = report_on(direct + SCENES["sflow"].frames)
    assert report["flows"][0] == report_on(direct)["flows"][0]
    assert (report["totals"]["retransmitted"], only_finding(report)["severity"]) == (0, "info")


def test_sflow_cut_anywhere_counts_only_what_is_there():
    datagram = SCENES["sflow"].frames[0]
    packets = [pcaps.Packet(pcaps.START_NS, datagram[:n], len(datagram))
               for n in range(len(datagram) + 1)]
    totals = read("-", input=pcaps.pcap(packets))["totals"]
    assert totals["malformed"] == 0 and totals["rdma_packets"] == totals["sampled_packets"]
    # The ACK is the last sample, and 9 of its padded bytes come after its syndrome.
    assert totals["response_packets"] == 10


WRITE = frames.Connection().write()


@pytest.mark.parametrize(
    "frame, snap_length, words",
    [
        (frames.ethernet(0x88E5, WRITE), None, "EtherType 0x88e5 (9 frames)"),
        (wrappers.vxlan(frames.ethernet(0x88E5, WRITE)), None, "EtherType 0x88e5"),
        (wrappers.in_ip(50, WRITE), None, "IP protocol 50"),
        (wrappers.in_gre(0x1234, WRITE), None, "GRE type 0x1234"),
        (wrappers.in_udp(9999, WRITE), None, "UDP port 9999"),
        (wrappers.erspan_3(WRITE), 96, "headers that the capture cut"),
        (WRITE, 48, "9 packets ended before"),
        (frames.roce(*HOSTS, 0xC5, 17, 1, bytes(8)), None, "opcode 0xc5 (9 frames)"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_followed_is_named(frame, snap_length, words):
    data = capture([frame] * 9, snap_length=snap_length)
    finding = only_finding(read("-", input=data))
    assert (finding["id"], finding["severity"]) == ("partly-understood", "warning")
    assert words in finding["evidence"]
    assert "mirror port" not in output("read", "-", input=data)


def test_commonest_unknown_is_named_first_among_many():
    traffic = [wrappers.in_udp(20000 + n if n < 100 or n % 2 else 9999, WRITE) for n in range(300)]
    evidence = only_finding(report_on(traffic))["evidence"]
    assert re.search(r"has UDP port 9999 \(\d+ frames\).*and others", evidence)


def test_a_hosts_everyday_traffic_is_understood():
    reply = frames.ip(frames.SERVER, frames.CLIENT, frames.UDP, struct.pack("!4H", 53, 40000, 8, 0))
    everyday = [
        frames.Stream().segment(frames.CLIENT, b"GET /"), frames.udp(b"query", dst_port=53), reply,
        frames.ip(*HOSTS, frames.ICMPV6, b"\x87" + bytes(23)), frames.ethernet(0x0806, bytes(46)),
        frames.ethernet(0x88CC, bytes(46)), frames.ethernet(39, bytes(46)),
        wrappers.vxlan(frames.udp(b"query", dst_port=53)),
    ]
    for frame in everyday:
        traffic = [frame] * 50 + [frames.udp(b"stray")] + frames.Connection().exchanges(2)
        assert report_on(traffic)["findings"] == [], frame.hex()
