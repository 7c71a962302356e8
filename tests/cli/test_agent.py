# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""`rdmascope agent` on files and pipes."""

import json
import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest

import frames
import pcaps
from product import (
    CAPTURES, LOSSY, PATIENCE_SECONDS, REFUSED, Running, assert_refused, measurements, output, read,
    run, wait_until,
)
from recorder import whole_lines
from traffic import SCENES

PACKETS_TOTAL = "rdmascope_rdma_packets_total"
PEER = f'src="{frames.CLIENT}",dst="{frames.SERVER}"'
OTHER = 'src="other",dst="other"'


def parse_metrics(text):
    assert re.search(r"^rdmascope_unexported \d+\n\Z", text, re.MULTILINE), "the file is not whole"
    samples = [line.split(" ") for line in text.splitlines() if not line.startswith("#")]
    metrics = {series: float(value) for series, value in samples}
    assert len(metrics) == len(samples), "a series appears twice"
    return metrics


def last_metrics_text(capture, *options):
    updates = output("agent", "-r", "-", "--prometheus", "-", *options, input=capture)
    return updates[updates.rindex("# HELP rdmascope_findings "):]


def packet_counts(lines):
    return [line["totals"]["rdma_packets"] for line in lines]


def connections(count):
    traffic = [frames.Connection(10 + i, server=f"192.0.2.{2 + i}") for i in range(count)]
    return pcaps.pcap(pcaps.timed(frame for each in traffic for frame in each.exchanges(5)))


class Agent(Running):
    """On a pipe, and updating as often as it can."""

    def __init__(self, *options, **process_options):
        super().__init__("agent", "-r", "-", "--interval", "10ms", *options, **process_options)
        self._now_ns = pcaps.START_NS
        self.feed(pcaps.pcap([]))

    def send(self, traffic):
        self._now_ns += pcaps.SECOND
        self.feed(pcaps.records(pcaps.timed(traffic, start_ns=self._now_ns)))


def wait_for_metric(path, series, value):
    def current():
        metrics = parse_metrics(path.read_text()) if path.exists() else {}
        return metrics.get(series) == value and metrics

    return wait_until(current, f"{series} {value}")


def test_last_line_is_the_report_and_earlier_runs_are_kept(tmp_path):
    path = tmp_path / "log"
    path.write_text('{"earlier": 1}\n{"cut by a crash')
    output("agent", "-r", LOSSY, "--jsonl", path)
    earlier, cut, *lines = path.read_text().splitlines()
    assert (earlier, cut) == ('{"earlier": 1}', '{"cut by a crash')
    last = [json.loads(line) for line in lines][-1]
    # Only an agent numbers its runs and its flows.
    assert last["run"] and last["flows"][0]["id"]
    last["run"] = last["flows"][0]["id"] = None
    assert last == read(LOSSY)


@pytest.mark.parametrize("ending", [None, signal.SIGTERM], ids=["end of input", "SIGTERM"])
def test_lines_are_cumulative(ending, tmp_path):
    path, connection = tmp_path / "log", frames.Connection()
    with Agent("--jsonl", path) as agent:
        for packets in (10, 20, 30):
            agent.send(connection.exchanges(5))
            wait_until(lambda: packets in packet_counts(whole_lines(path)), "the update")
        agent.finish(ending)
    lines = whole_lines(path)
    counts = packet_counts(lines)
    assert counts == sorted(counts) and counts[-1] == 30
    assert [line["source"]["ended"] for line in lines] == [False] * (len(lines) - 1) + [True]


@pytest.mark.parametrize(
    "capture",
    [
        pytest.param(pcaps.pcap([]), id="nothing"),
        pytest.param(pcaps.contents(LOSSY), id="lossy"),
        pytest.param(pcaps.contents(CAPTURES / "soft" / "siw-rping.pcap.gz"), id="iwarp"),
        pytest.param(pcaps.contents(CAPTURES / "forms" / "lockstep-one-port.pcap"), id="unpaired"),
        pytest.param(
            pcaps.pcap(pcaps.timed(frame for each in SCENES.values() for frame in each.frames)),
            id="everything",
        ),
    ],
)
def test_promtool_accepts_the_metrics_and_they_equal_the_json(capture):
    text, report = last_metrics_text(capture, "--per-qp"), read("-", input=capture)
    check = subprocess.run(["promtool", "check", "metrics"], input=text, text=True)
    assert check.returncode == 0
    metrics = parse_metrics(text)

    def total(name):
        return sum(value for series, value in metrics.items() if series.startswith(name + "{"))

    for operation, volume in report["totals"].pop("operations").items():
        for unit, value in volume.items():
            assert metrics[f'rdmascope_operation_{unit}_total{{operation="{operation}"}}'] == value
    for name, value in report["totals"].items():
        assert metrics[f"rdmascope_{name}_total"] == value
    flows, groups = report["flows"], report["groups"]
    assert metrics["rdmascope_flows"] == len(flows)
    assert total("rdmascope_findings") == len(report["findings"])
    assert total("rdmascope_peer_rdma_packets_total") == sum(f["rdma_packets"] for f in flows)
    assert total("rdmascope_group_packets_total") == sum(group["packets_in"] for group in groups)
    assert total("rdmascope_pause_frames_total") == sum(each["frames"] for each in report["pauses"])


def test_histogram_holds_the_samples():
    capture = pcaps.pcap(pcaps.timed(frames.Connection().exchanges(7), step_ns=300_000))
    metrics = parse_metrics(last_metrics_text(capture))
    name = "rdmascope_peer_rtt_seconds"
    buckets = {
        float(re.search(r'le="(.*)"', series)[1]): value
        for series, value in metrics.items()
        if series.startswith(f"{name}_bucket")
    }
    assert len(buckets) > 20 and buckets == {edge: 7 * (edge >= 300e-6) for edge in buckets}
    assert metrics[f'{name}_sum{{{PEER},vantage="unknown"}}'] == pytest.approx(7 * 300e-6)


def test_qps_are_exported_only_on_request():
    assert "rdmascope_qp_" not in last_metrics_text(connections(1))
    metrics = parse_metrics(last_metrics_text(connections(1), "--per-qp"))
    labels = f'{PEER},src_qp="10",dst_qp="4106",transport="RC"'
    assert metrics[f"rdmascope_qp_rdma_packets_total{{{labels}}}"] == 10


@pytest.mark.parametrize("limit", [0, 100, 500])
def test_max_series(limit):
    metrics = parse_metrics(last_metrics_text(connections(10), "--per-qp", "--max-series", limit))
    limited = [series for series in metrics if re.match("rdmascope_(peer|qp)_", series)]
    subjects = [series for series in limited
                if "_rdma_packets_total" in series and OTHER not in series]
    assert limit // 2 <= len(limited) <= limit
    assert len(subjects) + metrics["rdmascope_unexported"] == 20
    assert metrics[PACKETS_TOTAL] == 100


def test_troubled_peers_are_kept_and_the_rest_are_summed(tmp_path):
    path, packets = tmp_path / "rdma.prom", "rdmascope_peer_rdma_packets_total"
    peers = [frames.Connection(10 + i, server=f"192.0.2.{2 + i}") for i in range(10)]
    history = []

    def play(traffic):
        """Gives the packets of each responder that has series."""
        agent.send(traffic)
        sent = len(traffic) + (history[-1][PACKETS_TOTAL] if history else 0)
        history.append(wait_for_metric(path, PACKETS_TOTAL, sent))
        return {re.search(r'dst="(.*)"', series)[1]: value
                for series, value in history[-1].items() if series.startswith(packets)}

    def resent(peer):
        """With another IPv4 id, or it would be a copy."""
        request, _ = peer.exchanges(1)
        return [request, request[:18] + b"\xff\xff" + request[20:]]

    with Agent("--prometheus", path, "--max-series", 3 * 41, "--idle-timeout", 3600) as agent:
        play([frame for peer in peers[:2] for frame in peer.exchanges(5)])
        # Apart, since an update can come between any two frames. It has a place until the fourth.
        assert play(peers[2].exchanges(5))["192.0.2.4"] == 10
        assert play([frame for peer in peers[3:] for frame in peer.exchanges(5)]) == {
            "192.0.2.2": 10, "192.0.2.3": 10, "other": 70}
        for peer in peers[8:]:
            shown = play(resent(peer))
        assert (shown["192.0.2.10"], shown["192.0.2.11"], len(shown)) == (12, 12, 3)
        later = play([frame for peer in peers[:8] for frame in peer.exchanges(1)])
        assert later == {**shown, "other": shown["other"] + 16}
        agent.finish()
    assert history[-1][f'rdmascope_peer_rtt_seconds_count{{{OTHER},vantage="unknown"}}'] == 43
    assert history[-1]["rdmascope_unexported"] == 8
    for before, after in zip(history, history[1:]):
        assert not [series for series in before.keys() & after.keys()
                    if series.startswith("rdmascope_peer_") and after[series] < before[series]]


def test_file_is_replaced_and_never_rewritten(tmp_path):
    path, link = tmp_path / "rdma.prom", tmp_path / "link"
    path.touch()
    link.symlink_to(path)
    with Agent("--prometheus", link) as agent:
        wait_until(path.read_text, "the first update")
        with path.open() as held:
            agent.send(frames.Connection().exchanges(5))
            wait_for_metric(path, PACKETS_TOTAL, 10)
            assert parse_metrics(held.read())[PACKETS_TOTAL] == 0
        agent.finish()
    assert sorted(tmp_path.iterdir()) == [link, path] and link.is_symlink()


def test_idle_flows_retire_and_no_counter_goes_back(tmp_path):
    path, log = tmp_path / "rdma.prom", tmp_path / "log"
    rtt_count = f'rdmascope_peer_rtt_seconds_count{{{PEER},vantage="unknown"}}'
    options = ["--prometheus", path, "--jsonl", log, "--idle-timeout", "0.5", "--max-flows", 1]
    with Agent(*options) as agent:
        for count in (1, 2):
            agent.send(frames.Connection(10 + count).exchanges(5))
            metrics = wait_for_metric(path, "rdmascope_retired_flows_total", count)
            assert metrics[PACKETS_TOTAL] == 10 * count
            assert metrics[f"rdmascope_peer_rdma_packets_total{{{PEER}}}"] == 10 * count
            assert metrics[rtt_count] == 5 * count
            assert metrics["rdmascope_flows"] == metrics["rdmascope_untracked_packets_total"] == 0
        agent.finish()
    lines = whole_lines(log)
    counts = packet_counts(lines)
    assert counts == sorted(counts)
    retired = [flow for line in lines for flow in line["flows"] if flow["retired"]]
    assert [(flow["src_qpn"], flow["rdma_packets"]) for flow in retired] == [(11, 10), (12, 10)]


@pytest.mark.parametrize("option", ["--prometheus", "--jsonl"])
def test_missing_folder_is_logged_once_and_retried(option, tmp_path):
    path = tmp_path / "later" / "file"
    with Agent(option, path) as agent:
        agent.wait_for_log(f"cannot write {path}: No such file or directory; will try again")
        agent.send(frames.Connection().exchanges(5))
        path.parent.mkdir()
        agent.wait_for_log("can be written again")
        agent.finish()
        assert len(agent.log().splitlines()) == 2
    assert re.search(r'rdma_packets(_total |":)10\b', path.read_text())


@pytest.mark.parametrize("option", ["--prometheus", "--jsonl"])
def test_full_device_fails_the_run_and_stays_a_device(option, tmp_path):
    (tmp_path / "full").symlink_to("/dev/full")
    healthy = CAPTURES / "faults" / "clean-write.requester.pcap.gz"
    assert_refused(run("agent", "-r", healthy, option, tmp_path / "full"), REFUSED, "No space left")
    assert (tmp_path / "full").is_char_device()


def test_full_disk_leaves_nothing_half_written(tmp_path):
    mount = 'mount -t tmpfs -o size=1m small "$0" && cd "$0" && exec "$@"'
    under = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, tmp_path]
    if subprocess.run([*under, "true"]).returncode:
        pytest.skip("cannot mount a tmpfs in a namespace")
    with Agent("--prometheus", "rdma.prom", "--jsonl", "log", under=under) as agent:
        disk = Path(f"/proc/{agent.process.pid}/cwd")
        wait_for_metric(disk / "rdma.prom", PACKETS_TOTAL, 0)
        # Room for part of an update with these many flows, and never for the whole.
        room = os.statvfs(disk)
        (disk / "ballast").write_bytes(bytes(room.f_bavail * room.f_bsize - 200_000))
        traffic = [frames.Connection(10 + i, server=f"192.0.2.{2 + i}") for i in range(200)]
        agent.send([frame for each in traffic for frame in each.exchanges(1)])
        agent.wait_for_log("cannot write rdma.prom: No space left")
        agent.wait_for_log("cannot write log: No space left")
        assert parse_metrics((disk / "rdma.prom").read_text())[PACKETS_TOTAL] < 400
        folder = os.open(disk, os.O_RDONLY)
        try:
            disk = Path(f"/proc/self/fd/{folder}")
            agent.finish(status=REFUSED)
            assert sorted(os.listdir(disk)) == ["ballast", "log", "rdma.prom"]
            assert whole_lines(disk / "log") and (disk / "log").read_text().endswith("}\n")
        finally:
            os.close(folder)


def test_fifo_with_no_reader_does_not_hold_the_agent(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    with Agent("--jsonl", tmp_path / "fifo") as agent:
        agent.wait_for_log("cannot write")
        agent.finish(signal.SIGTERM, status=REFUSED)


def test_standard_output_may_be_a_socket_as_under_systemd():
    ours, its = socket.socketpair()
    ours.settimeout(PATIENCE_SECONDS)
    with ours, ours.makefile() as lines:
        with its:
            output("agent", "-r", LOSSY, "--jsonl", "-", stdout=its)
        assert measurements(json.loads(list(lines)[-1])) == measurements(read(LOSSY))


def test_agent_ends_when_its_only_reader_does():
    with Agent("--jsonl", "-", stdout=subprocess.PIPE) as agent:
        assert json.loads(agent.process.stdout.readline())["schema"] == 1
        agent.process.stdout.close()
        assert (agent.process.wait(PATIENCE_SECONDS), agent.log()) == (0, "")


def test_input_that_is_no_capture_is_refused(tmp_path):
    result = run("agent", "-r", "-", "--jsonl", tmp_path / "log", input=b"not a capture at all" * 9)
    assert_refused(result, REFUSED, "not a pcap")
