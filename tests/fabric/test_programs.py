# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Each kernel's verifier accepts every BPF program, whichever kernel the other tests choose."""

import json
import re

import kernels
from fabric import Fabric, host
from observer import Agent, counting


def built_programs() -> set[str]:
    objects = (host.program(f"bpf/{source.stem}.o") for source in host.CHECKOUT.glob("bpf/*.bpf.c"))
    # The functions that programs call are in .text.
    return set(re.findall(r" F (?!\.text)\S+\s+\w+ (\w+)$",
                          host.run("llvm-objdump", "--syms", *objects), re.M))


@kernels.on_both("a verifier may refuse what another accepts")
def test_every_program_loads(fabric: Fabric) -> None:
    guest = fabric.guests[0]
    options = ["--control", "--xdp-fan-out", "--max-flows", "256",
               "--packets", "/tmp/packets", "--ring-size", "64K"]
    with counting(Agent(fabric, guest, "xdp", options, tracing=True)) as [agent]:
        # An interface has room for one XDP program, and the observer's is there.
        agent.allow_warnings("groups that use it fan out at tc")
        loaded = json.loads(guest.run("bpftool --json prog list").stdout)
        agent.finish()
    names = {program.get("name", "") for program in loaded}
    # Linux 6.1 has no one function that the events of kernel QPs pass.
    expected = built_programs() - ({"rdmascope_kqpev"} if fabric.kernel.series == "6.1" else set())
    assert {name for name in names if name.startswith("rdmascope")} == expected != set()
