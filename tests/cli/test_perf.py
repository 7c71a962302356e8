# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""rdmascope-perf, as far as it goes with no RDMA device. Nothing here depends on speed."""

import json
import re
import subprocess

import pytest

from product import CHECKOUT, PATIENCE_SECONDS, RDMASCOPE, REFUSED, USAGE

PERF = RDMASCOPE.with_name("rdmascope-perf")
MANUAL = CHECKOUT / "man" / "rdmascope-perf.1"
M = 1 << 20
SMALL = "carc --native --ring 16M --burst 64M --budget 1M --repeats 2"


def perf(arguments, stdout=subprocess.PIPE):
    return subprocess.run([PERF, *arguments.split()], stdout=stdout, stderr=subprocess.PIPE,
                          text=True, timeout=PATIENCE_SECONDS)


def output(arguments):
    result = perf(arguments)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def native(arguments=""):
    return json.loads(output(f"{SMALL} --json {arguments}"))


def assert_one_line(result, status, words):
    (line,) = result.stderr.splitlines()
    assert (result.returncode, result.stdout or "") == (status, "")
    assert line.startswith("rdmascope-perf: ") and words in line


@pytest.mark.parametrize("arguments, words", [
    ("nonsense", "not a benchmark"),
    ("carc", "give one of --listen, --native and a HOST"),
    ("carc --listen --native", "give one of"),
    ("carc --listen ::1", "give one of"),
    ("carc ::1 127.0.0.1", "'127.0.0.1' is one host too many"),
    ("carc --listen --colour", "'--colour' is not an option"),
    ("carc --listen -xy", "'-xy' is not an option of carc"),
    ("carc --listen=yes", "'--listen=yes' is not an option"),
    ("carc --listen --size", "--size wants a size"),
    ("carc --listen --size 63", "not '63'"),
    ("carc --listen --speed 1000", "tc's units"),
    ("carc --listen --speed 1mbps,", "tc's units"),
    ("carc --listen --speed " + ",".join(["1mbps"] * 17), "up to 16"),
    ("carc --listen --senders 65", "from 1 to 64"),
    ("carc --listen --carc o", "off, on or both"),
    ("carc --listen --mtu 1500", "1024, 2048 or 4096"),
    ("carc --listen --ack-timeout 0", "from 1 to 31"),
    ("carc --listen --port 65536", "a TCP port"),
    ("carc --listen --phase 2 --settle 2", "less than --phase"),
    ("carc --listen --ring 48K", "two messages a sender"),
    ("carc --listen --hold", "it goes with a HOST"),
    ("carc --listen --budget 1M", "it goes with --native"),
    ("carc ::1 --speed 1mbps", "it goes with --listen"),
    ("carc --native --device rxe0", "does nothing with --native"),
    ("carc --native --ring 1K", "--ring must hold"),
    ("carc --native --burst 1K", "--burst must hold a flow"),
    ("carc --native --budget 64K", "--budget must hold 16 messages"),
    ("carc --native --llc-misses nonsense", "nonsense"),
    ("indirect", "give one of --listen and a HOST"),
    ("indirect --native", "'--native' is not an option"),
    ("indirect ::1 --method fast", "not 'fast'"),
    ("indirect ::1 --method offload,", "not 'offload,'"),
    ("indirect ::1 --method rpc,plain,rpc", "once each"),
    ("indirect ::1 --method all,rpc", "not 'all,rpc'"),
    ("indirect ::1 --size 0", "from 1 to 1M"),
    ("indirect ::1 --size 1025K", "from 1 to 1M"),
    ("indirect ::1 --count 0", "--count wants a number"),
    ("indirect ::1 --depth 257", "from 1 to 256"),
    ("indirect ::1 --delay soon", "--delay wants a time"),
    ("indirect ::1 --control-socket x", "it goes with --listen"),
    ("indirect --listen --method rpc", "it goes with a HOST"),
    ("multicast", "give one of --listen and a HOST"),
    ("multicast " + "::1 " * 32 + "::2", "'::2' is one host too many"),
    ("multicast ::1 --method all", "auto, replicate, unicast or both"),
    ("multicast ::1 --operation read", "write, write-imm, send or send-imm"),
    ("multicast ::1 --size 0", "from 1 to 1G"),
    ("multicast ::1 --depth 257", "from 1 to 256"),
    ("multicast ::1 --members 33", "from 1 to 32"),
    ("multicast ::1 127.0.0.1 --members 1", "each of the 2 hosts"),
    ("multicast ::1 --psn 1", "it goes with --listen"),
    ("multicast --listen --psn 16777216", "up to 16777215"),
    ("multicast --listen --receive-delay 11", "up to 10s"),
    ("multicast --listen --evict", "it goes with a HOST"),
])
def test_mistakes_get_one_line(arguments, words):
    assert_one_line(perf(arguments), USAGE, words)


@pytest.mark.parametrize("role", [
    "carc --listen", "carc ::1", "indirect --listen", "indirect ::1 --method all",
    "indirect ::1 --method auto,offload,window,read-write,rpc,plain --size 1M --immediate",
    "multicast --listen --psn 16777215", "multicast ::1 ::1@::1 --method both --evict --members 32",
])
def test_a_missing_device_is_refused_before_any_peer_is_sought(role):
    assert_one_line(perf(f"{role} --device absent0"), REFUSED, "no RDMA device 'absent0'")


def test_results_that_cannot_be_written_are_a_failure():
    with open("/dev/full", "w") as full:
        assert_one_line(perf(SMALL, stdout=full), REFUSED, "not written")


def test_the_manual_has_every_option_and_no_other():
    benchmarks = re.findall(r"^  ([a-z]+) ", output("--help"), re.M)
    helps = "".join(output(f"{name} --help") for name in benchmarks)
    tags = " ".join(re.findall(r"^\.TP\n(.*)", MANUAL.read_text().replace("\\-", "-"), re.M))
    assert {"carc", "indirect", "multicast"} <= set(benchmarks)
    options = re.findall(r"^ +(?:-\w, )?(--[\w-]+)", helps, re.M)
    assert set(re.findall(r"--[\w-]+", tags)) == set(options)


@pytest.mark.parametrize("arguments", [
    "", "--buffers ring", "--size 1000 --flow 1", "--size 64K", "--size 64 --burst 48M",
])
def test_control_keeps_the_backlog_within_the_budget_for_the_same_work(arguments):
    """The work is under 20 budgets, which is too little for a trial of letting go."""
    report = native(f"--budget 4M --repeats 1 {arguments}")
    free, controlled = report["runs"]
    assert (free["carc"], controlled["carc"]) == (False, True)
    assert free["verified"] and controlled["verified"]
    assert free["bytes"] == controlled["bytes"] > 45 * M
    assert 16 * M - report["size"] < free["backlog_max_bytes"] <= 16 * M
    assert 0 < controlled["backlog_max_bytes"] <= report["budget_bytes"] == 4 * M
    assert (free["let_go_part"], controlled["let_go_part"]) == (None, 0)
    for run in report["runs"]:
        assert run["backlog_p50_bytes"] <= run["backlog_p99_bytes"] <= run["backlog_max_bytes"]
        assert 0 < run["completion_p50_ns"] <= run["completion_p99_ns"]
        assert run["completion_p99_ns"] <= run["burst_completion_p99_ns"]
    for key in ("throughput_bytes_per_second", "completion_p99_ns", "backlog_p99_bytes"):
        assert report["ratios"][key] == pytest.approx(controlled[key] / free[key], rel=1e-4)


def test_letting_go_is_tried_where_the_cache_is_not_seen_to_hit():
    """Which way is faster is for `make bench` to say."""
    report = native("--carc on --buffers ring --repeats 1 --burst 4G --llc-misses task-clock")
    [run] = report["runs"]
    assert run["verified"] and 0 < run["let_go_part"] < 1
    assert run["backlog_max_bytes"] == 16 * M


@pytest.mark.parametrize("choice, controlled", [("off", False), ("on", True)])
def test_one_run_has_no_ratios(choice, controlled):
    report = native(f"--carc {choice}")
    assert [run["carc"] for run in report["runs"]] == [controlled]
    assert "ratios" not in report


def test_misses_are_counted_or_said_to_be_missing():
    report, text = native(), output(SMALL)
    missing = report["llc_misses_missing"]
    assert all((run["llc_misses_per_line"] is None) == bool(missing) for run in report["runs"])
    assert ("credits alone" in text) == bool(missing)
    assert re.search(r"without CARC +with CARC +ratio\n +throughput .*B/s .*B/s +[\d.]+\n", text)


def test_misses_reach_the_controller():
    """Each nanosecond stands for a miss, and no CPU writes and reads a line in a fifth of one."""
    report = native("--carc on --repeats 1 --burst 4G --llc-misses task-clock")
    if report["llc_misses_missing"]:
        pytest.skip(report["llc_misses_missing"])
    assert report["runs"][0]["least_budget_bytes"] < report["budget_bytes"]
