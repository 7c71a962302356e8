# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The BPF build of the engine, on each guest's kernel, agrees with the native build."""

import itertools
import json

import kernels
from fabric import Fabric, host
from observer import HOOKS

CAPTURES = [host.CHECKOUT / "tests/captures" / name for name in (
    "faults/loss-psn-wrap.responder.pcap.gz",
    "faults/loss-read-response.requester.pcap.gz",
    "field/sflow.pcap.gz",
    "soft/siw-rping.pcap.gz",
    "soft/ud-multicast.pcap.gz",
)]


@kernels.on_both("each has its own JIT compiler and helpers")
def test_bpf_and_native_builds_agree(fabric: Fabric) -> None:
    cases = list(itertools.product(HOOKS, CAPTURES))
    orders = fabric.shared / "orders"
    orders.write_text("".join(f"{hook} {capture}\n" for hook, capture in cases))
    replayed = fabric.guests[0].run(["sh", "-c", 'exec "$0" <"$1"', host.program("tests/replay"),
                                     orders], timeout=240)
    for (hook, capture), line in zip(cases, replayed.stdout.splitlines(), strict=True):
        native = json.loads(host.run(host.program("rdmascope"), "read", "--json", capture))
        bpf = json.loads(line)
        assert native["flows"]
        for part in ("totals", "flows", "groups", "findings"):
            assert bpf[part] == native[part], (hook, capture.name, part)
