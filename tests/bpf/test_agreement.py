# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The BPF build of the engine and the native build give the same report."""

import json
import subprocess

import pytest

import frames
import pcaps
from product import PATIENCE_SECONDS, TOOLS, finding_ids, known_answer_cases, measurements, read
from traffic import SCENES

REPLAY_FLOWS = 4096  # the size of replay's table


def agreed_report(path, iwarp_port=None):
    port = [str(iwarp_port)] if iwarp_port else []
    native = read(path, "--max-flows", REPLAY_FLOWS, *(["--iwarp-port", *port] if port else []))
    for hook in ("tc", "xdp"):
        replayed = subprocess.check_output(
            [TOOLS / "replay", hook, path, *port], timeout=PATIENCE_SECONDS
        )
        assert measurements(json.loads(replayed)) == measurements(native), hook
    return native


@pytest.fixture
def capture_of(tmp_path):
    def save(traffic):
        path = tmp_path / "generated.pcap"
        path.write_bytes(pcaps.pcap(pcaps.timed(traffic)))
        return path

    return save


def is_ethernet(path, expected):
    """Less those that only repeat another's frames, in another compression."""
    return ("refused" not in expected and path.suffix not in pcaps.DECOMPRESSORS
            and pcaps.link_type(path) == pcaps.ETHERNET)


@pytest.mark.parametrize("path, expected", list(known_answer_cases(is_ethernet)))
def test_recorded(path, expected):
    totals = agreed_report(path)["totals"]
    assert bool(totals["rdma_packets"]) == (expected.get("totals", {}).get("rdma_packets") != 0)


@pytest.mark.parametrize("name", SCENES)
def test_generated(name, capture_of):
    scene = SCENES[name]
    report = agreed_report(capture_of(scene.frames))
    assert {key: report["totals"][key] for key in scene.totals} == scene.totals
    assert finding_ids(report) == scene.findings


def test_stream_joined_inside_an_fpdu(capture_of):
    report = agreed_report(capture_of(frames.Stream().sends(40)[2:]), frames.IWARP_PORT)
    assert 0 < report["totals"]["iwarp_fpdus"] < 40


def test_full_table(capture_of):
    report = agreed_report(
        capture_of(frames.Connection(qpn).write() for qpn in range(10, 10 + REPLAY_FLOWS + 50))
    )
    assert (len(report["flows"]), report["totals"]["untracked_packets"]) == (REPLAY_FLOWS, 50)
    assert finding_ids(report) == {"table-full"}
