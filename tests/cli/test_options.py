# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The command line: what it refuses, and what each option changes."""

import json
import re
import shlex

import pytest

import frames
import pcaps
from product import (
    CAPTURES, FINDINGS, LOSSY, REFUSED, USAGE, assert_refused, finding_ids, output, read, run,
)

COMMANDS = ["read", "watch", "top", "trace", "agent", "doctor", "probe", "detach", "limit",
            "group", "run", "calibrate"]


@pytest.mark.parametrize(
    "line, words",
    [
        ("frobnicate", ["'frobnicate' is not a command", "--help"]),
        ("read", ["nothing to look at", "Usage: rdmascope read FILE"]),
        ("watch nic0", ["'nic0'", "-i IFACE"]),
        ("watch -i", ["--interface wants"]),
        ("watch -i nic0 --hook kprobe", ["tc or xdp", "'kprobe'"]),
        ("watch -i nic0 --duration 0", ["above 0"]),
        ("watch -i nic0 --duration 5 --until 9", ["either --duration or --until"]),
        ("watch -i nic0 --idle-timeout 400d", ["up to a year"]),
        ("read ''", ["a file's name"]),
        ("read f --bogus", ["'--bogus' is not an option of read", "--help"]),
        ("read f -x", ["'-x' is not an option"]),
        ("read f --hook tc", ["'--hook' is not an option of read"]),
        ("read f --qp", ["--qp wants"]),
        ("read f --qp 0x1000000", ["up to 0xffffff"]),
        ("read f --qp -1", ["'-1'"]),
        ("read f --qp 0x", ["'0x'"]),
        ("read f --qp 'two\nlines'", ["'two?lines'"]),
        ("read f" + " --qp 1" * 99, ["at most"]),
        ("read f --host example", ["IP address", "'example'"]),
        ("read f --host 192.0.2.0/33", ["IP address"]),
        ("read f --host 192.0.2.0/", ["IP address"]),
        ("read f --protocol tcp", ["rocev2, infiniband, iwarp or diwarp"]),
        ("read f --since teatime", ["seconds from the start", "@EPOCH"]),
        ("read f --since 25:00", ["'25:00'"]),
        ("read f --since '10 mi ago'", ["--since wants"]),
        ("read f --since 2026-02-30", ["'2026-02-30'"]),
        ("read f --since 2026-01-31T14:05:00.5e9Z", ["--since wants"]),
        ("read f --until 1e30", ["--until wants"]),
        ("read f --since 5 --until 2", ["swap them"]),
        ("read f --fail-on info", ["warning or error"]),
        ("read f --iwarp-port 65536", ["a TCP port"]),
        ("read f --max-flows 0", ["from 1 to"]),
        ("agent -r f", ["nowhere to write", "--prometheus FILE"]),
        ("agent -r f -i nic0 --jsonl -", ["not both"]),
        ("agent -r f --jsonl - --interval 1ms", ["at least 0.01"]),
        ("agent -r f --jsonl - --max-series many", ["a whole number"]),
        ("agent -r f --jsonl same --prometheus same", ["a file each"]),
    ],
    ids=lambda value: value[:48] if isinstance(value, str) else "",
)
def test_usage_errors(line, words):
    assert_refused(run(*shlex.split(line)), USAGE, *words)


@pytest.mark.parametrize("command", [["watch"], ["agent", "--jsonl", "-"]], ids=lambda c: c[0])
@pytest.mark.parametrize("name", ["no-such-nic", "n" * 40])
def test_no_such_interface(command, name):
    assert_refused(run(*command, "-i", name), REFUSED, f"no such interface: {name}", "ip link")


def test_help_and_version():
    listing = output("--help")
    assert re.findall(r"^  (\w+) ", listing, re.MULTILINE) == COMMANDS
    bare = run()
    assert (bare.returncode, bare.stderr) == (USAGE, listing)
    assert re.fullmatch(r"rdmascope \d+\.\d+\.\d+\n", output("--version"))


@pytest.mark.parametrize("command", COMMANDS)
def test_help_of_a_command(command):
    options, examples = output(command, "--help").split("Examples:")
    assert options.startswith(f"Usage: rdmascope {command} ")
    filters = {"--host", "--qp", "--protocol", "--since", "--until"}
    assert (filters <= set(options.split())) == (command in ("read", "watch", "top", "agent"))
    assert f"rdmascope {command} " in examples


def agent_report(*arguments, **options):
    return json.loads(output("agent", "--jsonl", "-", "-r", *arguments, **options).splitlines()[-1])


both_commands = pytest.mark.parametrize("report_on", [read, agent_report], ids=["read", "agent"])


def four_flows():
    """One a second, each known by its RDMA packets: 2, 4, 8 and 16. Bare TCP ACKs are none."""
    stream = frames.Stream()
    parts = [
        frames.Connection(10, "192.0.2.1", "192.0.2.2").exchanges(1),
        frames.Connection(11, "192.0.2.1", "198.51.100.9").exchanges(2),
        frames.Connection(12, "2001:db8::1", "2001:db8::2").exchanges(4),
        stream.handshake() + [frame for _ in range(14) for frame in stream.sends(1)],
    ]
    return pcaps.pcap(
        packet
        for i, part in enumerate(parts)
        for packet in pcaps.timed(part, start_ns=pcaps.START_NS + i * pcaps.SECOND)
    )


@both_commands
@pytest.mark.parametrize(
    "options, packets",
    [
        ("", 2 + 4 + 8 + 16),
        ("--host 192.0.2.2", 2 + 16),
        ("--host 198.51.96.0/20", 4),
        ("--host 0.0.0.0/0", 2 + 4 + 16),
        ("--host 2001:db8::/32 --host 198.51.100.9", 4 + 8),
        ("--host 203.0.113.1", 0),
        ("--qp 11", 4),
        ("--qp 0x100a --qp 12", 2 + 8),
        ("--qp 12 --host 192.0.2.1", 0),
        ("--protocol roce", 2 + 4 + 8),
        ("--protocol rocev1", 0),
        ("--protocol iWARP --host 192.0.2.1", 16),
        ("--since 2", 8 + 16),
        ("--until 1500ms", 2 + 4),
        ("--since 0.5 --until @1700000002.5", 4 + 8),
        ("--since 2023-11-14T22:13:21Z --until 2023-11-15T00:13:21.5+02:00", 4),
        ("--since 1700000003", 16),
        ("--since 1h", 0),
        ("--since -10m", 0),
        ("--until -10min", 2 + 4 + 8 + 16),
    ],
)
def test_filters(report_on, options, packets):
    report = report_on("-", *options.split(), input=four_flows())
    assert report["totals"]["rdma_packets"] == packets
    assert sum(flow["rdma_packets"] for flow in report["flows"]) == packets


def test_date_without_a_zone_is_local(monkeypatch):
    monkeypatch.setenv("TZ", "EAST-3")
    report = read("-", "--since", "2023-11-15 01:13:23", input=four_flows())
    assert report["totals"]["rdma_packets"] == 16


def test_window_on_a_clock_that_starts_at_zero():
    capture = pcaps.pcap(pcaps.timed(frames.Connection().exchanges(5), start_ns=0))
    assert read("-", "--until", "0", input=capture)["totals"]["rdma_packets"] == 1


@pytest.mark.parametrize(
    "condition, statuses",
    [("clean-write", (0, 0)), ("loss-write", (FINDINGS, 0)), ("bad-rkey", (FINDINGS, FINDINGS))],
)
def test_fail_on(condition, statuses):
    path = CAPTURES / "faults" / f"{condition}.requester.pcap.gz"
    report = output("read", path)
    for level, status in zip(("warning", "error"), statuses):
        result = run("read", path, "--fail-on", level)
        assert (result.returncode, result.stdout) == (status, report)


def test_findings_of_filtered_flows_do_not_fail():
    assert read(LOSSY, "--fail-on", "warning", "--qp", "999")["findings"] == []


@both_commands
def test_iwarp_port_finds_a_connection_already_open(report_on):
    capture = pcaps.pcap(pcaps.timed(frames.Stream().sends(20)))
    assert report_on("-", "--iwarp-port", 1, input=capture)["totals"]["rdma_packets"] == 0
    report = report_on("-", "--iwarp-port", 1, "--iwarp-port", frames.IWARP_PORT, input=capture)
    assert report["totals"]["iwarp_fpdus"] == 20


@both_commands
def test_full_table_is_counted_and_shown(report_on):
    writes = [frames.Connection(qpn).write() for qpn in range(10, 20)]
    report = report_on("-", "--max-flows", 4, input=pcaps.pcap(pcaps.timed(writes)))
    assert (len(report["flows"]), report["table"]["max_flows"]) == (4, 4)
    assert (report["totals"]["rdma_packets"], report["totals"]["untracked_packets"]) == (10, 6)
    assert finding_ids(report) == {"table-full"}
