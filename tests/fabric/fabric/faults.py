# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Network faults, each in force for the length of a `with` block.

All but the delays are nftables rules on the switch, for frames from `source` to `destination` and
not the other way. They act between the two ports: hooks on the source's port see a frame as it
was sent, and hooks on the destination's port see what became of it.
"""

import contextlib
import itertools
import json
from collections.abc import Iterator
from typing import ContextManager, Literal

from .cluster import Fabric
from .guest import Guest
from .switch import Switch

Protocol = Literal["roce", "tcp", "all"]

_MATCHES = {"roce": "udp dport 4791", "tcp": "meta l4proto tcp", "all": ""}
# "ip6 ecn set ce" is a one-byte write, which some kernels skip without an error.
_SET_CE = {"ip": "ip ecn set ce", "ip6": "@nh,0,16 set @nh,0,16 | 0x0030"}
_ETHERNET_HEADER = 14
_table_numbers = itertools.count()


class Fault:
    def __init__(self, switch: Switch) -> None:
        self._switch = switch
        self._table = f"bridge fault{next(_table_numbers)}"
        self._final_hits: int | None = None

    def hits(self) -> int:
        """How many frames it has dropped or marked. Still answers after the block."""
        if self._final_hits is not None:
            return self._final_hits
        listing = self._switch.run(["nft", "--json", f"list counter {self._table} hits"])
        return int(json.loads(listing.stdout)["nftables"][-1]["counter"]["packets"])

    def _install(self, rules: list[str]) -> None:
        self._switch.run(["nft", "\n".join([
            f"add table {self._table}",
            f"add counter {self._table} hits",
            f"add chain {self._table} frames {{ type filter hook forward priority 0; }}",
            *(f"add rule {self._table} frames {rule}" for rule in rules),
        ])])

    def _remove(self) -> None:
        # The rules go first, so that the count is final.
        self._switch.run(["nft", f"flush chain {self._table} frames"])
        self._final_hits = self.hits()
        self._switch.run(["nft", f"delete table {self._table}"])


def loss(fabric: Fabric, source: Guest, destination: Guest, percent: float,
         protocol: Protocol = "roce") -> ContextManager[Fault]:
    """Drops frames at random."""
    return _fault(fabric, source, destination, protocol,
                  f"{_chance(percent)} counter name hits drop")


def cable_loss(fabric: Fabric, guest: Guest, direction: Literal["to", "from"],
               percent: float) -> ContextManager[Fault]:
    """Drops RoCE frames that a bridge forwards to or from a guest, whatever their other port."""
    side = "oifname" if direction == "to" else "iifname"
    return _rules(fabric.switch, [f'{side} "{fabric.switch.port(guest)}" {_MATCHES["roce"]} '
                                  f"{_chance(percent)} counter name hits drop"])


def black_hole(fabric: Fabric, source: Guest, destination: Guest,
               protocol: Protocol = "roce") -> ContextManager[Fault]:
    """Drops every frame."""
    return loss(fabric, source, destination, 100, protocol)


def drop_over(fabric: Fabric, source: Guest, destination: Guest, frame_bytes: int,
              protocol: Protocol = "roce") -> ContextManager[Fault]:
    """Drops longer frames (Ethernet header included, FCS not), as a small MTU in the path does."""
    return _fault(fabric, source, destination, protocol,
                  f"meta length > {frame_bytes - _ETHERNET_HEADER} counter name hits drop")


def drop_every(fabric: Fabric, source: Guest, destination: Guest, nth: int, frame_bytes: int = 64,
               protocol: Protocol = "roce") -> ContextManager[Fault]:
    """Drops each `nth` of the frames longer than `frame_bytes`: a loss that is sure to happen."""
    return _fault(fabric, source, destination, protocol,
                  f"meta length > {frame_bytes - _ETHERNET_HEADER} "
                  f"numgen inc mod {nth} == {nth - 1} counter name hits drop")


def drop_opcode(fabric: Fabric, source: Guest, destination: Guest,
                opcode: int) -> ContextManager[Fault]:
    """Drops the frames that have one BTH opcode, and so can hold a message half-way."""
    return _fault(fabric, source, destination, "roce", f"@th,64,8 {opcode} counter name hits drop")


def port_loss(fabric: Fabric, source: Guest, destination: Guest, remainder: int,
              percent: float = 100) -> ContextManager[Fault]:
    """Drops frames whose UDP source port leaves `remainder` by 8, as one of 8 ECMP links would."""
    return _fault(fabric, source, destination, "roce",
                  f"udp sport & 7 == {remainder} {_chance(percent)} counter name hits drop")


def drop_dscp(fabric: Fabric, source: Guest, destination: Guest,
              dscp: int) -> ContextManager[Fault]:
    return _fault(fabric, source, destination, "roce", *(
        f"{family} dscp {dscp} counter name hits drop" for family in ("ip", "ip6")))


def mark_ce(fabric: Fabric, source: Guest, destination: Guest, percent: float = 100,
            protocol: Protocol = "roce") -> ContextManager[Fault]:
    """Marks frames Congestion Experienced, whether or not they were sent ECN-capable."""
    return _fault(fabric, source, destination, protocol, *(
        f"meta protocol {family} {_chance(percent)} {mark} counter name hits"
        for family, mark in _SET_CE.items()))


@contextlib.contextmanager
def delay(guest: Guest, milliseconds: float) -> Iterator[None]:
    """Holds back all that `guest` sends. On a responder, that lengthens its requesters' RTT."""
    # A drop on its own egress is fatal to an rxe QP, so the queue must never fill.
    guest.run(f"tc qdisc add dev {guest.interface} root netem delay {milliseconds}ms limit 100000")
    try:
        yield
    finally:
        guest.run(f"tc qdisc del dev {guest.interface} root")


@contextlib.contextmanager
def delay_port(guest: Guest, source_port: int, milliseconds: float) -> Iterator[None]:
    """Holds back what `guest` sends from one source port, over IPv4."""
    where = f"dev {guest.interface}"
    guest.run(["sh", "-ec", f"""
        tc qdisc add {where} root handle 1: prio bands 2 priomap {"0 " * 16}
        tc qdisc add {where} parent 1:2 netem delay {milliseconds}ms limit 100000
        tc filter add {where} parent 1: protocol ip u32 \\
            match ip sport {source_port} 0xffff match ip protocol 17 0xff flowid 1:2"""])
    try:
        yield
    finally:
        guest.run(f"tc qdisc del {where} root")


def _chance(percent: float) -> str:
    if not 0 <= percent <= 100:
        raise ValueError(f"{percent} is not a percentage")
    return "" if percent == 100 else f"numgen random mod 1000000 < {int(percent * 10000)}"


def _fault(fabric: Fabric, source: Guest, destination: Guest, protocol: Protocol,
           *actions: str) -> ContextManager[Fault]:
    switch = fabric.switch
    path = f'iifname "{switch.port(source)}" oifname "{switch.port(destination)}"'
    return _rules(switch, [f"{path} {_MATCHES[protocol]} {action}" for action in actions])


@contextlib.contextmanager
def _rules(switch: Switch, rules: list[str]) -> Iterator[Fault]:
    fault = Fault(switch)
    fault._install(rules)
    try:
        yield fault
    finally:
        fault._remove()
