# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Flows and Peers in `rdmascope top`, from local QPs."""

import pytest

from product import output
from qp_report import at, failed_work, listed_qp, qp, stalled_work, work
from top_recordings import counters_only, host, port, report, save
from top_screen import prose, table, wait_for_column

pytest_plugins = ["top_fixtures"]

WIDE = (200, 40)
IWARP = "soft/siw-write-64k.pcap.gz"
JOB = [
    listed_qp(1, type="GSI"), qp(17, work=work()), qp(18), qp(19, gone=at(50)),
    qp(20, work=stalled_work()), qp(21, "192.0.2.8", work=failed_work()),
]


def hardware(qps=JOB, **fields):
    return counters_only(ports=[port("mlx5_0", {})], qps=qps, **fields)


def cells(screen, *titles):
    return [tuple(row[title] for title in titles) for row in table(screen)]


def test_it_opens_on_the_qps_with_the_troubled_first(replay):
    screen = replay(hardware(), still=True).screen()
    assert "[1 Flows]" in screen and "no packets" in screen
    assert "P50" not in screen and "RTT" not in screen
    assert cells(screen, "!", "SQP", "DESTINATION", "OWNER", "STATE", "B/s", "OUT", "WAIT") == [
        ("#", "20", "192.0.2.7", "trainer", "stalled", "0", "16", "12.0s"),
        ("X", "21", "192.0.2.8", "trainer", "failed", "0", "0", "-"),
        ("", "17", "192.0.2.7", "trainer", "RTS", "500k", "0", "-"),
        ("", "18", "192.0.2.7", "trainer", "RTS", "-", "-", "-"),
        (".", "19", "192.0.2.7", "trainer", "gone", "-", "-", "-"),
    ]


def test_a_chosen_order_and_a_filter_hold_while_paused(replay):
    terminal = replay(hardware(), still=True)
    terminal.press("p", "I", "I")
    wait_for_column(terminal, "SQP", ["17", "20", "21", "18", "19"])
    terminal.press("/", *"stalled", "Enter")
    wait_for_column(terminal, "SQP", ["20"])


def test_the_detail_has_the_cause_the_path_and_the_sources(replay):
    terminal = replay(hardware(JOB[-1:]), still=True)
    terminal.press("Enter")
    terminal.wait_for("Told by")
    for words in ("192.0.2.1 qp 21 -> 192.0.2.8 qp 121", "IBV_WC_RETRY_EXC_ERR", "vendor code 0x81",
                  "p50 20.0 us", "GID index 3", "(DSCP 26)", "timeout 14 (67.1 ms)", "its program"):
        assert words in prose(terminal.screen())


def test_peers_sum_their_qps(replay):
    terminal = replay(hardware(), still=True)
    terminal.press("2", "Enter")
    terminal.wait_for("2 of 4 QPs that are traced")
    assert cells(terminal.screen(), "DESTINATION", "QPS", "STATE", "B/s", "OUT") == [
        ("192.0.2.7", "3", "stalled", "500k", "16"), ("192.0.2.8", "1", "failed", "0", "0")]


def test_without_root_it_says_what_would_add_peers_and_work(replay):
    line = hardware([listed_qp(17)], host=host(tracing_missing="run as root"), omitted_qps=9)
    terminal = replay(line, still=True)
    terminal.press("1")
    terminal.wait_for("run as root", "rdmascope trace", "left out 9 QPs")
    assert cells(terminal.screen(), "SOURCE", "DESTINATION", "B/s") == [("mlx5_0/1", "?", "-")]
    terminal.press("2")
    terminal.wait_for("No QP's peer is known", "run as root")


@pytest.mark.parametrize("known", [{}, {"peer": "192.0.2.1", "source": "192.0.2.2"}])
def test_a_qp_that_packets_show_has_one_row(replay, known):
    line = report()
    (flow,) = line["flows"]
    hooked = port("rxe0", {}, software=True, watched=True, gids=[{"address": flow["src"]}])
    line.update(ports=[port("mlx5_0", {}), hooked], qps=[
        listed_qp(flow["src_qpn"], device="rxe0", remote_qpn=flow["dst_qpn"], work=stalled_work(),
                  **known),
        qp(flow["src_qpn"], remote_qpn=flow["dst_qpn"], source="192.0.2.99", work=work()),
    ])
    terminal = replay(line, still=True, size=WIDE)
    assert cells(terminal.screen(), "SOURCE", "STATE", "RESENT", "OUT", "LAT50") == [
        (flow["src"], "stalled", "124", "16", "20.0us"), ("192.0.2.99", "RTS", "-", "0", "20.0us")]
    assert table(terminal.screen())[1]["P50"] == "-"
    terminal.press("2")
    terminal.wait_for("[2 Peers]")
    assert sorted(cells(terminal.screen(), "SOURCE")) == [(flow["src"],), ("192.0.2.99",)]


@pytest.mark.parametrize("view", "12")
def test_every_column_sorts_both_kinds_of_row(replay, view):
    terminal = replay({**report(), "qps": JOB}, still=True, size=(30, 8))
    terminal.press(view, "Enter", *">" * 40, "/", *"192.0.2.8")
    terminal.wait_for("Filter: 192.0.2.8")
    terminal.resize(*WIDE)
    wait_for_column(terminal, "STATE", ["failed"])


def test_batch_mode_prints_them(tmp_path):
    text = prose(output("top", "-r", save(tmp_path, hardware()), "--batch", "--count", "1"))
    assert "192.0.2.1 17 192.0.2.7 117 trainer 4242 RC RTS 500 500k 0 - 20.0us 90.0us" in text


def test_iwarp_qps_join_their_flows_and_trouble_is_never_hidden(replay):
    line = report(IWARP)
    flow = line["flows"][0]
    theirs = {"device": "siw0", "peer": flow["dst"], "service_port": flow["dst_port"]}
    line.update(ports=[port("siw0", {}, fabric="iwarp", watched=True)], qps=[
        listed_qp(5, **theirs), listed_qp(6, work=failed_work(), **theirs),
        listed_qp(7, **{**theirs, "service_port": 9}),
    ])
    numbers = [row["SQP"] for row in table(replay(line, still=True, size=WIDE).screen())]
    assert [each for each in numbers if each[0] != ":"] == ["6", "7"]


def test_a_peer_shows_its_present_stall_before_an_old_failure(replay):
    qps = [qp(17, work=failed_work(), gone=at(56)), qp(18, work=stalled_work())]
    terminal = replay(hardware(qps, host=host(work_missing="it uses DevX")), still=True)
    terminal.press("2")
    terminal.wait_for("[2 Peers]", "it uses DevX")
    assert cells(terminal.screen(), "QPS", "STATE") == [("1", "stalled")]
