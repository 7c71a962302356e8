# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Generated traffic of the kinds that the recordings lack, with what each must be counted as."""

import struct
from typing import NamedTuple

import frames
import wrappers
from frames import CLIENT, SERVER


class Scene(NamedTuple):
    frames: list
    totals: dict
    findings: set


def multicast(sender, members, group):
    return [
        *(frames.membership(member, group) for member in members),
        *(frames.datagram(sender, group, psn) for psn in range(10)),
        frames.membership(members[0], group, joined=False),
    ]


def congested():
    connection = frames.Connection(30)
    marked = connection.exchanges(10, tos=frames.CE)
    return [*marked[:4], *(connection.cnp() for _ in range(3)), *marked[4:]]


def terminated():
    stream = frames.Stream()
    bad_crc = struct.pack("!H2x", 0x2002)
    sent = stream.handshake() + stream.sends(2)
    return sent + stream.carry(stream.fpdu(frames.RDMAP_TERMINATE, bad_crc))


def marked():
    stream = frames.Stream(markers=True)
    return stream.handshake() + stream.sends(40)


def datagrams(msns, size=600, **options):
    return [segment for msn in msns for segment in frames.segments(bytes(size), msn, **options)]


def lossy_datagrams():
    """Of ten messages of three segments, the third and fourth go, and the middle of the seventh."""
    sent = datagrams(range(2**32 - 3, 2**32)) + datagrams(range(7))
    return [frames.udp(segment) for segment in sent[:6] + sent[12:19] + sent[20:]]


def joined_datagrams():
    """As GSO leaves them, to two peers. One is cut after its first header, and is no loss."""
    first, cut, last = (frames.udp(b"".join(datagrams(range(msn, msn + 4), 200)))
                        for msn in (1, 5, 9))
    writes = frames.udp(b"".join(datagrams([1], 1024, stag=5)), "2001:db8::1", "2001:db8::2")
    return [first, cut[:128], last, writes]


def reliable_exchange(lost=(), probes=0):
    """Ten messages of 100 bytes, each with its ACK. A lost one is missing here, and is resent."""
    def message(dsn, stamp, flags=0):
        return frames.udp(frames.reliable(frames.RDM_SEND, frames.envelope(100) + bytes(100), flags,
                                          dsn, stamp, peer_stream=8))

    def ack(echo):
        datagram = frames.reliable(frames.RDM_ACK, stamp=echo, stream=8, peer_stream=7, echo=echo,
                                   held_us=4)
        return frames.udp(datagram, SERVER, CLIENT, 40000, 7471)

    sent = [frame for dsn in range(10) if dsn not in lost
            for frame in (message(dsn, 100 + dsn), ack(100 + dsn))]
    sent += [frame for dsn in lost
             for frame in (message(dsn, 200 + dsn, frames.RESENT), ack(200 + dsn))]
    return sent + [frames.udp(frames.reliable(frames.RDM_ACK, stamp=300 + probe, peer_stream=8,
                                              flags=frames.ACK_NOW | frames.UNANSWERED))
                   for probe in range(probes)]


def disordered_datagrams():
    sent = datagrams([1, 3, 2, 4], 10) + datagrams([1, 2], 10, stream=8)
    return [frames.udp(segment) for segment in [*sent, sent[0][:-1], b"DiW\1", b"not ours"]]


def wrapped():
    """A connection in each wrapper."""
    wraps = [*wrappers.SINGLE.values(), *wrappers.DEEP.values()]
    traffic = [wrap(frame) for qpn, wrap in enumerate(wraps, 20)
               for frame in frames.Connection(qpn).exchanges(1)]
    return Scene(traffic, {"request_packets": len(wraps), "response_packets": len(wraps)}, set())


def sampled():
    """One exchange in fifty, in each form of sample, and a sample that is not RDMA."""
    sent = frames.Connection().exchanges(101, size=1024)
    return [
        wrappers.sflow([wrappers.sflow_sample(frame, 1000) for frame in sent[:2]]),
        wrappers.sflow([wrappers.sflow_sample(frame, 4000, expanded=True)
                        for frame in [frames.udp(b"other"), *sent[100:102]]], agent_bytes=16),
        wrappers.sflow([wrappers.sflow_sample(frame, 1000, bare_ip=True) for frame in sent[200:]]),
    ]


SCENES = {
    "wrapped": wrapped(),
    "sflow": Scene(
        sampled(),
        {"rdma_packets": 6, "sampled_packets": 6, "estimated_packets": 12000, "malformed": 0,
         "payload_bytes": 3072, "psn_gaps": None, "retransmitted": None},
        {"sampled"},
    ),
    "datagram-loss": Scene(
        lossy_datagrams(),
        {"request_packets": 23, "payload_bytes": 8 * 600 - 256, "datagram_messages": 8,
         "datagram_gaps": 2, "msn_gaps": 1, "datagram_messages_skipped": 2},
        {"datagram-loss"},
    ),
    "reliable": Scene(
        reliable_exchange(),
        {"request_packets": 10, "response_packets": 10, "payload_bytes": 1000,
         "datagram_messages": 10, "datagram_gaps": 0, "retransmitted": 0},
        set(),
    ),
    "reliable-loss": Scene(
        reliable_exchange(lost=(3, 6)),
        {"request_packets": 10, "datagram_gaps": 2, "retransmitted": 2, "reordered": 0},
        {"datagram-loss"},
    ),
    "reliable-silence": Scene(reliable_exchange(probes=4), {"retransmitted": 0}, {"no-response"}),
    "datagrams-joined": Scene(
        joined_datagrams(),
        {"rdma_packets": 4, "request_packets": 13, "payload_bytes": 9 * 200 + 1024,
         "datagram_messages": 10, "datagram_gaps": 0, "framing_lost": 1},
        set(),
    ),
    "datagrams-disordered": Scene(
        disordered_datagrams(),
        {"rdma_packets": 8, "datagram_messages": 6, "msn_gaps": 1, "reordered": 1, "restarts": 1,
         "malformed": 2},
        {"reordering"},
    ),
    "igmp": Scene(
        multicast(CLIENT, [SERVER, "192.0.2.3"], "239.1.1.1"), {"multicast_packets": 10}, set()
    ),
    "mld": Scene(
        multicast("2001:db8::1", ["fe80::2", "fe80::3"], "ff0e::7"),
        {"multicast_packets": 10},
        set(),
    ),
    "pfc": Scene([frames.pfc(3, 0xFFFF)] * 1100 + [frames.pfc(5, 0)], {}, {"pfc-storm"}),
    "cm-reject": Scene(
        frames.rejected_connection(7471, 8), {"management_packets": 2}, {"connection-rejected"}
    ),
    "cnp": Scene(congested(), {"cnps": 3, "ecn_ce": 10}, {"congestion"}),
    "terminate": Scene(terminated(), {"iwarp_fpdus": 3}, {"connection-terminated"}),
    "markers": Scene(
        marked(), {"iwarp_fpdus": 40, "payload_bytes": 12000, "framing_lost": 0}, set()
    ),
}
