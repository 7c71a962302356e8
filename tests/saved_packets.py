# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Reads the pcapng that rdmascope saves, and makes traffic whose payload must not be in it."""

import struct
from pathlib import Path
from typing import NamedTuple

import frames
import wrappers
from frames import CLIENT, SERVER

SECRET = b"\xa5"
ENHANCED_PACKET, COMMENT = 6, 1
SEND_ONLY_IMMEDIATE, COMPARE_SWAP, READ_RESPONSE_MIDDLE, ATOMIC_ACK = 0x05, 0x13, 0x0E, 0x12


class Saved(NamedTuple):
    ns: int
    data: bytes
    wire_bytes: int
    comments: list[str]


def load(path: Path) -> list[Saved]:
    data, at, packets = path.read_bytes(), 0, []
    while at < len(data):
        kind, length = struct.unpack_from("=II", data, at)
        if kind == ENHANCED_PACKET:
            high, low, captured, wire_bytes = struct.unpack_from("=4I", data, at + 12)
            option, comments = at + 28 + captured + -captured % 4, []
            while (head := struct.unpack_from("=HH", data, option))[0]:
                if head[0] == COMMENT:
                    comments.append(data[option + 4:option + 4 + head[1]].decode())
                option += 4 + head[1] + -head[1] % 4
            packets.append(
                Saved(high << 32 | low, data[at + 28:at + 28 + captured], wire_bytes, comments))
        at += length
    return packets


def files(folder: Path, finding: str = "*") -> list[Path]:
    return sorted(folder.glob(f"rdmascope-*Z-{finding}.pcapng"))


def refused_write(qpn: int = 17, client: str = CLIENT, server: str = SERVER,
                  exchanges: int = 3) -> list[bytes]:
    connection = frames.Connection(qpn, client, server)
    return [*connection.exchanges(exchanges), connection.write(),
            connection.ack(frames.NAK_REMOTE_ACCESS)]


def secretive_roce(client: str, server: str) -> list[bytes]:
    """Ends in a remote access error."""
    def request(opcode: int, psn: int, headers: bytes, size: int) -> bytes:
        return frames.roce(client, server, opcode, 0x1011, psn, headers + SECRET * size)

    def response(opcode: int, psn: int, headers: bytes, size: int) -> bytes:
        return frames.roce(server, client, opcode, 0x11, psn, headers + SECRET * size)

    reth, aeth = struct.pack("!QII", 0x1000, 7, 64), struct.pack("!I", frames.ACK << 24)
    return [
        request(frames.WRITE_ONLY, 1, reth, 64), response(frames.ACKNOWLEDGE, 1, aeth, 0),
        request(SEND_ONLY_IMMEDIATE, 2, b"", 68), response(frames.ACKNOWLEDGE, 2, aeth, 0),
        request(COMPARE_SWAP, 3, reth[:12], 16), response(ATOMIC_ACK, 3, aeth, 8),
        response(READ_RESPONSE_MIDDLE, 3, b"", 256), request(frames.WRITE_ONLY, 4, reth, 64),
        response(frames.ACKNOWLEDGE, 4, struct.pack("!I", frames.NAK_REMOTE_ACCESS << 24), 0),
    ]


def secretive_scenes() -> list[tuple[str, list[bytes]]]:
    """Each has one finding, and all of its frames are that finding's."""
    request = struct.pack("!6xH16xI14xB", 7471, 17 << 8, 3 << 4)
    stream = frames.Stream()
    private = struct.pack("!BBH", 0, 1, 32) + SECRET * 32
    return [
        ("remote-access-error", secretive_roce("192.0.2.11", "192.0.2.12")),
        ("remote-access-error", secretive_roce("2001:db8::1", "2001:db8::2")),
        ("remote-access-error",
         [frames.tagged(frame, 7) for frame in secretive_roce("192.0.2.13", "192.0.2.14")]),
        ("remote-access-error",
         [wrappers.vxlan(frame) for frame in secretive_roce("192.0.2.15", "192.0.2.16")]),
        ("connection-rejected", [
            frames.cm(CLIENT, SERVER, frames.CM_REQ, 0x1234, 0, request + SECRET * 150),
            frames.cm(SERVER, CLIENT, frames.CM_REJ, 0, 0x1234,
                      struct.pack("!2xH", 28) + SECRET * 200)]),
        ("connection-terminated", [
            stream.segment(CLIENT, b"MPA ID Req Frame" + private),
            stream.segment(SERVER, b"MPA ID Rep Frame" + private),
            *stream.carry(stream.fpdu(frames.RDMAP_SEND, SECRET * 900), 300),
            *stream.carry(stream.fpdu(frames.RDMAP_TERMINATE, bytes(4)))]),
        ("datagram-loss", [frames.udp(datagram) for msn in (1, 2, 5) for datagram in
                           frames.segments(SECRET * 300, msn, stag=9 if msn == 2 else None)]),
        ("datagram-loss", [frames.udp(frames.reliable(frames.RDM_MORE, SECRET * 200, frames.RESENT,
                                                      dsn, dsn + 1), "192.0.2.17", "192.0.2.18")
                           for dsn in range(2)]),
    ]


def assert_only_headers(folder: Path) -> None:
    """Each scene must have a file with the start of all its frames, and no byte of the secret."""
    saved = [load(path) for path in files(folder)]
    assert not [packet for packets in saved for packet in packets if SECRET in packet.data]
    for finding, sent in secretive_scenes():
        assert any(
            len(packets) == len(sent) and finding in str([packet.comments for packet in packets])
            and all(len(packet.data) >= 54 and frame.startswith(packet.data)
                    and packet.wire_bytes == len(frame) for packet, frame in zip(packets, sent))
            for packets in saved), finding
