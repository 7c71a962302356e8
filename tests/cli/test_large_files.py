# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Files that are large enough to be read ahead on a thread, with enough QPs to be prefetched."""

import gzip
import json
import os
import struct

import pytest

import frames
import pcaps
from product import Running, measurements, read, wait_until

QPS, ROUNDS = 300, 40
WRITE_ONLY, ACKNOWLEDGE = 0x0A, 0x11
CLIENT, SERVER = "192.0.2.1", "192.0.2.2"
FORMATS = {"pcap": pcaps.pcap, "pcapng": lambda packets: bytes(pcaps.section(packets))}
each_format = pytest.mark.parametrize("encode", FORMATS.values(), ids=FORMATS)


def exchange(qp, turn):
    """Frames of odd sizes, so that the ends of blocks fall anywhere in a record."""
    psn, port = qp * 5000 + turn, 50000 + qp
    write = frames.roce(CLIENT, SERVER, WRITE_ONLY, 100 + qp, psn, bytes(16 + 128), port)
    return [write + bytes(qp % 7),
            frames.roce(SERVER, CLIENT, ACKNOWLEDGE, 1000 + qp, psn, bytes(4), port)]


@pytest.fixture(scope="module")
def packets():
    made = [frame for turn in range(ROUNDS) for qp in range(QPS) for frame in exchange(qp, turn)]
    # One record is longer than a block.
    made.insert(len(made) // 2, frames.ethernet(0x0806, bytes(200_000)))
    return pcaps.timed(made, step_ns=1000)


def big_endian(packets):
    """This kind is left to libpcap."""
    return struct.pack(">IHH4I", pcaps.NANOSECOND_MAGIC, 2, 4, 0, 0, 262144, 1) + b"".join(
        struct.pack(">4I", *divmod(ns, pcaps.SECOND), len(data), wire_bytes) + data
        for ns, data, wire_bytes in packets)


@each_format
@pytest.mark.parametrize("wrap", [bytes, gzip.compress], ids=["plain", "gzip"])
def test_every_packet_goes_to_its_flow(packets, encode, wrap, tmp_path):
    (tmp_path / "large").write_bytes(wrap(encode(packets)))
    report = read(tmp_path / "large")
    assert [(flow["request_packets"], flow["response_packets"]) for flow in report["flows"]] == [
        (ROUNDS, ROUNDS)] * QPS
    assert measurements(report) == measurements(read("-", input=big_endian(packets)))


@each_format
def test_cut_in_the_last_packet(packets, encode, tmp_path):
    (tmp_path / "cut").write_bytes(encode(packets)[:-9])
    report = read(tmp_path / "cut")
    assert "ends in the middle of a packet" in report["warnings"][0]
    assert report["totals"]["rdma_packets"] == 2 * QPS * ROUNDS - 1


def test_file_shrinks_while_it_is_read(packets, tmp_path):
    """The rest of it is a hole, which reads as billions of empty records."""
    with open(tmp_path / "ring", "wb+") as file:
        file.write(pcaps.pcap(packets))
        whole = file.tell()
        file.truncate(1 << 38)
        file.seek(0)
        with Running("read", "--json", "-", stdin=file) as reader:
            wait_until(lambda: os.lseek(file.fileno(), 0, os.SEEK_CUR) > whole, "the hole")
            file.truncate(0)
            report = json.loads(reader.finish())
    assert report["totals"]["rdma_packets"] == 2 * QPS * ROUNDS


def test_long_list_of_flows_is_written_in_order():
    """Two threads share such a list, and one writes what is left over."""
    qps = range(5000)
    report = read("-", input=pcaps.pcap(pcaps.timed(exchange(qp, 0)[0] for qp in qps)))
    assert [flow["dst_qpn"] for flow in report["flows"]] == [100 + qp for qp in qps]
