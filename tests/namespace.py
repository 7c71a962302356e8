# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""A network namespace for one test, and veth pairs in it that carry only what the test sends."""

import contextlib
import ctypes
import json
import os
import re
import socket
import struct
import subprocess
from pathlib import Path

import pytest

import tcx
from product import PATIENCE_SECONDS, wait_until

CLONE_NEWNET = 0x40000000
ETH_P_ALL = 3
SOL_PACKET, PACKET_AUXDATA, PACKET_IGNORE_OUTGOING = 263, 8, 23
TP_STATUS_VLAN_VALID = 0x10
AUXDATA = struct.Struct("3I4H")

libc = ctypes.CDLL(None, use_errno=True)


def check(result):
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


@contextlib.contextmanager
def private_network():
    """Moves this thread, and so what it starts, into a namespace that goes when they have left."""
    with open("/proc/thread-self/ns/net") as home:
        check(libc.unshare(CLONE_NEWNET))
        try:
            # IPv6 would announce itself on every link that comes up.
            with contextlib.suppress(FileNotFoundError):
                Path("/proc/sys/net/ipv6/conf/default/disable_ipv6").write_text("1")
            yield
        finally:
            check(libc.setns(home.fileno(), CLONE_NEWNET))


@contextlib.contextmanager
def network_for_a_test():
    """Skips without the privilege, except in CI, where a skip would hide that."""
    give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    if os.geteuid():
        give_up("network namespaces and BPF programs need root")
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(private_network())
        except PermissionError:
            give_up("this root may not make network namespaces")
        yield


def command(line, *arguments):
    return subprocess.check_output([*line.split(), *arguments], text=True, timeout=PATIENCE_SECONDS)


class End:
    """One end of a veth pair."""

    def __init__(self, name):
        self.name = name
        self._socket = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
        self._socket.setsockopt(SOL_PACKET, PACKET_AUXDATA, 1)
        self._socket.setsockopt(SOL_PACKET, PACKET_IGNORE_OUTGOING, 1)
        self._socket.bind((name, ETH_P_ALL))
        self._socket.settimeout(PATIENCE_SECONDS)

    def close(self):
        self._socket.close()

    def send(self, frame):
        self._socket.send(frame)

    def receive(self):
        frame, ((_, _, details),), _, _ = self._socket.recvmsg(65536, 256)
        status, *_, vlan, vlan_protocol = AUXDATA.unpack(details)
        # The kernel takes the tag out of a frame that arrives.
        if status & TP_STATUS_VLAN_VALID:
            return frame[:12] + struct.pack("!HH", vlan_protocol, vlan) + frame[12:]
        return frame

    def link(self):
        return json.loads(command(f"ip -json -details link show {self.name}"))[0]

    def qdiscs(self):
        found = json.loads(command(f"tc -json qdisc show dev {self.name}"))
        return [qdisc["kind"] for qdisc in found if not qdisc.get("root")]

    def filters(self, direction):
        return command(f"tc filter show dev {self.name} {direction}")

    def programs(self, direction):
        """The names of those at tc, in the order in which they run."""
        filters = re.findall(r" name (\w+)", self.filters(direction))
        return tcx.chain(self.name, direction) + filters

    def hooks(self):
        """Everything that is attached, in a form that can be compared."""
        found = {
            "qdiscs": self.qdiscs(),
            "ingress": tcx.chain(self.name, "ingress") + self.filters("ingress").splitlines(),
            "egress": tcx.chain(self.name, "egress") + self.filters("egress").splitlines(),
            "xdp": self.link().get("xdp"),
        }
        return {kind: attached for kind, attached in found.items() if attached}


class Cable(contextlib.AbstractContextManager):
    """A veth pair. The near end is the one to watch."""

    def __init__(self, name):
        command(f"ip link add {name} mtu 2000 type veth peer name {name}-far mtu 2000")
        for end in (name, f"{name}-far"):
            command(f"ip link set {end} up")
        self.near, self.far = End(name), End(f"{name}-far")
        for end in (self.near, self.far):
            wait_until(lambda: end.link()["operstate"] == "UP", "the link")

    def __exit__(self, *exception):
        self.near.close()
        self.far.close()

    def carry(self, frames, leaves=lambda frame: False):
        """Sends each frame out of the near end or into it, and checks that it arrives unchanged."""
        for frame in frames:
            sender, receiver = (self.near, self.far) if leaves(frame) else (self.far, self.near)
            sender.send(frame)
            assert receiver.receive() == frame
