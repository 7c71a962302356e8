# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Rate control's part of a report, as an agent writes it. No two of its figures are the same."""

import json
import subprocess

from product import PATIENCE_SECONDS, TOOLS

TOO_LOW = "it is below the floor of its 3 QPs; raise the rate, or the ACK timeout"
LOST = "the replicator 192.0.2.254: its agent has stopped answering"
CONSUMER = {"pid": 4242, "command": "consumer", "cgroup": "/jobs/7", "job": "7", "pod": None,
            "pod_namespace": None, "pod_name": None}


def limit(**fields):
    return {
        "dst": "192.0.2.9", "qpn": None, "remaining_ns": None, "met": True, "not_met": None,
        "bytes_per_second": 1_000_000, "bytes": 5_000_000, "delayed_packets": 4100,
        "throttled_ns": 4_500_000_000, "excess_bytes": 0, **fields,
    }


def unmet_limit():
    return limit(qpn=33, remaining_ns=90 * 10**9, met=False, not_met=TOO_LOW, bytes_per_second=1000,
                 bytes=70_000, delayed_packets=68, throttled_ns=9 * 10**9, excess_bytes=61_000)


def inflow(**fields):
    return {
        "src": "192.0.2.2", "dst": "192.0.2.1", "qpn": 17, "owner": CONSUMER, "actuator": "acks",
        "active": True, "let_go": False,
        "bytes_per_second": 2_500_000, "credit_bytes": 65_536,
        "share_bytes": 2_000_000, "backlog_bytes": 1_200_000,
        "processing_bytes_per_second": 2_400_000, "arrived_bytes": 31_200_000,
        "processed_bytes": 30_000_000, "grants": 800, "throttled_ns": 250_000_000, **fields,
    }


def idle_inflow():
    return inflow(qpn=18, owner=None, actuator=None, active=False, backlog_bytes=300_000,
                  grants=100, throttled_ns=50_000_000)


def let_go_inflow():
    return inflow(qpn=19, let_go=True, bytes_per_second=0, credit_bytes=0)


def outflow(**fields):
    return {
        "dst": "2001:db8::5", "qpn": 21, "actuator": "posts", "let_go": False,
        "bytes_per_second": 125_000_000,
        "credit_bytes": 4096, "bytes": 9_000_000, "grants": 55, "delayed_packets": 12,
        "throttled_ns": 7_000_000, "excess_bytes": 512, **fields,
    }


def offloaded(**fields):
    return {
        "src": "192.0.2.3", "dst": "192.0.2.1", "qpn": 40, "slots": 64, "owner": CONSUMER,
        "resolved": 7100, "refused": 0, **fields,
    }


def offloading(**fields):
    """Control with two QPs that take indirect writes, of which one has refused some."""
    qps = [offloaded(), offloaded(qpn=41, slots=16, owner=None, resolved=230, refused=6)]
    return control(writes_resolved=7400, writes_refused=9, offloaded=qps, **fields)


def group(**fields):
    return {
        "src": "192.0.2.1", "dst": "192.0.2.240", "qpn": 15728700, "id": 4711, "stage": "open",
        "cause": None, "evicts": True, "members": 2, "packets": 4000, "copies": 9000,
        "fan_out": 2.25, **fields,
    }


def member(**fields):
    return {
        "src": "192.0.2.1", "group": "192.0.2.240", "group_qpn": 15728700, "dst": "192.0.2.2",
        "qpn": 21, "standing": "answering", "holds_back": False, "lag_packets": 0, "messages": 500,
        "naks": 0, "rnr_naks": 0, **fields,
    }


def replicating():
    """A group with a slow member and an evicted one, and another host's that is broken."""
    return control(limits=[], inflows=[], outflows=[], groups=[
        group(),
        group(src="192.0.2.8", dst="192.0.2.241", qpn=15728800, id=None, stage="broken",
              cause=LOST, evicts=False, members=1, packets=0, copies=0, fan_out=None),
    ], members=[
        member(),
        member(dst="192.0.2.3", qpn=22, holds_back=True, lag_packets=96, messages=488, naks=7,
               rnr_naks=3),
        member(dst="192.0.2.4", qpn=23, standing="evicted", lag_packets=128, messages=110, naks=1),
        member(src="192.0.2.8", group="192.0.2.241", group_qpn=15728800, dst="192.0.2.5", qpn=24,
               standing="silent", messages=0),
    ])


def control(**fields):
    return {
        "dry_run": False, "channel": True, "ack_timeout_ns": 67_108_864,
        "full_budget_bytes": 8_000_000, "budget_bytes": 4_000_000, "backlog_bytes": 1_500_000,
        "llc_misses": 123_000, "llc_missing": None, "grants_issued": 900, "grants_received": 56,
        "messages_forged": 2, "messages_replayed": 3, "unpaced_packets": 4, "qdisc_drops": 5,
        "writes_resolved": 0, "writes_refused": 0, "offloaded": [], "groups": [], "members": [],
        "limits": [limit(), unmet_limit()], "inflows": [inflow(), idle_inflow()],
        "outflows": [outflow()], **fields,
    }


def export(report, *arguments):
    """The report as CSV or for Prometheus; cli/export.c has the arguments."""
    return subprocess.check_output([TOOLS / "export", *map(str, arguments)], text=True,
                                   input=json.dumps(report), timeout=PATIENCE_SECONDS)
