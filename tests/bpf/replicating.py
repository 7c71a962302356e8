# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""An agent on the sender's own interface, and the frames of an operator's groups."""

import contextlib
import json
import socket
import struct
import zlib
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path

import frames
from namespace import command
from product import PATIENCE_SECONDS, output, run

OWN_MAC, INVENTED_MAC = bytes.fromhex("0200000000fe"), b"\x02rdmas"
SENDER_QPN, SENDER_PSN = 17, 1000
SEND_ONLY = 0x04
BUFFER_BYTES = 4096
IPV4_BTH_AT = 42


def sealed(frame, to_mac, from_mac):
    """With its MACs, its IPv4 checksum and its ICRC."""
    packet = bytearray(frame[frames.ETHERNET_BYTES:-4])
    if packet[0] >> 4 == 4:
        packet[10:12] = struct.pack("!H", -sum(struct.unpack_from("!10H", packet)) % 0xFFFF)
        variant = "00ff0000 00000000 ff00ffff" + 8 * "00"
    else:
        variant = "0fffffff 000000ff" + 32 * "00"
    mask = bytes.fromhex(variant + "00000000 0000ffff 00000000 ff").ljust(len(packet), b"\0")
    icrc = zlib.crc32(b"\xff" * 8 + bytes(byte | ones for byte, ones in zip(packet, mask)))
    return to_mac + from_mac + frame[12:14] + packet + struct.pack("<I", icrc)


@dataclass
class Member:
    address: str
    mac: bytes
    qpn: int
    psn: int
    rkey: int
    base: int

    def option(self):
        return f"{self.address},{self.qpn},{self.psn},{self.rkey:#x},{self.base:#x},{BUFFER_BYTES}"

    def psn_at(self, index):
        return (self.psn + index) & 0xFFFFFF


class Site(contextlib.AbstractContextManager):
    """The sender is at the cable's near end, and all of the members at its far end."""

    def __init__(self, cable, version, socket_path):
        self.cable, self.through = cable, ("--control-socket", socket_path)
        self._network = ip_address("192.0.2.0" if version == 4 else "2001:db8::")
        self.sender, self.group_address = self.host(1), self.host(240)
        self._ethertype = frames.IPV4 if version == 4 else frames.IPV6
        command(f"ip link set nic0 address {OWN_MAC.hex(':')}")
        if version == 6:
            Path("/proc/sys/net/ipv6/conf/nic0/disable_ipv6").write_text("0")
        command(f"ip address add {self.sender}/{'24' if version == 4 else '64 nodad'} dev nic0")
        # Unlike one for every protocol, this gets a frame only once tc has finished with it.
        self._stack = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
        self._stack.bind(("nic0", self._ethertype))
        self._stack.settimeout(PATIENCE_SECONDS)

    def __exit__(self, *exception):
        self._stack.close()

    def host(self, number):
        return str(self._network + number)

    def members(self, count):
        """The first one's PSNs wrap after one packet, and its rkey is 0, as some devices give."""
        made = [Member(self.host(2 + i), bytes([2, 0, 0, 0, 1, i]), 100 + i,
                       (0xFFFFFF + 70_001 * i) & 0xFFFFFF, 0xA000 * i, (0x7F00 + i << 32) - 8)
                for i in range(count)]
        for member in made:
            command(f"ip neighbour replace {member.address} lladdr {member.mac.hex(':')} dev nic0")
        return made

    def create_line(self, members, *options, qpn=SENDER_QPN):
        return ("group", "create", "--qpn", qpn, "--psn", SENDER_PSN, "--dst", self.group_address,
                *(f"--member={member.option()}" for member in members), *options, *self.through)

    def create(self, members, *options, qpn=SENDER_QPN):
        made = json.loads(output(*self.create_line(members, "--json", *options, qpn=qpn)))
        return Group(self, members, qpn, made)

    def ask(self, *words):
        return run("group", *words, *self.through)

    def listed(self):
        return json.loads(output("group", "list", "--json", *self.through))

    def _next_roce(self, receive):
        """Passes over ICMP, with which the kernel answers, having no RDMA device."""
        protocol_at = 23 if self._ethertype == frames.IPV4 else 20
        while (frame := receive())[protocol_at] != frames.UDP:
            pass
        return frame

    def next_copy(self):
        return self._next_roce(self.cable.far.receive)

    def next_response(self):
        return self._next_roce(lambda: self._stack.recv(65536))


class Group:
    """Packets go by their index in the stream, from 0."""

    def __init__(self, site, members, sender_qpn, made):
        self.site, self.members, self.sender_qpn = site, members, sender_qpn
        self.id, self.qpn, self.rkey = made["id"], made["qpn"], made.get("rkey", 0)
        self.peer_qpns = [member["peer_qpn"] for member in made["members"]]

    def post(self, index, opcode, body):
        site = self.site
        site.cable.near.send(sealed(
            frames.roce(site.sender, site.group_address, opcode, self.qpn, SENDER_PSN + index,
                        body), INVENTED_MAC, OWN_MAC))

    def expect_probe(self, member, index):
        """In the place of a refused request: a duplicate, to draw the ACK that carries the NAK."""
        opcode, qpn, psn = struct.unpack_from("!B3xII", self.site.next_copy(), IPV4_BTH_AT)
        assert (opcode, qpn, psn & 0xFFFFFF) == (SEND_ONLY, member.qpn, member.psn_at(index))

    def expect_copy(self, member, index, opcode, body):
        assert self.site.next_copy() == sealed(
            frames.roce(self.site.sender, member.address, opcode, member.qpn, member.psn_at(index),
                        body), member.mac, OWN_MAC)

    def write(self, index, offset=16, size=64, to=None):
        """Checks that each member, or each of those named, gets its own copy."""
        data = bytes(i % 251 for i in range(size))
        self.post(index, frames.WRITE_ONLY, struct.pack("!QII", offset, self.rkey, size) + data)
        for member in to or self.members:
            self.expect_copy(member, index, frames.WRITE_ONLY,
                             struct.pack("!QII", member.base + offset, member.rkey, size) + data)

    def _response(self, src, opcode, qpn, psn, body, member):
        return sealed(frames.roce(src, self.site.sender, opcode, qpn, psn, body), OWN_MAC,
                      member.mac)

    def ack(self, which, index, damaged=False):
        member = self.members[which]
        frame = self._response(member.address, frames.ACKNOWLEDGE, self.peer_qpns[which],
                               member.psn_at(index), aeth(index), member)
        self.site.cable.far.send(frame[:-1] + bytes([frame[-1] ^ damaged]))

    def expect_nak(self, which, index, syndrome):
        assert self.site.next_response() == self._response(
            self.site.group_address, frames.ACKNOWLEDGE, self.sender_qpn, SENDER_PSN + index,
            struct.pack("!I", syndrome << 24 | index), self.members[which])

    def expect_ack(self, which, index):
        """The merged ACK is made from the one that completes it."""
        assert self.site.next_response() == self._response(
            self.site.group_address, frames.ACKNOWLEDGE, self.sender_qpn, SENDER_PSN + index,
            aeth(index), self.members[which])

    def pass_cnp(self, which):
        """Checks that it is the next thing to reach the sender, so that nothing else has."""
        member = self.members[which]
        self.site.cable.far.send(self._response(member.address, frames.CNP, self.peer_qpns[which],
                                                0, bytes(16), member))
        assert self.site.next_response() == self._response(
            self.site.group_address, frames.CNP, self.sender_qpn, 0, bytes(16), member)


def aeth(index):
    return struct.pack("!I", frames.ACK << 24 | index + 1)
