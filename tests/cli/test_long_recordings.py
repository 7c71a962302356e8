# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What lets a recording last the night: healthy flows are summed, and older parts compressed."""

import csv
import io
import itertools
import json
import os
import resource
import signal
import subprocess

import pytest

import frames
from product import CAPTURES, LOSSY, Running, output, read, run, wait_until
from recorder import PipeRecorder, whole_lines
from sysfs_tree import Device

NAK_RNR = 0x21
FLOWS, LISTED, VICTIM = 100, 4, 70
STORED = CAPTURES.parent / "stored" / "recording-2.jsonl.zst"


def record(path, *options):
    """Each flow has a peer of its own, and 4 packets at each of 6 times. One is refused twice."""
    connections = [frames.Connection(qpn, client=f"198.51.100.{qpn}")
                   for qpn in range(10, 10 + FLOWS)]
    victim = connections[VICTIM - 10]
    with PipeRecorder(path, "--idle-timeout", 0, "--finding-timeout", 1, *options) as agent:
        for second in range(0, 600, 100):
            batch = [frame for each in connections for frame in each.exchanges(2)]
            if second in (100, 300):
                write = victim.write()
                batch += [write, victim.ack(NAK_RNR), write, victim.ack()]
            agent.play(batch, second)
        agent.finish()


@pytest.fixture(scope="module")
def summed(tmp_path_factory):
    path = tmp_path_factory.mktemp("summed") / "r.jsonl"
    record(path, "--listed-flows", LISTED, "--csv", path.with_suffix(".csv"))
    return path


def victim_of(report):
    return next((flow for flow in report["flows"] if flow["src"] == f"198.51.100.{VICTIM}"), None)


def window(path, since, until):
    """Cuts it by lines, so that the window is exactly that of those batches."""
    times = {line["totals"]["rdma_packets"]: line["time"] for line in reversed(whole_lines(path))}
    return read(path, "--since", times[since], "--until", times[until])


def test_a_line_lists_a_few_flows_and_the_troubled_and_sums_the_rest(summed):
    lines = [line for line in whole_lines(summed) if line["table"]["live_flows"] == FLOWS]
    for line in lines:
        omitted = line["table"]["omitted_flows"]
        assert len(line["flows"]) == LISTED + bool(victim_of(line)) == FLOWS - omitted
        assert sum(row["flows"] for row in line["summed_flows"]) == omitted
        assert 64 <= len(line["summed_flows"]) <= 65
    assert {flow["naks_rnr"] for flow in map(victim_of, lines) if flow} == {1, 2}
    assert not victim_of(lines[0]) and victim_of(lines[-1])["rdma_packets"] == 32
    assert lines[-1]["summed_flows"][0] == {
        "src": "198.51.100.14", "dst": frames.SERVER, "job": None, "flows": 1, "rdma_packets": 24,
        "payload_bytes": 768, "ecn_ce": 0, "cnps": 0}


@pytest.mark.parametrize("stored", [False, True])
def test_the_whole_recording_is_exact_and_says_what_was_summed(summed, stored):
    path = STORED if stored else summed
    report = read(path)
    assert report["totals"]["rdma_packets"] == 2408
    assert [flow["rdma_packets"] for flow in report["flows"]] == [24] * LISTED + [32]
    assert not any(flow.get("partial") or flow["retired"] for flow in report["flows"])
    assert report["table"]["omitted_flows"] == 95 and "joined_flows" not in report
    assert [each["id"] for each in report["findings"]] == ["receiver-not-ready"] * 2
    assert any("the agent summed" in warning for warning in report["warnings"])
    assert "in 5 flows and 95 others or more that the agent summed" in run("read", path).stdout


def test_a_window_gives_a_flow_nothing_from_outside_it(summed):
    report = window(summed, 1204, 1608)
    victim = victim_of(report)
    assert report["totals"]["rdma_packets"] == 404
    assert (victim["naks_rnr"], victim["partial"]) == (1, True)
    assert 0 < victim["rdma_packets"] <= 8 and victim["first_seen"] >= report["start"]
    assert [flow["rdma_packets"] for flow in report["flows"] if flow != victim] == [4] * LISTED
    assert any("only part of its traffic" in warning for warning in report["warnings"])


def test_a_window_needs_no_line_that_listed_the_flow_earlier(summed, tmp_path):
    (tmp_path / "r").write_text("".join(
        json.dumps(line) + "\n" for line in whole_lines(summed)
        if line["totals"]["rdma_packets"] >= 1204))
    assert victim_of(window(tmp_path / "r", 1204, 1608))["naks_rnr"] == 1


def test_a_filter_does_not_take_a_summed_flow_for_none(summed):
    result = run("read", summed, "--host", "198.51.100.50")
    assert "summed healthy ones" in result.stdout and "totals, under a filter" in result.stderr


def test_csv_has_the_same_sums(summed):
    with summed.with_suffix(".csv").open() as file:
        every = [row for row in csv.DictReader(file) if row["kind"] in ("flow", "summed")]
    rows = list(itertools.takewhile(lambda row: row["kind"] == "summed", reversed(every)))[::-1]
    assert sum(int(row["summed_flows"]) for row in rows) == 95
    assert [rows[0][key] for key in ("src", "rdma_packets", "retransmitted")] == [
        "198.51.100.14", "24", ""]


def test_every_flow_can_be_listed(tmp_path):
    record(tmp_path / "r", "--listed-flows", 0)
    assert not any("summed_flows" in line for line in whole_lines(tmp_path / "r"))
    assert len(read(tmp_path / "r")["flows"]) == FLOWS


def test_a_flow_that_was_listed_is_listed_as_it_retires(tmp_path):
    first, victim = frames.Connection(10), frames.Connection(11)
    with PipeRecorder(tmp_path / "r", "--listed-flows", 1, "--finding-timeout", 1) as agent:
        batch = first.exchanges(1)
        write = victim.write()
        agent.play([*batch, write, victim.ack(NAK_RNR), write, victim.ack()], 0)
        for second in (10, 20, 30):
            line = agent.play(first.exchanges(1) + victim.exchanges(1), second)
        assert line["table"]["omitted_flows"] == 1
        for second in (70, 110):
            agent.play(first.exchanges(1), second)
        agent.finish()
    assert [flow["rdma_packets"] for line in whole_lines(tmp_path / "r") for flow in line["flows"]
            if flow["retired"]] == [10]


def unpacked(path):
    return subprocess.check_output(["zstd", "-dcf", path], text=True)


@pytest.fixture
def out(tmp_path):
    Device(tmp_path / "sys", "efa_0", "efa")
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


def agent_in(out, *options):
    return Running("agent", "--sysfs", out.parent / "sys", "--interval", 0.01, *options)


def test_parts_are_filled_with_compressed_lines_and_older_parts_count(out):
    for name in ("j.1", "j.2"):
        (out / name).write_text("of an earlier release\n")
    with agent_in(out, "--jsonl", out / "j", "--csv", out / "c", "--max-size", "4K",
                  "--keep", 2) as agent:
        wait_until((out / "c.2.zst").exists, "a full part")
        agent.wait_for_log("less than a day")
        agent.finish(signal.SIGTERM)
    assert sorted(os.listdir(out)) == ["c", "c.1.zst", "c.2.zst", "j", "j.1.zst", "j.2.zst"]
    assert all(path.stat().st_size <= 4096 < len(unpacked(path)) for path in out.glob("*.2.zst"))
    for times in (
        [json.loads(line)["time"] for name in ("j.2.zst", "j.1.zst", "j")
         for line in unpacked(out / name).splitlines()],
        [row["time"] for name in ("c.2.zst", "c.1.zst", "c")
         for row in csv.DictReader(io.StringIO(unpacked(out / name)))],
    ):
        assert times == sorted(set(times))
    assert read(*out.glob("j*"))["ports"]


def test_a_part_that_a_crash_left_is_compressed_by_the_next_agent(out):
    output("agent", "-r", LOSSY, "--jsonl", out / "j.0")
    left = (out / "j.0").read_text()
    (out / ".j.new").write_text("half of a part")
    output("agent", "-r", LOSSY, "--jsonl", out / "j")
    assert sorted(os.listdir(out)) == ["j", "j.1.zst"] and unpacked(out / "j.1.zst") == left


def test_a_part_is_kept_when_its_copy_does_not_fit(out):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 16, 1 << 16))

    noise = os.urandom(1 << 17)
    (out / "j.0").write_bytes(noise)
    result = run("agent", "-r", LOSSY, "--jsonl", out / "j", preexec_fn=limit_files)
    assert "cannot compress" in result.stderr and sorted(os.listdir(out)) == ["j", "j.0"]
    run("agent", "-r", LOSSY, "--jsonl", out / "j", "--max-size", "1K", preexec_fn=limit_files)
    assert noise in [path.read_bytes() for path in out.glob("j.[1-5]")]


def test_rows_never_join_a_part_that_has_other_columns(out):
    subprocess.run(["zstd", "-qo", out / "c.1.zst"], input=b"other,columns\n", check=True)
    output("agent", "-r", LOSSY, "--csv", out / "c.0")
    output("agent", "-r", LOSSY, "--csv", out / "c")
    assert unpacked(out / "c.2.zst") == "other,columns\n"
    assert unpacked(out / "c.1.zst").startswith("time,kind,")
