# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The ways that a capture arrives: pipes, gzip, several files, and files that are not whole."""

import gzip
import json
import os
import random
import signal
import zlib

import pytest

import frames
import pcaps
from product import (
    LOSSY, REFUSED, UNPRIVILEGED, Running, assert_refused, finding_ids, measurements, output, read,
    run,
)

PACKETS = pcaps.load(LOSSY)
PCAP = pcaps.pcap(PACKETS)
FORMATS = {"pcap": pcaps.pcap, "pcapng": lambda packets: bytes(pcaps.section(packets))}
each_format = pytest.mark.parametrize("encode", FORMATS.values(), ids=FORMATS)


@pytest.fixture(scope="module")
def whole():
    return measurements(read(LOSSY))


def save(folder, files):
    for name, data in files.items():
        (folder / name).write_bytes(data)
    return [folder / name for name in files]


def read_with_warning(data, words):
    result = run("read", "--json", "-", input=data)
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    (warning,) = report["warnings"]
    assert words in warning
    assert result.stderr == f"rdmascope: warning: {warning}\n"
    return report


@each_format
@pytest.mark.parametrize("wrap", [bytes, gzip.compress], ids=["plain", "gzip"])
def test_standard_input(encode, wrap, whole):
    report = read("-", input=wrap(encode(PACKETS)))
    assert measurements(report) == whole
    assert (report["source"]["name"], report["warnings"]) == ("standard input", [])


@pytest.mark.parametrize("wrap", [bytes, gzip.compress], ids=["plain", "gzip"])
def test_pipe_that_starts_a_byte_at_a_time(wrap, whole):
    data = wrap(PCAP)
    with Running("read", "--json", "-") as reader:
        for at in range(12):
            reader.feed(data[at:at + 1])
        reader.feed(data[12:])
        assert measurements(json.loads(reader.finish())) == whole


def test_fifo(tmp_path, whole):
    os.mkfifo(tmp_path / "fifo")
    with Running("read", "--json", tmp_path / "fifo") as reader:
        (tmp_path / "fifo").write_bytes(PCAP)
        assert measurements(json.loads(reader.finish())) == whole


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_signal_on_a_pipe_gives_the_report(ending, whole):
    with Running("read", "--json", "-") as reader:
        reader.feed(PCAP + pcaps.records(PACKETS[:1])[:30])
        assert measurements(json.loads(reader.finish(ending))) == whole
        assert reader.log() == ""


def test_gzip_members_joined_with_cat(whole):
    parts = [PCAP[:7], b"", PCAP[7:50_001], PCAP[50_001:]]
    report = read("-", input=b"".join(map(gzip.compress, parts)))
    assert (measurements(report), report["warnings"]) == (whole, [])


@each_format
def test_gzip_with_a_wrong_checksum(encode):
    data = bytearray(gzip.compress(encode(PACKETS)))
    data[-6] ^= 1
    report = read_with_warning(bytes(data), "damaged")
    assert report["totals"]["rdma_packets"] == len(PACKETS)


@each_format
def test_gzip_cut_between_packets(encode):
    packer = zlib.compressobj(wbits=31)
    data = packer.compress(encode(PACKETS[:100])) + packer.flush(zlib.Z_SYNC_FLUSH)
    assert read_with_warning(data, "ends in the middle")["totals"]["rdma_packets"] == 100


@each_format
@pytest.mark.parametrize("extra", [1, 11, 40])
def test_cut_in_a_packet(encode, extra):
    before = encode(PACKETS[:100])
    report = read_with_warning(encode(PACKETS)[:len(before) + extra], "the 100 whole ones")
    assert measurements(report) == measurements(read("-", input=before))


@each_format
def test_damage_after_some_packets(encode):
    report = read_with_warning(encode(PACKETS[:100]) + b"\xff" * 200, "past packet 100")
    assert report["totals"]["rdma_packets"] == 100


@each_format
def test_capture_with_no_packets(encode):
    report = read("-", input=encode([]))
    assert (report["totals"]["rdma_packets"], report["flows"], report["start"]) == (0, [], None)


@each_format
@pytest.mark.parametrize("size", [400, 9], ids=["3 files", "105 files"])
def test_rotated_files_in_any_order(encode, size, tmp_path, whole):
    starts = range(0, len(PACKETS), size)
    paths = save(tmp_path, {f"ring{at}": encode(PACKETS[at:at + size]) for at in starts})
    assert measurements(read(*reversed(paths))) == whole
    random.Random(1).shuffle(paths)
    assert measurements(read(*paths)) == whole


def test_file_just_rotated_to(tmp_path, whole):
    report = read(*save(tmp_path, {"empty": b"", "header": pcaps.pcap([]), "full": PCAP}))
    assert measurements(report) == whole
    assert report["warnings"] == [f"{tmp_path}/empty is empty"]


def test_a_tap_for_each_direction(tmp_path, whole):
    sender = PACKETS[0].data[6:12]
    taps = {
        "there": pcaps.pcap(each for each in PACKETS if each.data[6:12] == sender),
        "back": pcaps.pcap(each for each in PACKETS if each.data[6:12] != sender),
    }
    assert measurements(read(*save(tmp_path, taps))) == whole


def test_two_taps_on_one_path_count_each_packet_once(tmp_path):
    traffic = frames.Connection().exchanges(50)
    near, far = pcaps.timed(traffic), pcaps.timed(traffic, start_ns=pcaps.START_NS + 2000)
    report = read(*save(tmp_path, {"far": pcaps.pcap(far), "near": pcaps.pcap(near)}))
    counts = ("rdma_packets", "capture_copies", "request_packets", "retransmitted")
    assert [report["totals"][key] for key in counts] == [100, 0, 50, 0]
    assert finding_ids(report) == set()


def test_too_many_overlapping_files(tmp_path):
    paths = save(tmp_path, {f"tap{i}": pcaps.pcap(PACKETS[i::70]) for i in range(70)})
    assert_refused(run("read", *paths), REFUSED, "overlap", "mergecap")


@pytest.mark.parametrize(
    "data, words",
    [
        pytest.param(b"", ["is empty", "check that"], id="empty"),
        pytest.param(b"hello, world\n" * 9, ["not a pcap", "tcpdump -w"], id="text"),
        pytest.param(b"\nhello, world" * 9, ["not a pcap"], id="starts like pcapng"),
        pytest.param(b"\x1fhello, world" * 9, ["not a pcap"], id="starts like gzip"),
        pytest.param(gzip.compress(b"hello" * 9), ["not a pcap"], id="gzipped text"),
        pytest.param(gzip.compress(PCAP)[:12], ["not a pcap"], id="cut gzip header"),
        pytest.param(PCAP[:10], ["not a pcap"], id="cut pcap header"),
        pytest.param(pcaps.pcap(PACKETS, pcaps.WIFI), ["802.11", "capture on"], id="wifi"),
        pytest.param(bytes(pcaps.section(PACKETS, link=pcaps.WIFI)), ["802.11"], id="wifi pcapng"),
    ],
)
def test_not_a_capture(data, words, tmp_path):
    (path,) = save(tmp_path, {"input": data})
    assert_refused(run("read", path), REFUSED, str(path), *words)
    assert_refused(run("read", "-", input=data), REFUSED, "standard input", *words)


def test_missing_file_among_others(tmp_path):
    result = run("read", LOSSY, tmp_path / "nowhere")
    assert_refused(result, REFUSED, "nowhere", "No such file", "check the path")


def test_directory(tmp_path):
    assert_refused(run("read", tmp_path), REFUSED, "Is a directory", "name a capture file")


def test_needs_no_privilege_but_permission(tmp_path, whole):
    (path,) = save(tmp_path, {"secret": PCAP})
    assert measurements(read(path, under=UNPRIVILEGED)) == whole
    path.chmod(0)
    assert_refused(run("read", path, under=UNPRIVILEGED), REFUSED, "Permission denied")


def test_refusal_of_a_long_path_keeps_its_cause(tmp_path):
    result = run("read", tmp_path.joinpath(*["long" * 50] * 10))
    assert_refused(result, REFUSED, "No such file", "check the path")


@pytest.mark.parametrize(
    "name, shown",
    [
        (b"a\x1b[2J\x07\r\nb", "a?[2J???b"),
        (b"a\xff\xc3(\xc2\x9bb", "a??(??b"),
        (b"a\xed\xa0\x80\xf4\x90\x80\x80b", "a???????b"),
        ('é"\\%s%n日'.encode(), 'é"\\%s%n日'),
    ],
    ids=["controls", "invalid", "beyond Unicode", "printable"],
)
def test_odd_names_stay_text(name, shown, tmp_path):
    path = tmp_path / os.fsdecode(name)
    assert_refused(run("read", path), REFUSED, shown)
    section = pcaps.Section()
    interface = section.interface(name=name)
    traffic = [frames.membership(frames.SERVER, "239.1.1.1")]
    traffic += [frames.datagram(frames.CLIENT, "239.1.1.1", psn) for psn in range(3)]
    directions = [pcaps.INBOUND] + 3 * [pcaps.OUTBOUND]
    for packet, direction in zip(pcaps.timed(traffic), directions):
        section.packet(interface, packet, direction)
    path.write_bytes(bytes(section) + b"cut")
    report = read(path)
    assert report["source"]["name"] == f"{tmp_path}/{shown}"
    assert report["source"]["interfaces"][0]["name"] == shown
    assert shown in report["warnings"][0]
    text = output("read", path)
    assert text.startswith(f"{tmp_path}/{shown}: ") and f" on {shown} got 3" in text


def test_names_cut_inside_a_character_stay_text(tmp_path):
    for prefix in ("", "a", "aa"):
        name = prefix + "日" * 80
        data = bytes(pcaps.section(PACKETS[:5], name=name.encode()))
        report = read(*save(tmp_path, {f"{name}{i}": data for i in range(4)}))
        assert report["source"]["interfaces"][0]["name"].startswith(prefix + "日")
