# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Rate control in recordings, the report, Prometheus's file and the CSV."""

import csv
import io

import pytest

from control_report import TOO_LOW, control, export, inflow, let_go_inflow, limit, outflow
from product import CHECKOUT, LOSSY, output, read
from top_recordings import at, counters_only, report, save


def line(state, **fields):
    return counters_only(control=state, **fields)


def test_a_recording_gives_back_what_the_agent_wrote(tmp_path):
    assert read(save(tmp_path, line(control())))["control"] == control()
    other = control(dry_run=True, channel=False, llc_misses=None, llc_missing="there is no PMU")
    assert read(save(tmp_path, line(other)))["control"] == other


@pytest.mark.parametrize("path", [LOSSY, CHECKOUT / "tests/stored/recording-1.jsonl.gz"])
def test_captures_and_older_recordings_have_none(path):
    assert read(path)["control"] is None
    assert "Rate control" not in output("read", path)


def test_what_is_missing_or_mistyped_is_not_taken_for_good_news(tmp_path):
    assert read(save(tmp_path, line([1])))["control"] is None
    path = save(tmp_path, line({
        "llc_misses": "many", "inflows": [7, {"actuator": "magic", "grants": -1}], "outflows": {},
        "limits": [{"dst": "192.0.2.9"}, limit(qpn=5, met=False, not_met="\x1b[2Jgone")],
    }))
    state = read(path)["control"]
    assert (state["llc_misses"], state["llc_missing"]) == (None, "the report does not say")
    assert [each["not_met"] for each in state["limits"]] == ["the report does not say", "?[2Jgone"]
    assert [(each["actuator"], each["grants"]) for each in state["inflows"]] == [(None, 0)]
    assert state["outflows"] == []


@pytest.fixture
def night(tmp_path):
    """Lines at 60 s to 64 s. A limit is set twice, a QP goes, and then the agent restarts."""
    def state(grants, sent=None, arrived=None):
        return control(
            grants_issued=grants, llc_misses=10 * grants, budget_bytes=grants, outflows=[],
            limits=[limit(bytes=sent)] if sent else [],
            inflows=[inflow(arrived_bytes=arrived)] if arrived else [],
        )

    return save(tmp_path, line(state(100, 1000, 50)), line(state(130, 1500, 80)), line(state(190)),
                line(state(200, 4000)), line(state(300, 4100), run=8, start=at(63)))


def essence(state):
    return (state["grants_issued"], state["llc_misses"], state["budget_bytes"],
            [each["bytes"] for each in state["limits"]],
            [(each["arrived_bytes"], each["active"]) for each in state["inflows"]])


@pytest.mark.parametrize("window, expected", [
    ([], (500, 5000, 300, [9600], [(80, False)])),
    (["--since", at(60), "--until", at(61)], (30, 300, 130, [500], [(30, True)])),
    (["--since", at(60), "--until", at(62)], (90, 900, 190, [500], [(30, False)])),
    (["--since", at(61), "--until", at(62)], (60, 600, 190, [], [])),
    (["--since", at(62), "--until", at(63)], (10, 100, 200, [4000], [])),
])
def test_a_window_has_all_that_was_there_with_its_own_counts(night, window, expected):
    assert essence(read(night, *window)["control"]) == expected


def test_control_stays_in_a_window_that_ends_without_it(tmp_path):
    path = save(tmp_path, line(control()), line(None, run=8, start=at(60)))
    assert read(path)["control"]["limits"] == control()["limits"]
    assert read(path, "--since", at(60))["control"] is None


def test_the_report_has_a_section(tmp_path):
    assert f"""
Rate control
  budget 4.00 MB of 8.00 MB, backlog 1.50 MB, LLC misses 123000, channel on, grants issued 900,
  grants received 56, forged messages 2, replayed messages 3, unpaced packets 4, qdisc drops 5
KIND     PEER               QP  BY          RATE   BACKLOG  THROTTLED
limit    192.0.2.9         all  tc         8mbit         -     4.50 s
limit    192.0.2.9          33  tc         8kbit         -     9.00 s
  Not met: {TOO_LOW}
inflow   192.0.2.2          17  acks      20mbit   1.20 MB     250 ms  consumer[4242] job 7
inflow   192.0.2.2          18  none      20mbit    300 kB    50.0 ms
outflow  2001:db8::5        21  posts      1gbit         -    7.00 ms
""" in output("read", save(tmp_path, line(control())))


def test_the_report_says_when_it_is_a_dry_run_on_credits_alone(tmp_path):
    state = control(dry_run=True, llc_misses=None, llc_missing="there is no PMU")
    text = output("read", save(tmp_path, line(state)))
    assert "Rate control, as a dry run\n" in text and "On credits alone: there is no PMU\n" in text
    assert "LLC misses" not in text


def metrics(made, *options):
    text = export(made, "prometheus", *options)
    pairs = [row.removeprefix("rdmascope_").split() for row in text.splitlines() if row[0] != "#"]
    assert len(dict(pairs)) == len(pairs)
    return {name: float(value) for name, value in pairs}, text


def test_prometheus_has_the_pool_the_limits_and_sums_by_peer():
    series, text = metrics(line(control()), 1000)
    peer = '{src="192.0.2.2",dst="192.0.2.1"}'
    assert series.items() >= {
        "control_budget_bytes": 4e6, "control_full_budget_bytes": 8e6,
        "control_backlog_bytes": 1.5e6, "control_llc_misses_total": 123_000,
        "control_ack_timeout_seconds": 0.067108864, "control_dry_run": 0, "control_channel": 1,
        "control_grants_issued_total": 900, "control_messages_forged_total": 2,
        'limit_met{dst="192.0.2.9"}': 1, 'limit_met{dst="192.0.2.9",dst_qp="33"}': 0,
        'limit_bytes_per_second{dst="192.0.2.9"}': 1e6,
        'limit_throttled_seconds_total{dst="192.0.2.9"}': 4.5,
        f"inflow_qps{peer}": 2, f"inflow_backlog_bytes{peer}": 1.5e6, f"inflow_grants{peer}": 900,
        f"inflow_throttled_seconds{peer}": 0.3,
        'outflow_throttled_seconds{dst="2001:db8::5"}': 0.007, "control_unexported": 0,
    }.items()
    assert "# TYPE rdmascope_inflow_throttled_seconds gauge\n" in text
    assert "# TYPE rdmascope_limit_throttled_seconds_total counter\n" in text
    assert "flow_qp_" not in text


def test_every_output_tells_of_letting_go(tmp_path):
    state = control(inflows=[inflow(), let_go_inflow()], outflows=[outflow(let_go=True)])
    series, _ = metrics(line(state), 1000)
    assert series['inflow_let_go_qps{src="192.0.2.2",dst="192.0.2.1"}'] == 1
    table = csv.DictReader(io.StringIO(export(line(state), "csv")))
    assert [row["state"] for row in table if row["kind"] in ("inflow", "outflow")] == [
        "active", "let go", "let go"]
    path = save(tmp_path, line(state))
    assert read(path)["control"] == state
    assert output("read", path).count("Let go: holding back slows its receiver") == 2


def test_prometheus_has_counters_for_each_qp_when_asked():
    series, _ = metrics(line(control()), 1000, "per-qp")
    assert series['inflow_qp_grants_total{src="192.0.2.2",dst="192.0.2.1",dst_qp="18"}'] == 100
    assert series['outflow_qp_excess_bytes_total{dst="2001:db8::5",dst_qp="21"}'] == 512


def test_prometheus_has_no_series_for_what_was_not_measured():
    assert "control_" not in metrics(line(None), 1000)[1]
    series, _ = metrics(line(control(llc_misses=None, llc_missing="there is no PMU")), 1000)
    assert "control_budget_bytes" in series and "control_llc_misses_total" not in series


@pytest.mark.parametrize("most, limits, outflows, left_out, peers_left_out", [
    (0, 0, 0, 501, 1), (60, 1, 3, 497, 1), (100, 1, 5, 495, 0),
])
def test_control_takes_up_to_half_of_the_series(most, limits, outflows, left_out, peers_left_out):
    """A limit takes 6 series, a peer's outflows 8, and a peer's traffic 41."""
    state = control(limits=[limit()], inflows=[],
                    outflows=[outflow(dst=f"2001:db8::{i + 1:x}") for i in range(500)])
    series, _ = metrics({**report(), "control": state}, most)
    assert sum(name.startswith("limit_") for name in series) == 6 * limits
    assert sum(name.startswith("outflow_") for name in series) == 8 * outflows
    assert (series["control_unexported"], series["unexported"]) == (left_out, peers_left_out)


def test_csv_has_a_row_for_the_pool_and_for_each_of_the_rest():
    text = export({**report(), "control": control()}, "csv")
    assert ",began,ended,evidence,actuator,state,reason,bytes_per_second," in text.splitlines()[0]
    table = list(csv.DictReader(io.StringIO(text), strict=True))
    assert all(None not in row and None not in row.values() for row in table)
    flow, _, pool, _, unmet, arriving, _, leaving = (
        {key: cell for key, cell in row.items() if cell and key != "time"} for row in table)
    assert flow.keys().isdisjoint({"backlog_bytes", "budget_bytes", "bytes", "grants_issued"})
    assert pool == {
        "kind": "control", "backlog_bytes": "1500000", "full_budget_bytes": "8000000",
        "budget_bytes": "4000000", "llc_misses": "123000", "grants_issued": "900",
        "grants_received": "56", "messages_forged": "2", "messages_replayed": "3",
        "unpaced_packets": "4", "qdisc_drops": "5", "writes_resolved": "0", "writes_refused": "0",
    }
    assert unmet == {
        "kind": "limit", "dst": "192.0.2.9", "dst_qpn": "33", "actuator": "tc", "state": "not met",
        "reason": TOO_LOW, "bytes_per_second": "1000", "bytes": "70000", "delayed_packets": "68",
        "throttled_ns": "9000000000", "excess_bytes": "61000",
    }
    assert arriving.items() >= {
        "kind": "inflow", "src": "192.0.2.2", "dst_qpn": "17", "command": "consumer",
        "state": "active", "backlog_bytes": "1200000", "arrived_bytes": "31200000",
    }.items()
    assert (leaving["kind"], leaving["actuator"], leaving["grants"]) == ("outflow", "posts", "55")
