# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Builds Ethernet frames of RoCEv2, iWARP, IGMP, MLD and PFC. Most checksums are left zero."""

import struct
from ipaddress import ip_address

CLIENT, SERVER = "192.0.2.1", "192.0.2.2"
SENDER_MAC, RECEIVER_MAC = bytes.fromhex("020000000001"), bytes.fromhex("020000000002")
ETHERNET_BYTES = 14
IPV4, IPV6, MAC_CONTROL, EXPERIMENTAL = 0x0800, 0x86DD, 0x8808, 0x88B5
HOP_BY_HOP, IGMP, TCP, UDP, ICMPV6 = 0, 2, 6, 17, 58
CE = 3

ROCE_PORT = 4791
WRITE_ONLY, ACKNOWLEDGE, UD_SEND_ONLY, CNP = 0x0A, 0x11, 0x64, 0x81
ACK, NAK_REMOTE_ACCESS = 0x1F, 0x62
CM_REQ, CM_REJ = 0x10, 0x12

IWARP_PORT = 5445
RDMAP_SEND, RDMAP_TERMINATE = 3, 7
MARKER_INTERVAL = 512


def ethernet(ethertype, payload):
    return RECEIVER_MAC + SENDER_MAC + struct.pack("!H", ethertype) + payload


def tagged(frame, vlan):
    return frame[:12] + struct.pack("!HH", 0x8100, vlan) + frame[12:]


def ip(src, dst, protocol, payload, tos=0):
    addresses = ip_address(src).packed + ip_address(dst).packed
    if ip_address(src).version == 6:
        header = struct.pack("!IHBB", 6 << 28 | tos << 20, len(payload), protocol, 64)
        return ethernet(IPV6, header + addresses + payload)
    header = struct.pack("!BBHHHBBH", 0x45, tos, 20 + len(payload), 0, 0x4000, 64, protocol, 0)
    return ethernet(IPV4, header + addresses + payload)


def roce(src, dst, opcode, qpn, psn, body, port=49152, tos=0):
    bth = struct.pack("!BBHII", opcode, 0, 0xFFFF, qpn, (opcode == WRITE_ONLY) << 31 | psn)
    payload = bth + body + bytes(4)
    udp = struct.pack("!4H", port, ROCE_PORT, 8 + len(payload), 0)
    return ip(src, dst, UDP, udp + payload, tos)


class Connection:
    """An RC connection on which the client writes. The server's QP is the client's plus 0x1000."""

    def __init__(self, qpn=17, client=CLIENT, server=SERVER):
        self.client, self.server = client, server
        self.qpn, self.server_qpn = qpn, qpn + 0x1000
        self._port, self._psn = 49152 + qpn, qpn * 1000

    def write(self, size=64, tos=0):
        self._psn += 1
        body = struct.pack("!QII", 0x1000, 7, size) + bytes(i % 251 for i in range(size))
        return roce(
            self.client, self.server, WRITE_ONLY, self.server_qpn, self._psn, body, self._port, tos
        )

    def ack(self, syndrome=ACK):
        aeth = struct.pack("!I", syndrome << 24)
        return roce(self.server, self.client, ACKNOWLEDGE, self.qpn, self._psn, aeth, self._port)

    def cnp(self):
        return roce(self.server, self.client, CNP, self.qpn, 0, bytes(16), self._port)

    def exchanges(self, count, **options):
        return [frame for _ in range(count) for frame in (self.write(**options), self.ack())]


def datagram(src, dst, psn, qpn=0xFFFFFF, src_qpn=40, payload=bytes(32)):
    return roce(src, dst, UD_SEND_ONLY, qpn, psn, struct.pack("!II", 0x11111111, src_qpn) + payload)


def cm(src, dst, attribute, local_id, remote_id, fields):
    header = struct.pack("!4BIQHHIII", 1, 7, 2, 3, 0, 1, attribute, 0, 0, local_id, remote_id)
    return datagram(src, dst, 0, 1, 1, (header + fields).ljust(256, b"\0"))


def rejected_connection(port, reason):
    request = struct.pack("!6xH16xI14xB", port, 17 << 8, 3 << 4)
    return [
        cm(CLIENT, SERVER, CM_REQ, 0x1234, 0, request),
        cm(SERVER, CLIENT, CM_REJ, 0, 0x1234, struct.pack("!2xH", reason)),
    ]


def membership(host, group, joined=True):
    """An IGMPv3 or MLDv2 report."""
    record = struct.pack("!BBH", 4 if joined else 3, 0, 0) + ip_address(group).packed
    if ip_address(host).version == 4:
        return ip(host, "224.0.0.22", IGMP, struct.pack("!B5xH", 0x22, 1) + record)
    router_alert = bytes([ICMPV6, 0, 5, 2, 0, 0, 1, 0])
    return ip(host, "ff02::16", HOP_BY_HOP, router_alert + struct.pack("!B5xH", 143, 1) + record)


def pfc(priority, quanta):
    times = [quanta * (each == priority) for each in range(8)]
    body = struct.pack("!10H", 0x0101, 1 << priority, *times).ljust(46, b"\0")
    return bytes.fromhex("0180c2000001") + ethernet(MAC_CONTROL, body)[6:]


class Stream:
    """An iWARP connection on which the client sends."""

    def __init__(self, markers=False):
        self._markers = markers
        self._next = {CLIENT: 1000, SERVER: 900_000}
        self._msns = {}
        self._offset = 0

    def segment(self, src, payload=b""):
        dst = SERVER if src == CLIENT else CLIENT
        ports = [IWARP_PORT if host == SERVER else 50123 for host in (src, dst)]
        header = struct.pack(
            "!HHIIBB3H", *ports, self._next[src], self._next[dst], 5 << 4, 0x18, 65535, 0, 0
        )
        self._next[src] += len(payload)
        return ip(src, dst, TCP, header + payload)

    def handshake(self):
        rest = struct.pack("!BBH", 0x80 * self._markers, 1, 0)
        return [
            self.segment(CLIENT, b"MPA ID Req Frame" + rest),
            self.segment(SERVER, b"MPA ID Rep Frame" + rest),
        ]

    def _marked(self, fpdu):
        marked = b""
        for at in range(0, len(fpdu), 4):
            if self._markers and (self._offset + len(marked)) % MARKER_INTERVAL == 0:
                marked += struct.pack("!I", len(marked))
            marked += fpdu[at:at + 4]
        self._offset += len(marked)
        return marked

    def fpdu(self, opcode, payload):
        queue = 2 if opcode == RDMAP_TERMINATE else 0
        msn = self._msns[queue] = self._msns.get(queue, 0) + 1
        header = struct.pack("!HBB4I", 18 + len(payload), 0x41, 0x40 | opcode, 0, queue, msn, 0)
        return self._marked(header + payload + bytes(-len(payload) % 4 + 4))

    def carry(self, data, segment_bytes=1000):
        """The client's segments, each with the server's acknowledgement."""
        return [
            frame
            for at in range(0, len(data), segment_bytes)
            for frame in (self.segment(CLIENT, data[at:at + segment_bytes]), self.segment(SERVER))
        ]

    def sends(self, count, size=300):
        return self.carry(b"".join(self.fpdu(RDMAP_SEND, bytes(size)) for _ in range(count)))


def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return struct.pack("<I", crc ^ 0xFFFFFFFF)


def segments(message, msn, stride=256, stream=7, stag=None):
    """The datagram-iWARP datagrams of a Send, or of a Write-Record if it has an STag."""
    made = []
    for offset in range(0, len(message) or 1, stride):
        last = 0x40 * (offset + stride >= len(message))
        if stag is None:
            rest = struct.pack("!BB4I", 0x01 | last, 0x43, 0, 0, msn, offset)
        else:
            rest = struct.pack("!BBIQII", 0x81 | last, 0x40, stag, offset, msn, offset)
        rest += message[offset:offset + stride]
        preamble = struct.pack("!4sIHHI", b"DiW\1", stream, 20 + len(rest), stride, len(message))
        made.append(preamble + rest + crc32c(preamble + rest))
    return made


(RDM_ACK, RDM_RESET, RDM_SEND, RDM_MORE, RDM_ANNOUNCE, RDM_READY, RDM_WRITE,
 RDM_GOODBYE) = range(8)
ACK_NOW, RESENT, UNANSWERED = 0x01, 0x02, 0x10


def reliable(kind, body=b"", flags=0, dsn=0, stamp=0, stream=7, peer_stream=0, expected=0, echo=0,
             held_us=0):
    """A datagram of datagram-iWARP's reliable service."""
    head = struct.pack("!4sIHBB5IHH", b"DiW\2", stream, 40 + len(body), kind, flags, dsn, stamp,
                       peer_stream, expected, echo, held_us, 1024) + body
    return head + crc32c(head)


def envelope(length, tag=0):
    return struct.pack("!3Q", tag, 0, length)


def udp(payload, src=CLIENT, dst=SERVER, dst_port=7471, src_port=40000):
    return ip(src, dst, UDP, struct.pack("!4H", src_port, dst_port, 8 + len(payload), 0) + payload)
