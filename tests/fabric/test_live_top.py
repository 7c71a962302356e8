# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""`top` in a terminal on the switch, with real traffic."""

import re
import shlex
import sys

import kernels
from fabric import Fabric, faults, host, traffic
from terminal import Terminal

pytestmark = kernels.on_either("6.1")


def rows(screen: str) -> list[dict[str, str]]:
    """The table of flows, by column title. A row's mark is left out."""
    table = re.search(r"^! (SOURCE .*)\n((?:. \d.*\n)*)", screen, re.MULTILINE)
    if not table:
        return []
    return [dict(zip(table[1].split(), line[2:].split())) for line in table[2].splitlines()]


def test_top_shows_a_live_flow_and_removes_its_hooks(fabric: Fabric) -> None:
    client, server = fabric.guests[0], fabric.guests[2]
    port = fabric.switch.port(client)
    top = shlex.join(fabric.switch.enter([host.program("rdmascope"), "top", "-i", port]))
    with Terminal(f"{top}; echo status $?; sleep 60", columns=120) as terminal:
        assert rows(terminal.wait_for(port, "live")) == []
        before = server.counters()
        with faults.drop_every(fabric, client, server, 300):
            result = traffic.perftest("write", client, server, count=100, depth=4).wait()
        [(src_qpn, dst_qpn)] = traffic.queue_pairs(result.stdout)
        assert server.growth(before)["out_of_seq_request"] == 1

        wanted = {"SOURCE": client.ip, "SQP": str(src_qpn), "DESTINATION": server.ip,
                  "DQP": str(dst_qpn), "KIND": "RC", "OP": "write", "NAKS": "1"}
        terminal.wait_until(
            lambda screen: [wanted.items() <= row.items() for row in rows(screen)] == [True],
            f"one row with {wanted}")
        terminal.wait_for("warning: packet-loss")
        terminal.press("Enter")
        terminal.wait_for(f"{client.ip} qp {src_qpn} -> {server.ip} qp {dst_qpn}", "samples")

        listing = "; ".join(f"tc filter show dev {port} {way}; "
                            f"{sys.executable} tests/tcx.py list {port} {way}"
                            for way in ("ingress", "egress"))
        assert "rdmascope" in fabric.switch.run(listing).stdout
        terminal.press("q")
        terminal.wait_for("status 0")
    assert fabric.switch.run(listing).stdout.strip() == ""
