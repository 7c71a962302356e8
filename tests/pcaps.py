# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Reads pcap, and writes pcap and pcapng."""

import gzip
import struct
import subprocess
from typing import NamedTuple

ETHERNET, RAW_IP, WIFI, LINUX_SLL, LINUX_SLL2 = 1, 101, 105, 113, 276
ERF, INFINIBAND = 197, 247
INBOUND, OUTBOUND = 1, 2
SECOND = 10**9
MICROSECOND_MAGIC, NANOSECOND_MAGIC = 0xA1B2C3D4, 0xA1B23C4D
HEADER_BYTES, RECORD_HEADER_BYTES = 24, 16
START_NS = 1_700_000_000 * SECOND  # 2023-11-14T22:13:20Z
DECOMPRESSORS = {".zst": "zstd", ".lz4": "lz4", ".xz": "xz"}


class Packet(NamedTuple):
    ns: int
    data: bytes
    wire_bytes: int

    def carrying(self, data):
        """The same packet with other headers."""
        return Packet(self.ns, data, self.wire_bytes + len(data) - len(self.data))


def timed(frames, step_ns=100_000, start_ns=START_NS):
    return [Packet(start_ns + i * step_ns, frame, len(frame)) for i, frame in enumerate(frames)]


def contents(path):
    if tool := DECOMPRESSORS.get(path.suffix):
        return subprocess.check_output([tool, "-dc", path])
    data = path.read_bytes()
    return gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data


def byte_order(data):
    return "<" if struct.unpack_from("<I", data)[0] >> 16 == NANOSECOND_MAGIC >> 16 else ">"


def link_type(path):
    """That of a pcap file, or of the first interface of a pcapng file."""
    data = contents(path)
    if not data.startswith(b"\n\r\r\n"):
        return struct.unpack_from(byte_order(data) + "I", data, 20)[0] & 0xFFFF
    order = "<" if data[8] == 0x4D else ">"
    return struct.unpack_from(order + "H", data, struct.unpack_from(order + "I", data, 4)[0] + 8)[0]


def load(path):
    data = contents(path)
    order = byte_order(data)
    (magic,) = struct.unpack_from(order + "I", data)
    tick_ns = {MICROSECOND_MAGIC: 1000, NANOSECOND_MAGIC: 1}[magic]
    packets, at = [], HEADER_BYTES
    while at < len(data):
        seconds, ticks, captured, wire_bytes = struct.unpack_from(order + "4I", data, at)
        at += RECORD_HEADER_BYTES + captured
        ns = seconds * SECOND + ticks * tick_ns
        packets.append(Packet(ns, data[at - captured:at], wire_bytes))
    return packets


def records(packets):
    return b"".join(
        struct.pack("<4I", *divmod(ns, SECOND), len(data), wire_bytes) + data
        for ns, data, wire_bytes in packets
    )


def pcap(packets, link=ETHERNET):
    return struct.pack("<IHH4I", NANOSECOND_MAGIC, 2, 4, 0, 0, 262144, link) + records(packets)


def padded(data):
    return data + bytes(-len(data) % 4)


class Section:
    """One section of a pcapng file, built a block at a time. bytes() gives it."""

    def __init__(self, order="<"):
        self._order, self._blocks, self._clocks = order, [], []
        self.block(0x0A0D0D0A, self._pack("IHHq", 0x1A2B3C4D, 1, 0, -1))

    def __bytes__(self):
        return b"".join(self._blocks)

    def _pack(self, layout, *values):
        return struct.pack(self._order + layout, *values)

    def block(self, kind, body, options=None):
        body = padded(body)
        for code, value in [*options.items(), (0, b"")] if options else []:
            body += self._pack("HH", code, len(value)) + padded(value)
        length = self._pack("I", len(body) + 12)
        self._blocks.append(self._pack("I", kind) + length + body + length)

    def interface(self, link=ETHERNET, name=None, resolution=9, offset_seconds=0):
        """Returns its number. A resolution of None leaves the default, microseconds."""
        options = {2: name} if name else {}
        if resolution is None:
            resolution = 6
        else:
            options[9] = bytes([resolution])
        if offset_seconds:
            options[14] = self._pack("q", offset_seconds)
        self.block(1, self._pack("HHI", link, 0, 262144), options)
        ticks_per_second = (2 if resolution & 0x80 else 10) ** (resolution & 0x7F)
        self._clocks.append((ticks_per_second, offset_seconds * SECOND))
        return len(self._clocks) - 1

    def packet(self, interface, packet, direction=None):
        ticks_per_second, offset_ns = self._clocks[interface]
        ticks = -(-(packet.ns - offset_ns) * ticks_per_second // SECOND)
        sizes = len(packet.data), packet.wire_bytes
        head = self._pack("5I", interface, *divmod(ticks, 2**32), *sizes)
        self.block(6, head + packet.data, direction and {2: self._pack("I", direction)})

    def simple_packet(self, packet):
        self.block(3, self._pack("I", packet.wire_bytes) + packet.data)

    def statistics(self, interface, interface_drops, kernel_drops):
        options = {5: self._pack("Q", interface_drops), 7: self._pack("Q", kernel_drops)}
        self.block(5, self._pack("3I", interface, 0, 0), options)


def section(packets, order="<", **interface_options):
    built = Section(order)
    interface = built.interface(**interface_options)
    for packet in packets:
        built.packet(interface, packet)
    return built
