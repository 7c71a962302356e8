# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What tests/verbs/worker does, on any device."""

import re

COUNTS = ("sends", "writes", "reads", "atomics", "sent_bytes", "read_bytes", "receives",
          "received_bytes", "completions", "errors", "flushes", "outstanding")


def by_role(output, report):
    """The rows of each QP that the worker named in its output: one for each life."""
    return {role: [qp for qp in report["qps"] if qp["qpn"] == int(qpn) and qp["type"] == "RC"]
            for role, qpn in re.findall(r"^(\S+) (\d+)$", output, re.M)}


def counts(qp):
    return {name: qp["work"][name] for name in COUNTS if qp["work"][name]}


def check_kinds(qps):
    found = {role: sorted(map(counts, lives), key=str) for role, lives in qps.items()}
    assert found == {
        "plain": [{"writes": 202, "reads": 100, "atomics": 100, "sent_bytes": 101051,
                   "read_bytes": 20000, "completions": 301}],
        "sender": [{"sends": 30, "sent_bytes": 9000, "completions": 30}],
        "receiver": [{"receives": 30, "received_bytes": 9000}],
        "built": [{"writes": 40, "reads": 20, "sent_bytes": 10800, "read_bytes": 1200,
                   "completions": 40}],
        "reused": [{"writes": 1, "sent_bytes": size, "completions": 1} for size in (111, 222)],
    }, found
    plain, work = qps["plain"][0], qps["plain"][0]["work"]
    assert {"remote_qpn": plain["qpn"], "mtu": 1024, "traffic_class": 104, "timeout": 18,
            "retry_count": 6, "rnr_retry": 5}.items() <= plain.items(), plain
    assert qps["sender"][0]["remote_qpn"] == qps["receiver"][0]["qpn"]
    assert (work["largest_completed"], work["latency_samples"]) == (1000, 67), work
    assert 0 < work["latency_p50_ns"] <= work["latency_p99_ns"] <= work["latency_max_ns"], work
