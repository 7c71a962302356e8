# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The morning after: reading an agent's JSON Lines back."""

import gzip
import json
import random
import re
import signal

import pytest

import frames
import pcaps
from control_report import control
from product import CAPTURES, LOSSY, REFUSED, assert_refused, output, read, run
from recorder import PipeRecorder, Recorder, whole_lines
from sysfs_tree import Device

NAK_RNR = 0x21


def at(second):
    return f"@{pcaps.START_NS // pcaps.SECOND + second}"


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    """QP 17 works all night. QP 18 lives for a moment at 200 s, and meets RNR NAKs."""
    path = tmp_path_factory.mktemp("night") / "rdma.jsonl"
    steady, brief = frames.Connection(17), frames.Connection(18)
    with PipeRecorder(path, "--idle-timeout", 150) as recorder:
        recorder.play(steady.exchanges(10), 0)
        recorder.play(steady.exchanges(20), 100)
        recorder.play(steady.exchanges(30) + [brief.write(), brief.ack(NAK_RNR)], 200)
        recorder.play(steady.exchanges(40), 300)
        recorder.play(steady.exchanges(50), 400)
        recorder.wait_for(lambda line: len(line["flows"]) == 1, "QP 18 to be forgotten")
        recorder.finish()
    return path


def requests(report):
    return {flow["src_qpn"]: flow["request_packets"] for flow in report["flows"]}


def test_a_whole_recording_has_every_flow(night):
    report = read(night)
    assert requests(report) == {17: 150, 18: 1}
    assert report["totals"]["rdma_packets"] == 302


def test_a_window_has_only_what_happened_in_it(night):
    report = read(night, "--since", at(150), "--until", at(200))
    assert requests(report) == {17: 30, 18: 1}
    assert report["totals"]["rdma_packets"] == 62
    assert report["flows"][0]["rtt_ns"]["samples"] == 30
    assert report["flows"][0]["rtt_ns"]["p50"] == 10_000
    (finding,) = report["findings"]
    assert (finding["id"], finding["flows"][0]["src_qpn"]) == ("receiver-not-ready", 18)
    assert finding["ended"] is None
    # Only the next frames, at 300 s, show that the request was never sent again.
    assert {finding["id"]: finding["ended"][11:19] for finding in read(night)["findings"]} == {
        "receiver-not-ready": "22:16:40", "rnr-retries-exceeded": "22:18:20"}


def test_a_finding_that_ended_earlier_is_not_in_the_window(night):
    report = read(night, "--since", "350")
    assert (requests(report), report["findings"]) == ({17: 50}, [])


def test_filters_apply(night):
    assert (requests(read(night, "--qp", 18)), read(night, "--qp", 17)["findings"]) == ({18: 1}, [])


def test_a_window_with_nothing_in_it_says_when_the_recording_is(night):
    assert_refused(run("read", night, "--since", at(9999)), REFUSED, "2023-11-14T22:13:20")


def test_rotated_and_compressed_parts_are_one_recording_in_any_order(night, tmp_path):
    lines = night.read_bytes().splitlines(keepends=True)
    cut = next(i for i, line in enumerate(lines) if b'"request_packets":61' in line)
    (tmp_path / "new").write_bytes(b"".join(lines[cut:]))
    (tmp_path / "old.gz").write_bytes(gzip.compress(b"".join(lines[:cut])))
    assert requests(read(tmp_path / "new", tmp_path / "old.gz")) == {17: 150, 18: 1}
    # What was rotated away is in the first line's counts, and must not land in a later window.
    assert requests(read(tmp_path / "new", "--since", at(150))) == {17: 90}


def test_two_runs_of_the_agent_add_up(tmp_path):
    path = tmp_path / "rdma.jsonl"
    for _ in range(2):
        output("agent", "-r", LOSSY, "--jsonl", path)
    report = read(path)
    assert (report["totals"]["retransmitted"], len(report["flows"])) == (248, 2)


@pytest.mark.parametrize("name", [
    "faults/loss-read-response.requester.pcap.gz", "faults/clean-send-ipv6.requester.pcap.gz",
    "soft/siw-rping.pcap.gz", "soft/ud-multicast.pcap.gz", "forms/lockstep-one-port.pcap",
])
def test_a_recording_gives_back_what_the_capture_gave(tmp_path, name):
    def essence(report):
        for flow in report["flows"]:
            del flow["recent"]
        return [report[key] for key in ("totals", "flows", "groups", "findings")]

    output("agent", "-r", CAPTURES / name, "--jsonl", tmp_path / "rdma.jsonl")
    assert essence(read(tmp_path / "rdma.jsonl")) == essence(read(CAPTURES / name))


def test_port_counters_and_events_are_those_of_the_window(tmp_path):
    device = Device(tmp_path / "sys", "mlx5_0", "mlx5", duplicate_request=1000)
    path = tmp_path / "rdma.jsonl"

    def duplicates(line):
        return line["ports"][0]["counters"]["duplicates"]["gained"]

    with Recorder(path, "--sysfs", tmp_path / "sys", "--jsonl", path, "--interval", 0.02) as agent:
        agent.wait_for(lambda line: line["ports"])
        device.set(duplicate_request=1005)
        device.set_gid(2, "::ffff:192.0.2.8")
        middle = agent.wait_for(lambda line: duplicates(line) == 5 and line["events"])["time"]
        device.set(duplicate_request=1012)
        device.set_gid(3, "::ffff:192.0.2.9")
        agent.wait_for(lambda line: duplicates(line) == 12 and len(line["events"]) == 2)
        agent.finish(signal.SIGTERM)
    early, late = read(path, "--until", middle), read(path, "--since", middle)
    assert (duplicates(early), duplicates(late), duplicates(read(path))) == (5, 7, 12)
    (event,) = late["events"]
    assert "192.0.2.9" in event["text"]
    assert late["totals"] is None
    assert "duplicates 7" in output("read", path, "--since", middle)


def test_a_torn_line_is_skipped_with_a_warning(night, tmp_path):
    lines = night.read_text().splitlines(keepends=True)
    lines.insert(2, lines[2][:100] + "\n")
    (tmp_path / "torn").write_text("".join(lines).replace("\n", "\r\n") + lines[-1][:50])
    result = run("read", "--json", tmp_path / "torn")
    assert requests(json.loads(result.stdout)) == {17: 150, 18: 1}
    assert "skipped 2 lines" in result.stderr and "line 3" in result.stderr


def test_other_json_and_later_schemas_are_refused(tmp_path):
    (tmp_path / "other").write_text('{"name": "rdmascope"}\n')
    (tmp_path / "later").write_text('{"schema": 2}\n')
    assert_refused(run("read", tmp_path / "other"), REFUSED, "not a pcap", "agent --jsonl")
    assert_refused(run("read", tmp_path / "later"), REFUSED, "upgrade")


STORED = CAPTURES.parent / "stored" / "recording-1.jsonl.gz"


def test_the_first_format_still_opens():
    report = read(STORED)
    (flow,) = report["flows"]
    assert flow["owner"]["command"] == "ib_write_bw"
    assert flow["naks_sequence"] == report["totals"]["naks_sequence"] > 0
    sent = report["ports"][0]["counters"]["tx_packets"]["gained"]
    assert flow["request_packets"] == sent
    assert report["findings"][0]["flows"][0]["owner"] == flow["owner"]


def mutated(value, generator):
    """Here and there, a value of another type, out of range, or hostile to a terminal."""
    if generator.random() < 0.02:
        return generator.choice([None, -1, 2**63 - 1, 1e300, "\x1b[2J" * 99, [], {}, [[1]], True])
    if isinstance(value, dict):
        return {key: mutated(each, generator) for key, each in value.items()}
    return [mutated(each, generator) for each in value] if isinstance(value, list) else value


@pytest.mark.parametrize("seed", range(12))
def test_damaged_values_crash_nothing_and_stay_text(night, tmp_path, seed):
    generator = random.Random(seed)
    lines = [json.loads(line) for line in gzip.decompress(STORED.read_bytes()).splitlines()]
    lines += [{**line, "control": control()} for line in whole_lines(night)]
    path = tmp_path / "damaged"
    path.write_text("".join(
        json.dumps(line if not i else
                   {key: mutated(each, generator) for key, each in line.items()}) + "\n"
        for i, line in enumerate(lines)
    ))
    for command in (["read"], ["read", "--json"], ["top", "--batch", "--interval", 0.01, "-r"]):
        assert "\x1b" not in output(*command, path)


def test_top_marks_a_stuck_flow_in_a_recording(tmp_path):
    capture, log = CAPTURES / "faults/black-hole.requester.pcap.gz", tmp_path / "rdma.jsonl"
    output("agent", "-r", capture, "--jsonl", log)
    assert read(log)["flows"][0]["stuck"]["rounds"] == 6
    assert re.search(r"^X +192\.0\.2\.2 ", output("top", "-b", "-r", log), re.M)
