# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The views of `rdmascope top` that come from packets, in a real terminal."""

import json
import re
import socket
import struct
import subprocess

from top_packets import (
    LINUX_SLL2, MS, UD_SEND_ONLY, ack, cooked, ipv4, pcap_header, record, roce, write,
)
from top_screen import (
    CAPTURES, FOUR_FLOWS, LOSSY, RDMASCOPE, expected, nanoseconds, prose, table, wait_for_column,
)

pytest_plugins = ["top_fixtures"]


def test_a_flow_at_80_by_24(top):
    capture = "faults/delay.requester.pcap.gz"
    screen = top(capture).screen()
    (flow,) = table(screen)
    low, high = expected(capture)["rtt_p50_ns"]
    assert low <= nanoseconds(flow["P50"]) <= nanoseconds(flow["P99"])
    assert nanoseconds(flow["P50"]) <= high
    assert (flow["GAPS"], flow["RESENT"]) == ("0", "2")
    assert "1 flow " in screen


def test_loss_shows_in_the_row_and_the_header(top):
    terminal = top(LOSSY, size=(160, 24))
    screen = terminal.screen()
    (flow,) = table(screen)
    assert (flow["!"], flow["KIND"], flow["OP"]) == ("!", "RC", "write")
    assert (flow["RESENT"], flow["NAKS"], flow["PKTS"]) == ("124", "8", "942")
    assert "124 resent  8 NAKs" in screen
    assert "packet-loss" in screen


def test_long_ipv4_addresses_and_qps_fit_80_columns(top):
    near, far = "192.168.100.101", "192.168.100.102"
    capture = pcap_header()
    for i in range(10):
        capture += write(i * 100 * MS, 654321, i, 1000, near, far)
        capture += ack((i + 1) * 100 * MS - 75 * MS, 123456, i, far, near)
    (flow,) = table(top(capture).screen())
    assert flow == {
        "!": "", "SOURCE": near, "SQP": "123456", "DESTINATION": far, "DQP": "654321",
        "B/s": "10.8k", "P50": "25.0ms", "P99": "25.0ms", "GAPS": "0", "RESENT": "0",
    }


def test_what_was_not_measured_is_a_dash(top):
    (flow,) = table(top("faults/black-hole.requester.pcap.gz").screen())
    assert (flow["!"], flow["SQP"], flow["RESENT"]) == ("X", "?", "6")
    assert flow["P50"] == flow["P99"] == flow["NAKS"] == "-"


def test_datagrams_have_no_gaps_to_count(top):
    flows = table(top("soft/ud-multicast.pcap.gz", size=(120, 24)).screen())
    assert {(flow["KIND"], flow["GAPS"], flow["RESENT"]) for flow in flows} == {("UD", "-", "-")}


def test_ipv6_addresses_keep_their_ends_when_narrow(top):
    near, far = "2001:db8:1:2:ba59:9fff:fe12:3456", "2001:db8:1:2:ba59:9fff:feab:cdef"
    terminal = top(pcap_header() + write(0, 8, 0, src=near, dst=far), size=(160, 24))
    (wide,) = table(terminal.screen())
    assert (wide["SOURCE"], wide["DESTINATION"]) == (near, far)
    terminal.resize(80, 24)
    wait_for_column(terminal, "SOURCE", ["…59:9fff:fe12:3456"])
    (narrow,) = table(terminal.screen())
    assert (narrow["DESTINATION"], narrow["RESENT"]) == ("…59:9fff:feab:cdef", "0")


def sort_by_source_qp(terminal):
    terminal.press("F6", "Home", "Down", "Down", "Enter")
    wait_for_column(terminal, "SQP", ["24", "23", "22", "21"])


def test_sorting(top):
    terminal = top(FOUR_FLOWS)
    sort_by_source_qp(terminal)
    pairs = [[int(row["SQP"]), int(row["DQP"])] for row in table(terminal.screen())]
    assert pairs[::-1] == expected(FOUR_FLOWS)["pairs"]
    terminal.press("I")
    wait_for_column(terminal, "SQP", ["21", "22", "23", "24"])
    terminal.press(">", ">", "I")
    wait_for_column(terminal, "DQP", ["46", "55", "57", "61"])
    terminal.press("<", "<")
    terminal.wait_for("SQP▼")


def test_sorting_brings_a_hidden_column_in(top):
    terminal = top(LOSSY)
    assert "DEPTH" not in terminal.screen()
    terminal.press("F6", "End", "Enter")
    terminal.wait_for("▼DEPTH")


def test_what_was_not_measured_sorts_last_either_way(top):
    capture = pcap_header() + write(0, 7, 0, dst="192.0.2.9")
    for qpn, rtt in (8, MS), (9, 2 * MS):
        for i in range(4):
            at, psn = (qpn * 100 + i * 10) * MS, qpn * 100000 + i
            capture += write(at, qpn, psn) + ack(at + rtt, qpn + 10, psn)
    terminal = top(capture)
    terminal.press(">")
    wait_for_column(terminal, "P50", ["2.00ms", "1.00ms", "-"])
    terminal.press("I")
    wait_for_column(terminal, "P50", ["1.00ms", "2.00ms", "-"])


def test_the_selection_stays_on_its_flow_through_a_sort(top):
    terminal = top(FOUR_FLOWS)
    sort_by_source_qp(terminal)
    terminal.press("j", "Enter")
    terminal.wait_for("2/4", "qp 23 ->")
    terminal.press("I")
    terminal.wait_for("3/4", "qp 23 ->")
    terminal.press("End")
    terminal.wait_for("4/4", "qp 24 ->")
    terminal.press("Up", "k")
    terminal.wait_for("2/4", "qp 22 ->")


def test_the_detail_pane(top):
    terminal = top(LOSSY)
    terminal.press("Enter")
    screen = terminal.wait_for("█", "┬")
    for text in "resent packets 124", "sequence NAKs 8", "DSCP ", "MTU 1024", "paired by":
        assert text in screen
    assert "RNR" not in screen
    assert "responder" in screen
    terminal.press("Enter")
    terminal.wait_for_no("Counters")


def test_a_bar_stands_at_its_time_on_the_axis(top):
    capture = pcap_header()
    for i in range(10):
        capture += write(i * 100 * MS, 8, i) + ack((i * 100 + 20) * MS, 9, i)
    terminal = top(capture)
    terminal.press("Enter")
    lines = terminal.wait_for("20ms", "10 samples").splitlines()
    axis = next(i for i, line in enumerate(lines) if "┬" in line)
    tick = lines[axis + 1].index("20ms") + 2
    assert lines[axis][tick] == "┬"
    assert lines[axis - 1][tick] == "█"
    assert lines[axis - 1].count("█") <= 3


def test_iwarp_detail_scrolls_to_the_read_rtt(top):
    terminal = top("soft/siw-rping.pcap.gz")
    terminal.press("Enter")
    terminal.wait_for("192.0.2.1:7174 -> 192.0.2.2:40002  iWARP", "revision 2, CRC off", "TCP RTT")
    terminal.press(*["Right"] * 20)
    terminal.wait_for("Read RTT", "10 samples", "from a Read Request to its response")


def test_the_filter(top):
    terminal = top(FOUR_FLOWS)
    terminal.press("/")
    terminal.type("WRITE 57")
    wait_for_column(terminal, "SQP", ["22"])
    terminal.type("q")
    terminal.wait_for("Nothing here matches")
    terminal.press("BSpace", "Enter")
    terminal.wait_for("Filter: WRITE 57", "1/1 of 4", "Quit")
    terminal.press("Escape")
    terminal.wait_until(lambda screen: len(table(screen)) == 4)


def test_peers_sum_their_flows(top):
    terminal = top(FOUR_FLOWS, size=(140, 24))
    terminal.press("Tab")
    (peer,) = table(terminal.wait_for("[2 Peers]", "FLOWS"))
    assert (peer["FLOWS"], peer["PKTS"]) == ("4", "1.90k")


def test_a_stalled_member_stands_out(top):
    group, capture = "239.1.1.1", pcap_header(LINUX_SLL2)
    for port in 2, 3:
        report = ipv4(f"192.0.2.{port}", group, 2, b"\x16\0\0\0" + socket.inet_aton(group))
        capture += record(port, cooked(port, False, report))
    for i in range(40):
        packet = roce("192.0.2.1", group, UD_SEND_ONLY, 0xFFFFFF, i, struct.pack("!II8x", 1, 17))
        for port in (1, 2, 3) if i < 20 else (1, 2):
            capture += record((i + 1) * 10 * MS + port, cooked(port, port != 1, packet))
    terminal = top(capture)
    terminal.press("3")
    screen = terminal.wait_for("FAN-OUT", "Senders")
    assert table(screen) == [{
        "!": "X", "GROUP": group, "SENDERS": "1", "MEMBERS": "2", "STALLED": "1",
        "IN": "40", "OUT": "60", "FAN-OUT": "1.50",
    }]
    assert re.search(r"192\.0\.2\.3 .*STALLED: missed 20 packets", screen)


def test_pauses_by_priority(top):
    def pfc(priority, quanta):
        times = [quanta if i == priority else 0 for i in range(8)]
        frame = bytes.fromhex("0180c2000001 020000000007 8808 0101")
        return frame + struct.pack("!9H26x", 1 << priority, *times)

    frames = [pfc(3, 100), pfc(3, 100), pfc(3, 0), pfc(5, 7)]
    terminal = top(pcap_header() + b"".join(record(i * MS, f) for i, f in enumerate(frames)))
    terminal.press("4")
    rows = table(terminal.wait_for("PRIORITY", "02:00:00:00:00:07"))
    assert [(row["PRIORITY"], row["FRAMES"], row["STOPS"], row["QUANTA"]) for row in rows] == [
        ("3", "3", "2", "200"),
        ("5", "1", "1", "7"),
    ]


def test_a_finding_has_its_whole_evidence_and_advice(top):
    capture = "faults/bad-rkey.requester.pcap.gz"
    report = subprocess.check_output([RDMASCOPE, "read", CAPTURES / capture, "--json"])
    finding = json.loads(report)["findings"][0]
    terminal = top(capture)
    terminal.press("5")
    screen = terminal.wait_for("error: remote-access-error", "Advice", "Flows      ")
    assert finding["evidence"] in prose(screen)
    assert finding["advice"] in prose(screen)


def test_a_source_warning_is_in_the_header_and_in_its_view(top):
    terminal = top("forms/cut-mid-packet.pcap")
    start = re.search(r"source warning: (.*?)…?\n", terminal.screen()).group(1)
    terminal.press("7", "BTab")
    terminal.wait_for("[6 Warnings]", "──")
    terminal.wait_until(
        lambda screen: "".join(start.split()) in "".join(screen.rpartition("─")[2].split()),
        "the warning in the detail pane")


def test_a_full_table_names_the_remedy(top):
    capture = pcap_header() + b"".join(write(i * MS, 100 + i, 0) for i in range(100))
    screen = top(capture, "--max-flows", "64").screen()
    assert "Flow table full: 36 packets untracked. Raise --max-flows (now 64)." in screen


def test_an_empty_capture_says_so(top):
    terminal = top(pcap_header())
    terminal.press("Down", "Enter", "End", ">")
    terminal.wait_for("The capture has no RDMA flows.", "- pkt/s")
    terminal.press("5")
    terminal.wait_for("no RDMA traffic to judge")
