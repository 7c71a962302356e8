# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Made-up local QPs and failures, as a report has them."""

from datetime import datetime, timedelta
from typing import Any

Json = dict[str, Any]

TRAINER = {"pid": 4242, "command": "trainer", "job": "4711"}


def at(seconds: float) -> str:
    moment = datetime(2026, 1, 2, 3) + timedelta(seconds=seconds)
    return moment.isoformat(timespec="microseconds") + "Z"


def listed_qp(qpn: int, **fields: Any) -> Json:
    """As RDMA netlink alone tells of it."""
    return {"device": "mlx5_0", "port": 1, "qpn": qpn, "remote_qpn": qpn + 100, "type": "RC",
            "state": "RTS", "owner": TRAINER, "listed": True, **fields}


def qp(qpn: int, peer: str = "192.0.2.7", created: float = 1, **fields: Any) -> Json:
    """With what the kernel's verbs layer adds."""
    return listed_qp(qpn, **{
        "peer": peer, "source": "192.0.2.1", "gid_index": 3, "mtu": 4096, "traffic_class": 106,
        "flow_label": 0, "service_level": 0, "timeout": 14, "retry_count": 7, "rnr_retry": 7,
        "times": {"created": at(created), "rts": at(created)}, "kernel_traced": True, **fields,
    })


def work(writes: int = 1000, **fields: Any) -> Json:
    """WRITEs of 1 kB, of which a tenth were timed, at 20 us each."""
    return {
        "writes": writes, "sent_bytes": 1000 * writes, "completions": writes,
        "latency_samples": writes // 10, "latency_sum_ns": writes // 10 * 20_000,
        "operations_per_second": 500, "bytes_per_second": 500_000, "outstanding": 0,
        "latency_p50_ns": 20_000, "latency_p99_ns": 90_000, "latency_max_ns": 200_000, **fields,
    }


def stalled_work() -> Json:
    return work(operations_per_second=0, bytes_per_second=0, outstanding=16, oldest=at(48), stall={
        "since": at(48), "until": at(60), "lasts": True, "requests": 16, "opcode": "WRITE",
        "bytes": 1000, "polling": True})


def failed_work() -> Json:
    return work(operations_per_second=0, bytes_per_second=0, errors=1, error={
        "time": at(55), "status": 12, "vendor_error": 0x81, "opcode": "WRITE", "bytes": 1000})


def failed_verb(count: int, last: float) -> Json:
    return {"verb": "ibv_reg_mr", "errno": 12, "cause": "memlock", "owner": TRAINER,
            "count": count, "first": at(2), "last": at(last)}


def failed_connect(count: int, last: float) -> Json:
    return {"outcome": "rejected", "owner": TRAINER, "peer": "192.0.2.7", "service_port": 4420,
            "count": count, "first": at(2), "last": at(last)}
