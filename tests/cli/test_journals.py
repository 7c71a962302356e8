# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The agent's CSV, the rotation of its files, and the start and end of its findings."""

import csv
import signal

import pytest

import frames
from product import LOSSY, REFUSED, output, run, wait_until
from recorder import PipeRecorder, Recorder, whole_lines
from sysfs_tree import Device

NAK_RNR = 0x21


def rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file, strict=True))


def test_csv_has_flows_and_findings_under_one_header(tmp_path):
    for _ in range(2):
        output("agent", "-r", LOSSY, "--csv", tmp_path / "rdma.csv")
    table = rows(tmp_path / "rdma.csv")
    assert {row["kind"] for row in table} == {"flow", "finding"}
    assert all(None not in row and None not in row.values() for row in table)
    flow, finding = table[-2:]
    assert (flow["src_qpn"], flow["retransmitted"], flow["port_tx_bytes"]) == ("25", "124", "")
    assert (finding["finding"], finding["rdma_packets"]) == ("packet-loss", "")


@pytest.mark.parametrize("limits", [[], ["--max-size", "1K", "--keep", 0], ["--keep", 1]])
def test_a_csv_with_other_columns_is_kept_aside_whole(tmp_path, limits):
    path = tmp_path / "rdma.csv"
    output("agent", "-r", LOSSY, "--csv", path)
    header = path.read_text().splitlines()[0]
    (tmp_path / "rdma.csv.1").write_text("rotated\n")
    others = [header.rpartition(",")[0] + "\n1,2\n", header + ",newer\n3,4\n", "time,ki"]
    for number, other in enumerate(others, 1):
        path.write_text(other)
        path.chmod(0o640)
        result = run("agent", "-r", LOSSY, "--csv", path, *limits)
        assert result.returncode == 0 and f"kept as rdma.csv.old{number}" in result.stderr
        assert path.read_text().splitlines()[0] == header and path.stat().st_mode & 0o777 == 0o640
        assert rows(path)[-2]["retransmitted"] == "124"
    assert [old.read_text() for old in sorted(tmp_path.glob("*.old*"))] == others
    assert (tmp_path / "rdma.csv.1").read_text() == "rotated\n"


def test_no_row_goes_under_other_columns_through_a_descriptor(tmp_path):
    path = tmp_path / "rdma.csv"
    path.write_text("time,kind\n1,2\n")
    with path.open("a") as file:
        result = run("agent", "-r", LOSSY, "--csv", "/dev/stdout", stdout=file)
    assert result.returncode == REFUSED and "it has other columns" in result.stderr
    assert path.read_text() == "time,kind\n1,2\n"


def test_hostile_names_stay_text_in_csv_and_labels(tmp_path):
    Device(tmp_path / "sys", '=a"b,c\\d\ne', "mlx5", port_xmit_data=5)
    output("agent", "--sysfs", tmp_path / "sys", "--until", 0.05, "--csv", tmp_path / "rdma.csv",
           "--prometheus", tmp_path / "rdma.prom")
    port = rows(tmp_path / "rdma.csv")[0]
    assert (port["port"], port["port_tx_bytes"]) == ("'=a\"b,c\\d?e/1", "20")
    metrics = (tmp_path / "rdma.prom").read_text()
    assert 'rdmascope_port_tx_bytes_total{device="=a\\"b,c\\\\d?e",port="1"} 20\n' in metrics
    assert "rdmascope_rdma_packets_total" not in metrics


def test_files_are_rotated_within_their_limits(tmp_path):
    Device(tmp_path / "sys", "efa_0", "efa")
    out = tmp_path / "out"
    out.mkdir()
    with Recorder(out / "j", "--sysfs", tmp_path / "sys", "--interval", 0.01, "--jsonl", out / "j",
                  "--csv", out / "c", "--max-size", "4K", "--keep", 2,
                  "--no-compression") as agent:
        # The CSV fills far more slowly, so by then the JSON Lines have been round many times.
        wait_until((out / "c.2").exists, "two rotations")
        agent.finish(signal.SIGTERM)
    assert sorted(path.name for path in out.iterdir()) == ["c", "c.1", "c.2", "j", "j.1", "j.2"]
    assert all(0 < path.stat().st_size <= 4096 for path in out.iterdir())
    for times in (
        [line["time"] for name in ("j.2", "j.1", "j") for line in whole_lines(out / name)],
        [row["time"] for name in ("c.2", "c.1", "c") for row in rows(out / name)],
    ):
        assert times == sorted(set(times))


def test_a_finding_ends_when_its_signs_stop_and_begins_again_with_them(tmp_path):
    metrics, connection = tmp_path / "rdma.prom", frames.Connection()

    def refused():
        write = connection.write()
        return [write, connection.ack(NAK_RNR), write, connection.ack()]

    def is_exported():
        return '_findings{id="receiver-not-ready",severity="warning"} 1' in metrics.read_text()

    with PipeRecorder(tmp_path / "rdma.jsonl", "--prometheus", metrics, "--idle-timeout", 0,
                      "--finding-timeout", 100) as agent:
        (first,) = agent.play(refused(), 0)["findings"]
        (still,) = agent.play(refused(), 90)["findings"]
        assert (still["began"], still["ended"]) == (first["began"], None)
        assert first["began"] == "2023-11-14T22:13:20.000010Z"
        wait_until(is_exported, "the finding's metric")

        (ended,) = agent.play(connection.exchanges(5), 200)["findings"]
        assert ended["ended"] == "2023-11-14T22:14:50.000030Z"
        wait_until(lambda: not is_exported(), "the metric to go")
        assert agent.play(connection.exchanges(5), 400)["findings"] == []

        (again,) = agent.play(refused(), 410)["findings"]
        assert again["began"] >= "2023-11-14T22:20:00" and again["ended"] is None
        agent.finish()
        assert [line.split()[3] for line in agent.log().splitlines()] == ["began", "ended", "began"]


def test_a_spell_of_congestion_shows_in_a_long_quiet_life(tmp_path):
    connection = frames.Connection()
    with PipeRecorder(tmp_path / "rdma.jsonl") as agent:
        for second in range(20):
            agent.play(connection.exchanges(100), second)
        line = agent.play(connection.exchanges(20, tos=frames.CE), 20)
        assert line["totals"]["ecn_ce"] * 100 < line["totals"]["rdma_packets"]
        assert [finding["id"] for finding in line["findings"]] == ["congestion"]
