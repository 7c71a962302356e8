# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Captures of the same packets at several points, against what the switch between them counted."""

import gzip
import json
from collections.abc import Iterable
from pathlib import Path

import pytest

import frames
import pcaps
from product import CAPTURES, LOSSY, REFUSED, assert_refused, finding_ids, output, read, run

FAULTS = CAPTURES / "faults"
TRUTH = json.loads((FAULTS / "truth.json").read_text())
HOUR = 3600 * pcaps.SECOND
LOST_ON_THE_WAY_BACK = {"loss-ack", "loss-read-response"}

Packets = list[pcaps.Packet]


def pair(name: str) -> list[Packets]:
    return [pcaps.load(FAULTS / f"{name}.{end}.pcap.gz") for end in ("requester", "responder")]


def skewed(packets: Packets, offset_ns: int, ppm: float = 0) -> Packets:
    return [each._replace(ns=each.ns + offset_ns + int((each.ns - packets[0].ns) * ppm / 1e6))
            for each in packets]


def save(folder: Path, **files: Iterable[pcaps.Packet]) -> list[Path]:
    for name, packets in files.items():
        (folder / name).write_bytes(pcaps.pcap(packets))
    return [folder / name for name in files]


def column(report: dict, key: str) -> dict[str, int]:
    """Such as {"a>b": 8}, without the zeroes."""
    return {f"{Path(each['from']).name}>{Path(each['to']).name}": each[key]
            for each in report["segments"] if each[key]}


@pytest.mark.parametrize("name", TRUTH)
def test_the_switchs_count_whatever_the_clocks(name: str, tmp_path: Path) -> None:
    truth, (near, far) = TRUTH[name], pair(name)
    way = "b>a" if name in LOST_ON_THE_WAY_BACK else "a>b"
    sent = {"a>b": truth["requester_counters"]["sent_pkts"]}
    if "sent_pkts" in truth["responder_counters"]:
        sent["b>a"] = truth["responder_counters"]["sent_pkts"]
    for offset_ns, ppm in (0, 0), (-5_000_000, 0), (HOUR, 200), (-HOUR, -200):
        paths = save(tmp_path, a=near, b=skewed(far, offset_ns, ppm))
        report = read(*paths)
        assert column(report, "lost") == (
            {way: truth["switch_dropped"]} if "switch_dropped" in truth else {})
        assert column(report, "sent") == sent
        assert sum(column(report, "ecn_marked").values()) == truth.get("switch_marked", 0)
        assert report["totals"]["rdma_packets"] == sum(sent.values())
        assert read(*reversed(paths))["segments"] == report["segments"]
        if name.startswith("clean"):
            assert (finding_ids(report), report["totals"]["retransmitted"]) == (set(), 0)


def test_it_is_said_in_words(tmp_path: Path) -> None:
    a, b = save(tmp_path, **dict(zip("ab", pair("loss-write"))))
    b.write_bytes(gzip.compress(b.read_bytes()))
    words = f"8 of 772 packets from 192.0.2.2 passed {a} and never reached {b}."
    assert words in " ".join(output("read", b, a).split())
    (finding,) = read(a, b)["findings"]
    assert words in finding["evidence"] and finding["lost"] == "requests"


def test_lost_read_responses_are_loss(tmp_path: Path) -> None:
    near, far = pair("loss-read-response")
    (finding,) = read(*save(tmp_path, a=near, b=skewed(far, -HOUR)))["findings"]
    assert (finding["id"], finding["lost"]) == ("packet-loss", "responses")
    assert "timeout" not in finding["advice"]


def test_what_only_a_capture_missed_is_not_lost(tmp_path: Path) -> None:
    near, far = pair("clean-write")
    report = read(*save(tmp_path, a=near[:300] + near[303:], b=skewed(far[:600] + far[603:], HOUR)))
    assert column(report, "lost") == {} and finding_ids(report) == set()
    assert sum(column(report, "capture_missed").values()) >= 4
    assert report["totals"]["rdma_packets"] == len(near)


@pytest.mark.parametrize("name", ["clean-write", "clean-send-ipv6", "rnr"])
def test_captures_that_start_and_stop_apart(name: str, tmp_path: Path) -> None:
    near, far = pair(name)
    third = len(far) // 3
    for a, b in (near, far[third:-third]), (near[third:-third], far), (near[:-third], far[third:]):
        report = read(*save(tmp_path, a=a, b=skewed(b, HOUR)))
        assert column(report, "lost") == {} and column(report, "sent")["a>b"] < 2 * third


@pytest.mark.parametrize("offset_ns", [0, HOUR])
def test_each_point_rotated(offset_ns: int, tmp_path: Path) -> None:
    near, far = pair("loss-write")
    far = skewed(far, offset_ns)
    report = read(*save(tmp_path, a1=near[:400], a2=near[380:], b1=far[:200], b2=far[200:700],
                        b3=far[700:]))
    assert column(report, "lost") == {"a1>b1": 8} and report["totals"]["rdma_packets"] == 942


def test_one_point_has_no_segments(tmp_path: Path) -> None:
    packets = pcaps.load(LOSSY)
    for paths in [LOSSY, LOSSY], save(tmp_path, early=packets[:500], late=packets[450:]):
        report = read(*paths)
        assert "segments" not in report and report["totals"]["rdma_packets"] == len(packets)


@pytest.mark.parametrize("hosts", [("192.0.2.1", "192.0.2.2"), ("2001:db8::1", "2001:db8::2")])
def test_three_points_are_put_in_order(hosts: tuple[str, str], tmp_path: Path) -> None:
    """The path is m, z, a. A hop takes 10 us, and the second rewrites the DSCP and drops one."""
    plain, rewritten = frames.Connection(17, *hosts), frames.Connection(17, *hosts)
    seen: dict[str, Packets] = {"m": [], "z": [], "a": []}

    def send(ns: int, path: str, copies: list[bytes]) -> None:
        for hop, (point, frame) in enumerate(zip(path, copies)):
            seen[point] += pcaps.timed([frame], start_ns=ns + hop * 10_000)

    for i in range(200):
        ns, write = pcaps.START_NS + i * 50_000_000, plain.write(tos=26 << 2)
        if i == 70:
            send(ns, "mz", [write] * 2)
            ns += 20_000_000
        send(ns, "mza", [write, write, rewritten.write()])
        send(ns + 30_000, "azm", [plain.ack()] * 3)
    del seen["z"][20]
    cut = [each._replace(data=each.data[:96]) for each in seen["a"]]
    report = read(*save(tmp_path, m=seen["m"], z=skewed(seen["z"], HOUR, 50), a=cut))
    assert list(column(report, "sent").items()) == [
        ("m>z", 201), ("z>a", 201), ("a>z", 200), ("z>m", 200)]
    assert column(report, "lost") == {"z>a": 1} and column(report, "dscp_changed") == {"z>a": 199}
    assert [each["psn"] for each in report["segments"][1]["lost_packets"]] == [17071]
    assert all(abs(each["delay_ns"]["mean"] - 10_000) < 100 for each in report["segments"])
    assert report["points"][2]["clock_drift_ppm"] == pytest.approx(50, abs=0.1)


def test_a_clock_that_was_stepped_is_refused(tmp_path: Path) -> None:
    near, far = pair("clean-write")
    paths = save(tmp_path, a=near, b=far[:500] + skewed(far[500:], HOUR))
    assert_refused(run("read", *paths), REFUSED, "cannot be aligned", "editcap")


@pytest.mark.parametrize("name", ["ib-raw.pcap.gz", "erspan-2.pcap", "siw-write-64k.pcap.gz"])
def test_other_wires_count_once(name: str, tmp_path: Path) -> None:
    (path,) = CAPTURES.glob(f"*/{name}")
    far = tmp_path / "far"
    far.write_bytes(pcaps.pcap(skewed(pcaps.load(path), HOUR), pcaps.link_type(path)))
    report = read(path, far)
    assert report["totals"] == read(path)["totals"]
    assert column(report, "sent") == column(report, "arrived") != {}
