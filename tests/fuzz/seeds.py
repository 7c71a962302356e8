# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Well-formed inputs for each fuzz target to start from, in the layout that its source gives."""

import gzip
import struct
from ipaddress import ip_address

import frames
import pcaps
from product import CAPTURES, CHECKOUT, output
from traffic import SCENES

FRAMES_A_SEED = 24


def run(data):
    return struct.pack("<H", len(data)) + data


def address(text):
    return ip_address(f"::ffff:{text}").packed


def frames_seeds():
    scenes = [scene.frames for scene in SCENES.values()]
    for path in sorted(CAPTURES.glob("*/*.pcap*")):
        data = pcaps.contents(path)
        if data[:4] in (b"\xd4\xc3\xb2\xa1", b"\x4d\x3c\xb2\xa1") and "cut-mid" not in path.name:
            scenes.append([packet.data[:200] for packet in pcaps.load(path)])
    return [b"".join(b"\0" + run(frame) for frame in scene[:FRAMES_A_SEED]) for scene in scenes]


def mpa_seeds():
    def step(frame):
        from_server = frame[26:30] == ip_address(frames.SERVER).packed
        return struct.pack("<BBh", 0, from_server, 0) + run(frame[54:])

    return [b"".join(map(step, SCENES[name].frames[:FRAMES_A_SEED]))
            for name in ("terminate", "markers")]


def cm_seeds():
    def mad(from_server, attribute, local_id, remote_id, fields):
        frame = frames.cm(frames.CLIENT, frames.SERVER, attribute, local_id, remote_id, fields)
        return struct.pack("<4BhH", 0, from_server | 2, 0, 0, 0, 0) + run(frame[62:160])

    connected = (mad(0, frames.CM_REQ, 1, 0, struct.pack("!6xH16xI14xB", 7471, 16 << 8, 3 << 4))
                 + mad(1, 0x13, 2, 1, struct.pack("!4xI", 17 << 8)) + mad(0, 0x14, 1, 2, b""))
    traffic = b"".join(struct.pack("<4BhH", 0, 1 << 2, frames.WRITE_ONLY, 0, psn, 64)
                       + struct.pack("<4BhH", 0, 1, frames.ACKNOWLEDGE, frames.ACK, psn, 0)
                       for psn in range(8))
    # An ACK ahead of the requests, which then go on after a pause of 20 ms.
    acked_ahead = (traffic[:24] + struct.pack("<4BhH", 0, 1, frames.ACKNOWLEDGE, frames.ACK, 256, 0)
                   + struct.pack("<4BhH", 4, 1 << 2, frames.WRITE_ONLY, 0, 2, 64))
    rejected = mad(1, frames.CM_REJ, 0, 1, b"\0\0\0\x08")
    return [connected + traffic, traffic, acked_ahead, rejected]


def capture_seeds():
    files = [pcaps.contents(path)[:2000] for path in sorted(CAPTURES.glob("forms/*.pcap*"))]
    field = sorted(CAPTURES.glob("field/*.pcap.*"))
    files += [pcaps.contents(path)[:2000] for path in field if path.suffix == ".gz"]
    return [*files, *(path.read_bytes() for path in field if path.name.startswith("plain."))]


def recording_seeds():
    stored = gzip.decompress((CHECKOUT / "tests/stored/recording-1.jsonl.gz").read_bytes())
    lines = [output("agent", "-r", "-", "--jsonl", "-", input=pcaps.pcap(pcaps.timed(scene.frames)))
             for scene in SCENES.values()]
    return [b"".join(stored.splitlines(True)[-2:]), *map(str.encode, lines)]


def together_seeds():
    def capture(name):
        packets = pcaps.load(CAPTURES / "faults" / f"{name}.pcap.gz")[:FRAMES_A_SEED]
        return pcaps.pcap([packet._replace(data=packet.data[:96]) for packet in packets])

    def recording(guest):
        path = CHECKOUT / f"tests/stored/ring-1-guest{guest}.jsonl.gz"
        return gzip.decompress(path.read_bytes()).splitlines(True)[-1]

    return [run(recording(0)) + recording(1),
            *(run(capture(f"{name}.requester")) + capture(f"{name}.responder")
              for name in ("mtu-black-hole", "clean-read", "rnr"))]


def config_seeds():
    return [(CHECKOUT / name).read_bytes()
            for name in ("tests/stored/config-1.conf", "packaging/rdmascope.conf")]


def requests_seeds():
    def request(kind, body=b"", shared=None):
        fixed = struct.pack("<B2I248s", 0 if shared is None else 2, 1, kind, body)
        return fixed + (b"" if shared is None else run(shared))

    enrolment = struct.pack("<64s5I16s", b"rxe0", 1, 1, 17, 0, 1, bytes(16))
    plan = struct.pack("<16s16x4IQ16s16x3I4xQ", address("192.0.2.200"), 0, 14, 2, 1, 4096,
                       address("192.0.2.2"), 17, 0, 1, 0)
    return [
        request(1, shared=b"") + request(2, enrolment) + request(3, enrolment),
        request(4, struct.pack("<16sIIQQ", address("192.0.2.2"), 0, 0, 10**6, 0)) + request(6),
        request(7, enrolment + struct.pack("<I", 4)) + request(8, enrolment, b"") + request(9),
        request(10, enrolment, plan) + request(12) + request(13) + request(11, b"\1"),
        request(10, enrolment, plan) + request(14, b"\1") + request(15, b"\1"),
    ]


def peer_seeds():
    def datagram(kind, body):
        ends = address("192.0.2.2") + address("192.0.2.1")
        return run(bytes(64) + struct.pack("!I32s4x", kind, ends) + body)

    order = struct.pack("!4I16s4IQ16s4IQ", 1, 5, 1, 1, address("192.0.2.200"), 17, 18, 0, 0, 4096,
                        address("192.0.2.3"), 19, 20, 0, 1, 0)
    readmission = struct.pack("!16s3I4B16s4IQ2IQ", address("192.0.2.200"), 17, 5, 1, 0, 0, 1, 0,
                              address("192.0.2.3"), 21, 22, 0, 1, 0, 0, 0, 9)
    return [datagram(4, order) * 2, datagram(4, order) + datagram(8, readmission) * 2,
            *(datagram(kind, struct.pack("!2I3Q", 17, 18, 1000, 10**6, 10**6))
              for kind in range(10))]


def sheet_seeds():
    def sheet(fill):
        word = struct.pack("<Q", fill)
        tail = struct.pack("<Q2I16s", 3, 3, 0, b"train")
        return run(bytes(8) + word * 40) + run(tail) + run(bytes(8) + word * 80) * 3

    return [sheet(1) + sheet(2), sheet(0x0202020202020202), sheet(5) + sheet(2**64 - 1)]


def dgram_seeds():
    return [b"".join(bytes([8 * bool(stag)]) + run(segment) for msn in range(3)
                     for segment in frames.segments(bytes(size), msn, stag=stag))
            for size in (0, 40, 600) for stag in (None, 1)]


def reliable_seeds():
    def session(*datagrams):
        return b"".join(bytes([action]) + run(frames.reliable(kind, body, dsn=dsn, stamp=dsn + 1))
                        for action, (dsn, (kind, body)) in enumerate(datagrams))

    write = frames.RDM_WRITE, struct.pack("!BBIQ", 0x81, 0x40, 2, 0) + bytes(40)
    steps = list(enumerate([
        (frames.RDM_SEND, frames.envelope(60) + bytes(30)), (frames.RDM_MORE, bytes(30)),
        (frames.RDM_ANNOUNCE, frames.envelope(40)), write,
        (frames.RDM_READY, struct.pack("!IQ", 0, 50)), (frames.RDM_ACK, b"\x06"),
        (frames.RDM_GOODBYE, b"")]))
    return [session(*steps), session(*reversed(steps))]


SEEDS = {name.removesuffix("_seeds"): make
         for name, make in list(globals().items()) if name.endswith("_seeds")}
