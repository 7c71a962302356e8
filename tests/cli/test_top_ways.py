# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Getting about in top: from a finding or a process to its flows, and through a replay."""

from qp_report import TRAINER, at, failed_work, qp
from top_recordings import counters_only, owner, port, process, report
from top_screen import FOUR_FLOWS, table, wait_for_column

pytest_plugins = ["top_fixtures"]


def finding(**fields):
    return {"id": "retries-exceeded", "severity": "error", "began": at(1), **fields}


def test_enter_goes_from_a_finding_to_its_flows_and_escape_back(replay):
    line = report(FOUR_FLOWS)
    chosen = line["flows"][2]
    line["findings"] = [finding(flow_count=1, flows=[chosen]), finding(severity="warning")]
    terminal = replay(line, still=True, size=(120, 30))
    terminal.press("5", "Enter")
    wait_for_column(terminal, "DQP", [str(chosen["dst_qpn"])])
    terminal.wait_for("[1 Flows]", "the flows of retries-exceeded")
    terminal.press("Escape")
    terminal.wait_for("[5 Findings]")
    terminal.press("Down", "Enter")
    terminal.wait_for("names no flow or QP")
    terminal.press("1")
    terminal.wait_until(lambda screen: len(table(screen)) == 4, "all flows")


def test_enter_goes_from_a_process_or_its_finding_to_its_qps(replay):
    failed = qp(18, work=failed_work())
    terminal = replay(counters_only(
        ports=[port("mlx5_0", {})], qps=[qp(17), failed, qp(19, owner=owner("other", 7))],
        processes=[process(TRAINER, 2)], findings=[finding(qp_count=1, qps=[failed])]), still=True)
    terminal.press("8", "Enter")
    wait_for_column(terminal, "SQP", ["18", "17"])
    terminal.press("5", "Enter")
    wait_for_column(terminal, "SQP", ["18"])


def test_a_failed_flow_keeps_its_mark_once_retired(replay):
    for capture, mark in (("faults/bad-rkey.requester.pcap.gz", "X"),
                          ("faults/black-hole.requester.pcap.gz", "X"),
                          ("faults/clean-write.requester.pcap.gz", ".")):
        line = report(capture)
        line["flows"][0]["retired"] = True
        line["findings"] = []
        wait_for_column(replay(line, still=True), "!", [mark])


def test_a_replay_seeks_both_ways_even_when_paused(replay):
    lines = [counters_only(ports=[port("mlx5_0", {})], qps=[qp(100 + n)], second=60 + 10 * n)
             for n in range(80)]
    terminal = replay(*lines, lines[0], still=True, environment="TZ=UTC")
    for keys, shown in (("]", 101), ("]", 102), ("}", 162), ("[", 161), ("p]", 162), ("{{", 100),
                        (["t", *"03:05", "Enter"], 124)):
        terminal.press(*keys)
        wait_for_column(terminal, "SQP", [str(shown)])
    terminal.press("}")
    terminal.wait_for("PAUSED", "nothing in that window")
    terminal.press("t", "x", "Enter")
    terminal.wait_for("That is no time")
    wait_for_column(terminal, "SQP", ["124"])


def test_a_capture_says_that_it_cannot_seek(top):
    terminal = top(FOUR_FLOWS)
    terminal.press("]")
    terminal.wait_for("Only the replay of a recording")
