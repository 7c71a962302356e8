# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""How long a probe of a clean path takes."""

import json
import time
from collections.abc import Iterator

from fabric import Fabric, host
from table import Row

# For a real NIC. Here the time goes to emulating the two hosts.
TARGET_SECONDS = 5


def clean_path(fabric: Fabric) -> Iterator[Row]:
    client, server = fabric.guests
    program = str(host.program("rdmascope"))
    with server.start([program, "probe", "--listen"]) as listener:
        listener.wait_for_output("answering probes")
        began = time.monotonic()
        report = json.loads(client.run([program, "probe", "--json", server.ip], timeout=300).stdout)
        seconds = time.monotonic() - began
    on_the_wire = sum(case["sent"] * case["latency_p50_ns"] / 1e9
                      for direction in report["probes"][0]["directions"]
                      for series in ("source_ports", "dscps", "sizes")
                      for case in direction[series])
    yield Row("a clean probe, over its target for a real NIC", seconds, TARGET_SECONDS, "s")
    yield Row("the same less its packets' round trips", seconds - on_the_wire, TARGET_SECONDS, "s")
