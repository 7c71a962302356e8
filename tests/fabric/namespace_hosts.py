# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Network namespaces as hosts, on a bridge that can lose, repeat and reorder packets.

The bridge is made in the caller's namespace, which must be a private one.
"""

import contextlib
import json
import os
import subprocess
from pathlib import Path

NETWORK = "192.0.2.0/24"


def shell(script: str, *under: str) -> str:
    return subprocess.check_output([*under, "sh", "-ec", script], text=True, timeout=60)


class Hosts(contextlib.ExitStack):
    """Unless `joins_datagrams`, the bridge sees single packets, as a real one would."""

    def __init__(self, folder: Path, count: int, joins_datagrams: bool = False) -> None:
        super().__init__()
        self.folder = folder
        self.addresses = [f"192.0.2.{number}" for number in range(1, count + 1)]
        self._offloads = ("ethtool -K eth0 tso off gso off gro off >/dev/null" if joins_datagrams
                          else "ip link set eth0 gso_max_segs 1")

    def __enter__(self) -> "Hosts":
        if shell("ip route"):
            raise RuntimeError("this network namespace is in use; run under 'unshare --net'")
        shell("ip link add switch up type bridge; ip address add 192.0.2.100/24 dev switch")
        for number in range(len(self.addresses)):
            self._add(number)
        return self

    def _add(self, number: int) -> None:
        holder = self.enter_context(subprocess.Popen(
            ["unshare", "--net", "sh", "-c", "echo; exec cat"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        assert holder.stdout
        holder.stdout.readline()
        (self.folder / self.addresses[number]).symlink_to(f"/proc/{holder.pid}/ns/net")
        shell(f"ip link add port{number} up master switch type veth"
              f" peer name eth0 netns {holder.pid}")
        shell(f"ip link set lo up; {self._offloads}; ip link set eth0 up;"
              f"ip address add {self.addresses[number]}/24 dev eth0", *self.on(number))

    def on(self, number: int) -> list[str]:
        return ["nsenter", f"--net={self.folder / self.addresses[number]}"]

    def mpirun_options(self) -> list[str]:
        os.environ["HOSTS"] = str(self.folder)
        return ["--mca", "plm_rsh_agent", str(Path(__file__).with_name("enter-host")),
                "--mca", "plm_rsh_no_tree_spawn", "1", "--host", ",".join(self.addresses)]

    @staticmethod
    def lose(percent: int, protocols: str = "udp") -> None:
        shell(f"""nft 'table bridge faults {{ counter lost {{ }}; chain loss {{
            type filter hook forward priority 0;
            meta l4proto {{ {protocols} }} numgen random mod 100 <= {percent - 1} \\
                counter name lost drop
        }}; }}'""")

    def repeat_and_reorder(self, percent: int) -> None:
        """A packet that takes a detour queues behind those that were sent with it."""
        shell("ip link add detour up type veth peer name detoured;"
              "ip link set detoured up master switch;"
              "ip link set detoured type bridge_slave learning off flood off")
        some = f"meta l4proto udp numgen random mod 100 < {percent}"
        for number in range(len(self.addresses)):
            shell(f"""nft 'table netdev faults {{ chain port{number} {{
                type filter hook ingress device port{number} priority 0;
                {some} dup to detour; {some} fwd to detour
            }}; }}'""")

    @staticmethod
    def lost() -> int:
        listing = json.loads(shell("nft --json list counter bridge faults lost"))
        return int(listing["nftables"][-1]["counter"]["packets"])
