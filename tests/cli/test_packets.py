# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The packets around findings: `read --write`, a plot's marks, and the agent on a pipe."""

import os
import re
import struct
import subprocess
from collections import Counter
from pathlib import Path

import pytest

import frames
import pcaps
import saved_packets
from product import (CAPTURES, LOSSY, REFUSED, TOOLS, USAGE, assert_refused, finding_ids, output,
                     read, run, wait_until)
from recorder import PipeRecorder
from saved_packets import refused_write
from traffic import SCENES

REQUEST, RESEND, RESPONSE, ACK, SEQUENCE_NAK, RNR_NAK, FATAL_NAK = range(7)


def capture_of(folder: Path, traffic: list[bytes]) -> Path:
    (folder / "in.pcap").write_bytes(pcaps.pcap(pcaps.timed(traffic, 100_001)))
    return folder / "in.pcap"


def marks(capture: Path) -> list[tuple[int, ...]]:
    """Those of the first flow of the first finding."""
    lines = output(capture, program=TOOLS / "marks").splitlines()
    return [tuple(map(int, line.split()[1:])) for line in lines if line.startswith("0 ")]


@pytest.mark.parametrize("folder", ["faults", "situations"])
def test_the_saved_packets_give_the_same_findings(tmp_path: Path, folder: str) -> None:
    found = set()
    for capture in sorted((CAPTURES / folder).glob("*.pcap.gz")):
        saved = tmp_path / capture.name
        findings = finding_ids(read(capture, "--write", saved))
        if findings and capture.name != "mra-expired.pcap.gz":
            assert finding_ids(read(saved)) == findings, capture
        found |= findings
    assert len(found) > 5


@pytest.mark.parametrize("scene", ["pfc", "cm-reject", "cnp", "terminate", "datagram-loss",
                                   "reliable-loss", "reliable-silence"])
def test_so_do_those_of_other_protocols(tmp_path: Path, scene: str) -> None:
    read(capture_of(tmp_path, SCENES[scene].frames), "-w", tmp_path / "out")
    assert finding_ids(read(tmp_path / "out")) == SCENES[scene].findings


def test_a_finding_that_rests_on_more_is_named(tmp_path: Path) -> None:
    result = run("read", CAPTURES / "situations/mra-expired.pcap.gz", "-w", tmp_path / "out")
    assert "connection-failed rests on more than these packets" in result.stderr


def test_wireshark_shows_the_finding_on_its_first_sign(tmp_path: Path) -> None:
    (finding,) = read(LOSSY, "--write", tmp_path / "out")["findings"]
    (line,) = subprocess.check_output(
        ["tshark", "-n", "-r", tmp_path / "out", "-Y", "frame.comment", "-T", "fields",
         "-e", "_ws.col.Info", "-e", "frame.comment"], text=True).splitlines()
    for words in ("PSN Sequence Error", "packet-loss", finding["evidence"], "Next step: Look for"):
        assert words in line
    summary = subprocess.check_output(["capinfos", tmp_path / "out"], text=True)
    assert "nanoseconds" in summary and finding["evidence"] in summary
    assert (tmp_path / "out").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("piped", [False, True])
def test_only_a_window_of_the_findings_flow_is_saved_with_its_handshake(
        tmp_path: Path, piped: bool) -> None:
    def handshake(qpn: int) -> list[bytes]:
        there, back = (frames.CLIENT, frames.SERVER), (frames.SERVER, frames.CLIENT)
        return [
            frames.cm(*there, frames.CM_REQ, qpn, 0, struct.pack("!6xH16xI14xB", 1, qpn << 8, 48)),
            frames.cm(*back, 0x13, 900 + qpn, qpn, struct.pack("!4xI", qpn + 0x1000 << 8)),
            frames.cm(*there, 0x14, qpn, 900 + qpn, b"")]

    troubled, healthy = frames.Connection(17), frames.Connection(18)
    before, nak = [*troubled.exchanges(700), troubled.write()], troubled.ack(0x62)
    after = troubled.exchanges(1600)
    capture = capture_of(tmp_path, [*handshake(17), *handshake(18), *before,
                                    *healthy.exchanges(9), nak, *after])
    read(*["-"] if piped else [capture], "-w", tmp_path / "out", input=capture.read_bytes() * piped)
    saved = saved_packets.load(tmp_path / "out")
    assert [each.data for each in saved] == [*handshake(17), *before[-1000:], nak, *after[:2999]]
    assert [each.data for each in saved if each.comments] == [nak]
    assert {each[:3] for each in saved} <= set(pcaps.load(capture))


def test_link_types_interfaces_and_directions_are_kept(tmp_path: Path) -> None:
    traffic = refused_write()
    cooked = struct.pack("!HHH8sH", 4, 1, 6, frames.SENDER_MAC, frames.IPV4)
    sent = pcaps.timed([frame[14:] if i % 2 else cooked + frame[14:]
                        for i, frame in enumerate(traffic)])
    section = pcaps.Section()
    section.interface(pcaps.LINUX_SLL, b"any")
    section.interface(pcaps.RAW_IP, b"tun0")
    for i, packet in enumerate(sent):
        section.packet(i % 2, packet, pcaps.INBOUND if i % 2 else pcaps.OUTBOUND)
    (tmp_path / "in").write_bytes(bytes(section))
    original = read(tmp_path / "in", "-w", tmp_path / "out")
    assert [each[:3] for each in saved_packets.load(tmp_path / "out")] == sent
    again = read(tmp_path / "out")
    assert again["flows"] == original["flows"]
    assert again["source"]["interfaces"] == original["source"]["interfaces"] != []


def test_no_findings_write_no_file(tmp_path: Path) -> None:
    result = run("read", capture_of(tmp_path, frames.Connection().exchanges(3)), "-w",
                 tmp_path / "out")
    assert result.returncode == 0 and "there are no findings" in result.stderr
    assert not (tmp_path / "out").exists()


def test_what_cannot_be_written_is_refused(tmp_path: Path) -> None:
    capture = capture_of(tmp_path, refused_write())
    before = capture.read_bytes()
    (tmp_path / "link").symlink_to(capture)
    os.link(capture, tmp_path / "out.new")
    for name in ("in.pcap", "link", "out"):
        assert_refused(run("read", capture, "-w", tmp_path / name), USAGE, "being read")
    with capture.open() as stdin:
        assert_refused(run("read", "-", "-w", capture, stdin=stdin), USAGE, "being read")
    assert_refused(run("read", capture, "-w", tmp_path / "no/out"), USAGE, "cannot write")
    assert_refused(run("read", CAPTURES.parent / "stored/recording-1.jsonl.gz", "-w",
                       tmp_path / "other"), USAGE, "is a recording")
    assert_refused(run("agent", "-r", capture, "--packets", capture), REFUSED, "a folder")
    assert capture.read_bytes() == before


@pytest.mark.parametrize("name", ["loss-write.requester", "loss-write.responder",
                                  "loss-psn-wrap.requester"])
def test_marks_agree_with_the_engines_counts(name: str) -> None:
    capture = CAPTURES / "faults" / f"{name}.pcap.gz"
    totals, made = read(capture)["totals"], marks(capture)
    kinds, sequence = Counter(kind for kind, _ in made), [number for _, number in made]
    assert kinds[REQUEST] + kinds[RESEND] == totals["request_packets"]
    assert kinds[RESEND] == totals["retransmitted"] > 0
    assert kinds[SEQUENCE_NAK] == totals["naks_sequence"] > 0
    assert max(sequence) - min(sequence) < 1000 and min(sequence) < 1 << 24
    assert (max(sequence) >= 1 << 24) == ("wrap" in name)


def test_marks_of_iwarp_count_bytes(tmp_path: Path) -> None:
    stream = frames.Stream()
    opening, data = stream.handshake(), stream.sends(1, 76)
    ending = stream.carry(stream.fpdu(frames.RDMAP_TERMINATE, bytes(4)))
    made = marks(capture_of(tmp_path, [*opening, data[0], *data, *ending]))
    assert made[:5] == [(REQUEST, 1020), (RESEND, 1020), (ACK, 1120), (REQUEST, 1120), (ACK, 1148)]


@pytest.mark.parametrize("piped", [False, True])
def test_a_page_plots_the_marks(tmp_path: Path, piped: bool) -> None:
    read("-" if piped else LOSSY, "--html", tmp_path / "page.html",
         input=LOSSY.read_bytes() * piped)
    whole, *_ = re.findall("<figure class=sequence>.*?</figcaption>",
                           (tmp_path / "page.html").read_text(), re.S)
    assert ": 124<" in whole and ": 8<" in whole


def test_the_agent_saves_no_payload_from_a_pipe(tmp_path: Path) -> None:
    traffic = [frame for _, sent in saved_packets.secretive_scenes() for frame in sent]
    result = run("agent", "-r", capture_of(tmp_path, traffic), "--packets", tmp_path / "saved")
    assert result.returncode == 0
    saved_packets.assert_only_headers(tmp_path / "saved")
    for path in (tmp_path / "saved", *saved_packets.files(tmp_path / "saved")):
        assert path.stat().st_mode & 0o077 == 0 and str(path) in result.stderr


def test_the_agent_keeps_its_newest_files_and_touches_no_others(tmp_path: Path) -> None:
    (tmp_path / "rdmascope-mine.pcapng").touch()
    with PipeRecorder(tmp_path / "jsonl", "--packets", tmp_path, "--keep-packets", 2) as agent:
        for host in range(3):
            agent.play(refused_write(20 + host, f"192.0.2.{10 + host}", f"192.0.2.{20 + host}"),
                       host)
            wait_until(lambda: agent.log().count("saved 8 headers") > host, "a file")
    assert [read(path)["findings"][0]["src"] for path in saved_packets.files(tmp_path)] == [
        "192.0.2.11", "192.0.2.12"]
    assert (tmp_path / "rdmascope-mine.pcapng").exists()
