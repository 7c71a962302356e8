# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The BPF build of the engine, on each guest's kernel, agrees with the native build."""

import json

import pytest

from fabric import Fabric, host

# Few, because each one costs a pass of the verifier on an emulated CPU.
CASES = [
    ("tc", "faults/loss-psn-wrap.responder.pcap.gz"),
    ("xdp", "faults/loss-read-response.requester.pcap.gz"),
    ("tc", "field/sflow.pcap.gz"),
    ("xdp", "soft/siw-rping.pcap.gz"),
    ("tc", "soft/ud-multicast.pcap.gz"),
]


@pytest.mark.parametrize("hook, name", CASES)
def test_bpf_and_native_builds_agree(fabric: Fabric, hook: str, name: str) -> None:
    capture = host.CHECKOUT / "tests" / "captures" / name
    native = json.loads(host.run(host.program("rdmascope"), "read", "--json", capture))
    replayed = fabric.guests[0].run([host.program("tests/replay"), hook, capture], timeout=240)
    bpf = json.loads(replayed.stdout)
    assert native["flows"]
    for part in ("totals", "flows", "groups", "findings"):
        assert bpf[part] == native[part], part
