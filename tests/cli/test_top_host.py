# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The views of `rdmascope top` that come from a host: ports, processes, control and owners."""

import re

import pytest

from terminal import Terminal
from top_recordings import (
    at, counters_only, host, llc, owner, port, process, reading, report, save,
)
from top_screen import FOUR_FLOWS, LOSSY, prose, table, top_command, wait_for_column

pytest_plugins = ["top_fixtures"]

BUSY = {
    "tx_bytes": reading(10**12, 10**10, 5e9),
    "rx_bytes": reading(10**12, 10**9, 1e9),
    "tx_packets": reading(10**9, 10**7, 1.2e6),
    "rx_packets": reading(10**9, 10**6, 3e5),
    "out_of_sequence": reading(900, 30, 3.0),
    "sequence_naks": reading(100, 12, 4.0),
    "resends": reading(5),
}
PAUSED = {
    "priority": 3, "direction": "received", "frames": reading(80, 8, 2.0),
    "microseconds": reading(10**6, 250000, 250000.0), "share": 0.25,
}
TRAINER = owner("trainer", 4242, job="4711", cgroup="/system.slice/slurmstepd.scope/job_4711")


def soft_port(**fields):
    return port("rxe0", {}, driver="rxe", netdev="eth0", software=True, **fields)


def test_with_only_counters_it_opens_on_the_ports(replay):
    line = counters_only(ports=[port("mlx5_0", BUSY, pause=[PAUSED])])
    screen = replay(line, still=True).screen()
    assert "[7 Ports]" in screen and "counters only" in screen
    assert "1 port  5.00 GB/s out  1.00 GB/s in  7 loss/s  0 resends/s  - RNR/s" in screen
    assert " flows" not in screen
    assert table(screen) == [{
        "!": "+", "PORT": "mlx5_0/1", "NETDEV": "ens1f0", "STATE": "ACTIVE", "TXB/s": "5.00G",
        "RXB/s": "1.00G", "USE": "40%", "LOSS/s": "7", "RSND/s": "0", "RNR/s": "-", "CONG/s": "-",
        "PAUSE": "25%", "LINK": "100G",
    }]


def test_a_wide_screen_has_the_gains(replay):
    counters = {**BUSY, "rnr_naks": reading(65535, 9, None, "saturated")}
    line = counters_only(ports=[port("mlx5_0", counters)])
    (row,) = table(replay(line, still=True, size=(160, 40)).screen())
    assert (row["DRIVER"], row["LINK"], row["TXP/s"]) == ("mlx5", "100G", "1.20M")
    assert (row["LOSS"], row["RSND"], row["RNR"], row["CONG"]) == ("42", "0", "9+", "-")


def test_a_port_is_judged_by_what_it_gained(replay):
    ports = [
        port("a", {"resends": reading(10**6)}),
        port("b", {"resends": reading(9, 2)}),
        port("c", {"resends": reading(9, 2, 1.0)}),
        port("d", {"retries_exceeded": reading(1, 1)}),
        port("e", {"retries_exceeded": reading(1, 1, 1.0)}),
        port("f", {}, state="DOWN"),
    ]
    terminal = replay(counters_only(ports=ports), still=True, size=(80, 40))
    wait_for_column(terminal, "!", ["", "!", "+", "X", "#", "."])


def test_the_detail_of_a_port(replay):
    counters = {
        **BUSY,
        "link_downs": reading(255, 0, None, "saturated"),
        "rx_errors": reading(None, None, None, "unreadable"),
    }
    gid = {"index": 3, "address": "192.0.2.7", "type": "RoCE v2", "netdev": "ens1f0"}
    events = [
        {"serial": 1, "time": at(30), "port": "mlx5_0/1", "kind": "gid-added", "text": "ours"},
        {"serial": 2, "time": at(31), "port": "mlx5_1/1", "kind": "link", "text": "theirs"},
    ]
    made = port(
        "mlx5_0", counters, pause=[PAUSED], gids=[gid], other_counters={"roce_adp": reading(6)}
    )
    terminal = replay(counters_only(ports=[made], events=events), still=True, size=(160, 40))
    screen = prose(terminal.screen())
    for text in [
        "out of sequence 900 (+30, 3/s)", "link downs 255 (saturated)",
        "receive errors - (unreadable)", "roce_adp 6", "03:00:30 gid-added: ours",
        "priority 3, frames received 80 (+8, 2/s), this port paused 25% of the time",
        "3 192.0.2.7 RoCE v2 on ens1f0", "Absent retries used up",
    ]:
        assert text in screen
    assert "theirs" not in screen


@pytest.mark.parametrize("made, said, unsaid", [
    (port("mlx5_0", BUSY), "mirror port", "run as root"),
    (soft_port(), "run as root", "mirror port"),
], ids=["hardware", "software"])
def test_flows_say_why_there_are_none(replay, made, said, unsaid):
    terminal = replay(counters_only(ports=[made]), still=True)
    terminal.press("1")
    screen = prose(terminal.wait_for("Counters are in Ports (7)"))
    assert said in screen and unsaid not in screen


def owned_flows():
    line = report(FOUR_FLOWS)
    for flow, whose in zip(line["flows"], [TRAINER, TRAINER, owner("nvme_rdma"), None]):
        flow["owner"] = whose
        flow["recent"].update(packets_per_second=10.0, bytes_per_second=1000.0)
    return line


def test_flows_name_their_owners_at_80_columns(replay):
    terminal = replay(owned_flows(), still=True)
    wait_for_column(terminal, "OWNER", ["trainer", "trainer", "[nvme_rdma]", "-"])
    terminal.press("Enter")
    terminal.wait_for("trainer[4242] job 4711", TRAINER["cgroup"])


@pytest.mark.parametrize("word", ["4242", "4711", "slurmstepd"])
def test_the_filter_searches_all_of_an_owner(replay, word):
    terminal = replay(owned_flows(), still=True)
    terminal.press("/")
    terminal.type(word)
    wait_for_column(terminal, "OWNER", ["trainer", "trainer"])


def test_flows_without_owners_have_no_column_for_them(top):
    assert "OWNER" not in top(LOSSY, size=(200, 24)).screen()


def test_flows_that_the_agent_left_out_are_counted(replay):
    line = report()
    line["table"]["omitted_flows"] = 1200
    assert "The agent left out 1200 flows" in replay(line, still=True).screen()


def test_processes(replay):
    line = owned_flows()
    line["processes"] = [
        process(owner("server", 9, pod="0f3a9c1e-0000-4000-8000-000000000000"), 3, 1),
        process(TRAINER, 2, cache=llc(4e6, 1e6)),
    ]
    line["sockets"] = [{"id": 1, "llc": llc(5e7, 5e6)}]
    terminal = replay(line, still=True)
    terminal.press("8")
    screen = terminal.wait_for("[8 Processes]", "50.0M LLC references/s, 5.00M misses/s (10%)")
    titles = "!", "OWNER", "PID", "JOB", "QPS", "FAILED", "B/s", "LLC/s", "MISS/s", "MISS"
    assert [[row[title] for title in titles] for row in table(screen)] == [
        ["", "trainer", "4242", "4711", "2", "0", "2.00k", "4.00M", "1.00M", "25%"],
        ["X", "server", "9", "pod:0f3a9c1e", "3", "1", "-", "-", "-", "-"],
    ]


def test_processes_say_what_is_missing(replay):
    missing = host(owners_missing="load ib_core", llc_missing="there is no PMU")
    terminal = replay(counters_only(host=missing), still=True)
    terminal.press("8")
    screen = terminal.wait_for("load ib_core", "there is no PMU")
    assert "No process has" not in screen


def test_a_finding_that_has_ended_gives_way_and_keeps_its_owner(replay):
    line = report()
    qp = {
        "device": "mlx5_0", "port": 1, "qpn": 77, "remote_qpn": 88, "type": "RC", "state": "ERR",
        "failed": at(5), "gone": at(9), "owner": TRAINER,
    }
    line["findings"].insert(0, {
        **line["findings"][0], "id": "retries-exceeded", "severity": "error", "src": None,
        "dst": None, "port": "mlx5_0/1", "ended": at(20), "flows": [], "flow_count": 0,
        "qps": [qp], "qp_count": 1,
    })
    terminal = replay(line, still=True, size=(120, 30))
    assert "retries-exceeded" not in terminal.screen()
    terminal.press("5", "End")
    screen = terminal.wait_for("error: retries-exceeded  mlx5_0/1  ended at 03:00:20")
    assert "mlx5_0/1 qp 77 -> qp 88, RC ERR since 03:00:05, trainer[4242] job 4711" in screen
    assert screen.index("packet-loss", screen.index("SEVERITY")) < screen.index("retries-")
    terminal.press("Home")
    terminal.wait_for_no("ended at")
    assert re.search(r"\x1b\[(0;)?2m(\x1b\[\d+m)*error", terminal.screen(styled=True))


def test_a_paused_replay_keeps_its_host_and_goes_on_from_there(cleanup, tmp_path):
    made = port("mlx5_0", BUSY, other_counters={"roce_adp": reading(6)})
    before = counters_only(ports=[made], processes=[process(TRAINER)])
    path = save(tmp_path, before, *[counters_only(ports=[soft_port()])] * 3)
    command = f"read line; exec {top_command(path, '--interval', '0.1')}"
    terminal = cleanup.enter_context(Terminal(command, 160, 40))
    # Typed ahead, so that it is paused at the first line however slow the test is.
    terminal.press("Enter", "p")
    terminal.wait_for("PAUSED", "replaying", "mlx5_0/1", "roce_adp 6")
    terminal.press("8")
    terminal.wait_for("trainer")
    terminal.press("p")
    terminal.wait_for("No process has a QP")


def test_all_tabs_fit_80_columns(top):
    terminal = top(LOSSY)
    terminal.wait_for("[1 Flows] 2Peers", "7Ports 8Procs 9Ctl", "1/1")
    terminal.press("8")
    terminal.wait_for("1Flows 2Peers", "[8 Processes] 9Ctl", "only packets")
