# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The report for a person, and the streams that it and its progress go to."""

import os
import pty
import re
import select
import signal

import pytest

import frames
import pcaps
from product import (
    CAPTURES, LOSSY, PATIENCE_SECONDS, REFUSED, Running, assert_refused, output, read, run,
)
from traffic import SCENES


def report_on(traffic, *options):
    return output("read", "-", *options, input=pcaps.pcap(pcaps.timed(traffic)))


def flow_rows(text):
    return re.findall(r"^\S+ qp \d+  .*$", text, re.MULTILINE)


def test_finding_comes_first_with_its_evidence_and_advice():
    text = output("read", LOSSY.name, cwd=LOSSY.parent)
    (finding,) = read(LOSSY)["findings"]
    parts = [
        f"{LOSSY.name}: 942 RDMA packets in 1 flow",
        "warning: packet-loss, 192.0.2.2 -> 192.0.2.1",
        finding["evidence"],
        "192.0.2.2 qp 25 -> 192.0.2.1 qp 65",
        f"Next: {finding['advice']}",
        "SOURCE DESTINATION",
        "only turnaround time",
        "resent packets 124, sequence NAKs 8",
    ]
    assert re.search(".*".join(map(re.escape, parts)), " ".join(text.split())), text
    assert max(map(len, text.splitlines())) <= 100


def test_healthy_flow():
    text = report_on(frames.Connection(17).exchanges(10, size=1000))
    assert "over 1.90 ms from 2023-11-14T22:13:20Z" in text and "No findings" in text
    assert [" ".join(row.split()) for row in flow_rows(text)] == [
        "192.0.2.1 qp 17 192.0.2.2 qp 4113 RC 20 10.0 kB 100 us 100 us 0 0 0"
    ]


def test_unmeasured_rtt_is_not_zero():
    path = CAPTURES / "faults" / "black-hole.requester.pcap.gz"
    assert read(path)["flows"][0]["rtt_ns"] is None
    assert re.search(r"qp 108 .* - +- +0 +6 +0$", output("read", path), re.MULTILINE)


def test_long_table_keeps_the_troubled_flows():
    connections = [frames.Connection(qpn) for qpn in range(10, 70)]
    traffic = [frame for connection in connections for frame in connection.exchanges(3)]
    traffic += [connections[-1].write(), connections[-1].ack(frames.NAK_REMOTE_ACCESS)]
    text = report_on(traffic)
    assert len(flow_rows(text)) == 40 and "and 20 more; --all lists them" in text
    assert flow_rows(text)[0].startswith("192.0.2.1 qp 69 ")
    assert len(flow_rows(report_on(traffic, "--all"))) == 60


@pytest.mark.parametrize(
    "scene, words",
    [
        ("igmp", "sender 192.0.2.1 member 192.0.2.2 (has left) member 192.0.2.3"),
        ("mld", "Group ff0e::7: 10 packets in; no copies seen leaving"),
        ("pfc", "02:00:00:00:00:01 3 1100 1100 02:00:00:00:00:01 5 1 0"),
        ("cm-reject", "error: connection-rejected"),
        ("terminate", "error: connection-terminated"),
    ],
)
def test_more_than_flows(scene, words):
    assert words in " ".join(report_on(SCENES[scene].frames).split())


def test_empty_report_says_why():
    text = report_on([frames.udp(bytes(50), dst_port=53)] * 3)
    assert "None of the 3 frames" in text and "mirror port" in text and "No findings" not in text
    assert "No flow passes the filter" in output("read", LOSSY, "--qp", "999")


def redirected(redirection):
    return ["sh", "-c", f'exec "$@" {redirection}', "sh"]


@pytest.mark.parametrize(
    "arguments",
    [["read", LOSSY], ["read", LOSSY, "--json"], ["read", "--help"], ["--version"]],
    ids=["report", "json", "help", "version"],
)
@pytest.mark.parametrize("to, cause", [(">/dev/full", "No space left"), (">&-", "Bad file")])
def test_output_that_cannot_be_written(arguments, to, cause):
    assert_refused(run(*arguments, under=redirected(to)), REFUSED, "cannot write", cause)


def test_closed_standard_input():
    result = run("read", "-", under=redirected("<&-"))
    assert_refused(result, REFUSED, "standard input", "Bad file")


@pytest.mark.parametrize("command", [["read"], ["agent", "--jsonl", "-", "-r"]], ids=lambda c: c[0])
def test_reader_that_has_left_is_no_failure(command):
    reading, writing = os.pipe()
    os.close(reading)
    # With no findings: the agent logs those that its first update happens to have reached.
    healthy = CAPTURES / "faults" / "clean-write.requester.pcap.gz"
    with open(writing, "wb") as pipe:
        result = run(*command, healthy, stdout=pipe)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.fixture
def terminal():
    ends = pty.openpty()
    yield ends
    for end in ends:
        os.close(end)


def test_terminal_is_no_capture(terminal):
    assert_refused(run("read", "-", stdin=terminal[1]), REFUSED, "is a terminal", "tcpdump")


def test_long_read_shows_progress_and_can_be_interrupted(tmp_path, terminal):
    # Zeroes are empty packets, and a sparse file of them takes minutes to read but no room.
    with open(tmp_path / "long.pcap", "wb") as file:
        file.write(pcaps.contents(LOSSY))
        file.truncate(64 << 30)
    screen, line = terminal

    def wait_for(pattern):
        shown = b""
        while not re.search(pattern, shown):
            assert select.select([screen], [], [], PATIENCE_SECONDS)[0], shown
            shown += os.read(screen, 4096)

    with Running("read", file.name, stderr=line) as reader:
        wait_for(rb"reading, +\d+%\r(?!\n)")
        assert "942 RDMA packets" in reader.finish(signal.SIGINT)
        wait_for(rb"\x1b\[K.*interrupted; the report covers the first \d+%")
