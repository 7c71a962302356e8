# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""gzip, zstd, lz4 and xz, as their own tools write them."""

import json
import random
import subprocess

import pytest

import pcaps
from product import (
    CHECKOUT, LOSSY, REFUSED, Running, assert_refused, measurements, read, run, wait_until,
)

PACKETS = pcaps.load(LOSSY)
PCAP = pcaps.pcap(PACKETS)
TOOLS = {"gzip": ["gzip"], "zstd": ["zstd"], "lz4": ["lz4", "-B4"], "xz": ["xz", "-0"]}


def packer(*command):
    return lambda data: subprocess.check_output([*command, "-c"], input=data)


@pytest.fixture(params=TOOLS)
def pack(request):
    return packer(*TOOLS[request.param])


@pytest.fixture(scope="module")
def whole():
    return measurements(read(LOSSY))


def test_frames_joined_with_cat_and_fed_a_byte_at_a_time(pack, whole):
    data = b"".join(map(pack, [PCAP[:7], b"", PCAP[7:50_001], PCAP[50_001:]]))
    with Running("read", "--json", "-") as reader:
        for at in range(8):
            reader.feed(data[at:at + 1])
        reader.feed(data[8:])
        assert (measurements(json.loads(reader.finish())), reader.log()) == (whole, "")


def test_parallel_zstd(whole):
    assert measurements(read("-", input=packer("pzstd")(PCAP))) == whole


def test_recording(pack, tmp_path):
    stored = CHECKOUT / "tests/stored/recording-1.jsonl.gz"
    (tmp_path / "packed").write_bytes(pack(pcaps.contents(stored)))
    assert measurements(read(tmp_path / "packed")) == measurements(read(stored))


def test_slow_pipe_is_not_held_up(pack, tmp_path):
    metrics = tmp_path / "prom"
    with Running("agent", "-r", "-", "--interval", "0.1", "--prometheus", metrics) as agent:
        agent.feed(pack(pcaps.pcap(PACKETS[:3]))[:-1])
        wait_until(lambda: metrics.exists() and "_rdma_packets_total 3\n" in metrics.read_text(),
                   "three packets")


@pytest.mark.parametrize(
    "spoil, words",
    [(lambda data: data[:-1], "ends in the middle"),
     (lambda data: data[:-1] + bytes([data[-1] ^ 1]), "damaged"),
     (lambda data: data + b"what follows is not compressed", "damaged")],
    ids=["cut", "checksum", "trailing text"],
)
def test_spoilt_end_loses_no_packet(pack, spoil, words):
    report = read("-", input=spoil(pack(PCAP)))
    assert report["totals"]["rdma_packets"] == len(PACKETS)
    (warning,) = report["warnings"]
    assert words in warning


def test_cut_gives_the_blocks_before_it(pack):
    noise = pcaps.timed([bytes(14) + random.Random(n).randbytes(1000) for n in range(200)])
    report = read("-", input=pack(PCAP + pcaps.records(noise))[:-1000])
    assert report["totals"]["rdma_packets"] == len(PACKETS)
    assert "ends in the middle" in report["warnings"][0]


def test_cut_in_the_first_block(pack):
    assert_refused(run("read", "-", input=pack(PCAP)[:20]), REFUSED, "cut or damaged")


def test_memory_is_bounded():
    result = run("read", "-", input=packer("zstd", "--long=30")(PCAP))
    assert_refused(result, REFUSED, "too much memory", "zstd -dc")
