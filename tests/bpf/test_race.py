# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Two CPUs on the same flows lose no count. race.c describes the traffic."""

import json
import os
import subprocess

import pytest

from product import PATIENCE_SECONDS, TOOLS, finding_ids

pytestmark = pytest.mark.slow

FIRST_CLIENT_QPN, FIRST_SERVER_QPN, WRITE_BYTES = 0x100, 0x10000, 64


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
@pytest.mark.parametrize("hook", ["tc", "xdp"])
@pytest.mark.parametrize("connections, rounds", [(2, 10_000), (300, 40)], ids=["long", "many"])
def test_no_count_is_lost(hook, connections, rounds):
    command = [TOOLS / "race", hook, str(connections), str(rounds)]
    report = json.loads(subprocess.check_output(command, timeout=4 * PATIENCE_SECONDS))
    assert report["totals"]["rdma_packets"] == connections * (2 * rounds + 2)
    datagrams = [flow["rdma_packets"] for flow in report["flows"] if flow["transport"] == "UD"]
    assert datagrams == [2] * connections
    reliable = [flow for flow in report["flows"] if flow["transport"] != "UD"]
    assert sorted((flow["src_qpn"] or 0, flow["dst_qpn"]) for flow in reliable) == [
        (FIRST_CLIENT_QPN + i, FIRST_SERVER_QPN + i) for i in range(connections)
    ]
    wanted = {
        "request_packets": rounds,
        "response_packets": rounds,
        "payload_bytes": rounds * WRITE_BYTES,
        "psn_gaps": 0,
        "retransmitted": 0,
        "capture_copies": 0,
        "capture_missed": 0,
    }
    for flow in reliable:
        assert {key: flow[key] for key in wanted} == wanted
        assert sum(n for _, n in flow["rtt_histogram"]["buckets"]) == flow["rtt_ns"]["samples"]
    assert finding_ids(report) == set()
