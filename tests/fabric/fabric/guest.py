# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""One virtual machine, with one interface and a software RDMA device on it."""

import ipaddress
import shlex
from pathlib import Path
from typing import Literal

from . import qemu, siw
from .errors import FabricError
from .node import Node
from .switch import Switch, port_name

Driver = Literal["rxe", "siw"]

# In batches, because this runs after every test and each program started costs 0.1 s.
_RESTORE = """
for link in /sys/class/net/*; do
    case $link in */eth0 | */lo) ;; *) ip link del "${{link##*/}}" ;; esac
done
printf 'qdisc del dev eth0 %s\\n' clsact root | tc -force -batch - 2>/dev/null
printf 'link set eth0 mtu {mtu} up %s off\\n' xdpgeneric xdpdrv | ip -batch -
"""


class Guest(Node):
    interface = "eth0"

    def __init__(self, index: int, cpus: int, platform: qemu.Platform, switch: Switch,
                 folder: Path) -> None:
        self.index = index
        self.cpus = cpus
        self.ip = f"192.0.2.{index + 1}"
        self.ip6 = f"2001:db8::{index + 1}"
        self.mac = f"52:54:00:00:00:{index + 1:02x}"
        self.driver: Driver | None = None
        self._platform = platform
        name = f"guest{index}"
        machine = qemu.command(platform, cpus, port_name(index), self.mac, {
            "guest_name": name, "guest_ip": self.ip, "guest_ip6": self.ip6,
            "guest_mtu": platform.mtu,
        })
        super().__init__(name, switch.enter(machine), folder / f"{name}.log")

    @property
    def device(self) -> str:
        """The RDMA device: rxe0 or siw0."""
        return f"{self.driver}0"

    def use(self, driver: Driver) -> None:
        """Replaces the RDMA device. Nothing may have the old one open."""
        if driver == self.driver:
            return
        steps = []
        if driver == "siw":
            module = shlex.quote(str(siw.prepare(self._platform.kernel)))
            steps.append(f"[ -d /sys/module/siw ] || busybox insmod {module}")
        if self.driver:
            steps.append(f"rdma link del {self.device}")
        steps.append(f"rdma link add {driver}0 type {driver} netdev {self.interface}")
        if driver == "rxe":
            # Or the kernel answers from a copy of the counters up to 10 ms old.
            steps.append("echo 0 > /sys/class/infiniband/rxe0/ports/1/hw_counters/lifespan")
        # As udev would, so that unprivileged users can use verbs.
        steps.append("chmod 666 /dev/infiniband/*")
        self.run(["sh", "-ec", "\n".join(steps)])
        self.driver = driver

    def load_storage_modules(self) -> None:
        """NVMe-oF's host and target over RDMA, which stay loaded."""
        self.run(["sh", "-ec", "[ -d /sys/module/nvme_rdma ] || for m; do busybox insmod $m; done",
                  "sh", *self._platform.kernel.storage_modules])

    def counters(self) -> dict[str, int]:
        """rxe's own counters, such as sent_pkts and out_of_seq_request. They only ever grow."""
        if self.driver != "rxe":
            raise FabricError(f"{self} is using {self.driver}, which has no counters")
        values = self._read_port_folder("hw_counters")
        return {name: int(value) for name, value in values.items() if name != "lifespan"}

    def growth(self, before: dict[str, int]) -> dict[str, int]:
        """What the counters have gained since counters() gave `before`."""
        return {name: value - before[name] for name, value in self.counters().items()}

    def gid_index(self, address: str) -> int:
        """The index of one of this guest's addresses in its device's GID table."""
        if self.driver == "siw":
            return 0
        wanted = ipaddress.IPv6Address(address if ":" in address else f"::ffff:{address}")
        # The table has 1024 entries, which take seconds to read, and fills from the start.
        for index, gid in self._read_port_folder("gids", "?").items():
            if ipaddress.IPv6Address(gid) == wanted:
                return int(index)
        raise FabricError(f"{self} has no GID for {address}")

    def _read_port_folder(self, folder: str, pattern: str = "*") -> dict[str, str]:
        # Built-in commands only: starting a program costs more than all the reading.
        listing = self.run(f"cd /sys/class/infiniband/{self.device}/ports/1/{folder} && "
                           f'for f in {pattern}; do read -r value < $f; echo "$f $value"; done')
        return dict(line.split() for line in listing.stdout.splitlines())

    def _restore(self) -> None:
        self.run(_RESTORE.format(mtu=self._platform.mtu))
        self.use("rxe")
