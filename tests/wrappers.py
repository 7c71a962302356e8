# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Puts a frame inside what mirrors, overlays, taps and sFlow put around it."""

import struct

import frames
from frames import ETHERNET_BYTES

SWITCH, COLLECTOR = "2001:db8:1::1", "2001:db8:1::2"
GRE, MPLS, SFLOW_PORT = 47, 0x8847, 6343


def in_ip(protocol, payload):
    return frames.ip(SWITCH, COLLECTOR, protocol, payload)


def in_udp(port, payload):
    return frames.udp(payload, SWITCH, COLLECTOR, port)


def in_gre(kind, payload, flags=0):
    return in_ip(GRE, struct.pack("!HH", flags, kind) + payload)


def packet_of(frame):
    return frame[ETHERNET_BYTES:]


def is_ipv4(frame):
    return frame[ETHERNET_BYTES] >> 4 == 4


def labels(*numbers, ttl=64):
    last = len(numbers) - 1
    return b"".join(struct.pack("!I", number << 12 | (i == last) << 8 | ttl)
                    for i, number in enumerate(numbers))


def mpls(frame, numbers=(16, 17), ttl=64):
    return frames.ethernet(MPLS, labels(*numbers, ttl=ttl) + packet_of(frame))


def geneve(payload, option_bytes=16, kind=0x6558):
    options = b""
    while left := min(option_bytes - len(options), 128):
        options += struct.pack("!HBB", 0xFFFF, 1, left // 4 - 1).ljust(left, b"\7")
    header = struct.pack("!BBHI", option_bytes // 4, 0, kind, 7 << 8)
    return in_udp(6081, header + options + payload)


def vxlan(frame):
    return in_udp(4789, struct.pack("!II", 8 << 24, 7 << 8) + frame)


def erspan_3(frame):
    header = struct.pack("!IHHIHH8x", 1, 2 << 12, 1, 0, 0, 1)
    return frames.tagged(in_gre(0x22EB, header + frame, flags=0x1000), 9)


def spectrum(frame, opaque=bytes(22)):
    return in_gre(0x8949, opaque + frame)


def tzsp(frame, count=0):
    tags = b"\0" + struct.pack("!BBI", 40, 4, count) + b"\1"
    return in_udp(37008, struct.pack("!BBH", 1, 0, 1) + tags + frame)


def arista(frame, time=bytes(8)):
    version = {8: 0x0110, 6: 0x0120}[len(time)]
    return frame[:12] + struct.pack("!3H", 0xD28B, 1, version) + time + frame[12:]


def vn_tag(frame, downwards=False):
    return frame[:12] + struct.pack("!HI", 0x8926, downwards << 31 | 5) + frame[12:]


def srv6(frame):
    return in_ip(43, struct.pack("!4B4x16x", 143, 2, 4, 0) + frame)


SINGLE = {
    "erspan-3": erspan_3,
    "spectrum": spectrum,
    "tzsp": tzsp,
    "vxlan": vxlan,
    "vxlan-gpe": lambda frame: in_udp(
        4790, struct.pack("!B2xB4x", 0x0C, 1 if is_ipv4(frame) else 2) + packet_of(frame)),
    "geneve": geneve,
    "geneve-ip": lambda frame: geneve(packet_of(frame), 0, 0x0800 if is_ipv4(frame) else 0x86DD),
    "ip-in-ip": lambda frame: in_ip(4 if is_ipv4(frame) else 41, packet_of(frame)),
    "srv6": srv6,
    "mpls": mpls,
    "mpls-8": lambda frame: mpls(frame, range(16, 24)),
    "mpls-gre": lambda frame: in_gre(MPLS, packet_of(mpls(frame))),
    "mpls-ip": lambda frame: in_ip(137, packet_of(mpls(frame))),
    "mpls-udp": lambda frame: in_udp(6635, packet_of(mpls(frame))),
    "pseudowire": lambda frame: frames.ethernet(MPLS, labels(16) + bytes(4) + frame),
    "arista-64": arista,
    "arista-48": lambda frame: arista(frames.tagged(frame, 0), bytes(6)),
    "vn-tag": vn_tag,
}
DEEP = {
    "geneve-longest": lambda frame: geneve(frame, 252),
    "mirrored-overlay": lambda frame: erspan_3(geneve(frame)),
    "four-deep": lambda frame: arista(spectrum(mpls(vxlan(frame)))),
}


def sflow_item(kind, body):
    return struct.pack("!II", kind, len(body)) + body


def sflow_sample(frame, rate, expanded=False, bare_ip=False):
    protocol = 1
    if bare_ip:
        protocol, frame = 11 if is_ipv4(frame) else 12, packet_of(frame)
    header = frame[:126]
    raw = struct.pack("!4I", protocol, len(frame) + 4, 4, len(header)) + header
    records = sflow_item(1001, bytes(16)) + sflow_item(1, raw + bytes(-len(header) % 4))
    if expanded:
        return sflow_item(3, struct.pack("!11I", 1, 0, 5, rate, 9, 0, 0, 5, 0, 6, 2) + records)
    return sflow_item(1, struct.pack("!8I", 1, 5, rate, 9, 0, 5, 6, 2) + records)


def sflow(samples, agent_bytes=4):
    """The samples follow one of counters."""
    counters = sflow_item(2, struct.pack("!3I", 1, 5, 1) + sflow_item(1, bytes(88)))
    start = struct.pack("!II", 5, 1 if agent_bytes == 4 else 2) + bytes(agent_bytes + 12)
    return in_udp(
        SFLOW_PORT, start + struct.pack("!I", len(samples) + 1) + counters + b"".join(samples))
