# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The BPF build of the engine and the native build give the same report."""

import contextlib
import json
import select
import subprocess

import pytest

import frames
import pcaps
from product import PATIENCE_SECONDS, TOOLS, finding_ids, known_answer_cases, measurements, read
from traffic import SCENES

REPLAY_FLOWS = 4096  # the size of replay's table


class Engines(contextlib.AbstractContextManager):
    """Both builds. The BPF one is loaded on first use, and again only if a capture has ended it."""

    def __init__(self, iwarp_port=None):
        self._port = [str(iwarp_port)] if iwarp_port else []
        self._replay = None

    def __exit__(self, *exception):
        if self._replay:
            with self._replay:
                self._replay.kill()
        self._replay = None

    def _replayed(self, hook, path):
        self._replay = self._replay or subprocess.Popen(
            [TOOLS / "replay", *self._port], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            text=True)
        with contextlib.ExitStack() as on_failure:
            on_failure.push(self)
            print(hook, path, file=self._replay.stdin, flush=True)
            assert select.select([self._replay.stdout], [], [], PATIENCE_SECONDS)[0], "no report"
            report = json.loads(self._replay.stdout.readline())
            on_failure.pop_all()
        return report

    def agreed_report(self, path):
        native = read(path, "--max-flows", REPLAY_FLOWS,
                      *(["--iwarp-port", *self._port] if self._port else []))
        for hook in ("tc", "xdp"):
            assert measurements(self._replayed(hook, path)) == measurements(native), hook
        return native


@pytest.fixture(scope="module")
def agreed_report():
    with Engines() as engines:
        yield engines.agreed_report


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
def test_recorded(agreed_report, path, expected):
    totals = agreed_report(path)["totals"]
    assert bool(totals["rdma_packets"]) == (expected.get("totals", {}).get("rdma_packets") != 0)


@pytest.mark.parametrize("name", SCENES)
def test_generated(agreed_report, name, capture_of):
    scene = SCENES[name]
    report = agreed_report(capture_of(scene.frames))
    assert {key: report["totals"][key] for key in scene.totals} == scene.totals
    assert finding_ids(report) == scene.findings


def test_stream_joined_inside_an_fpdu(capture_of):
    with Engines(frames.IWARP_PORT) as engines:
        report = engines.agreed_report(capture_of(frames.Stream().sends(40)[2:]))
    assert 0 < report["totals"]["iwarp_fpdus"] < 40


def test_full_table(agreed_report, capture_of):
    report = agreed_report(
        capture_of(frames.Connection(qpn).write() for qpn in range(10, 10 + REPLAY_FLOWS + 50))
    )
    assert (len(report["flows"]), report["totals"]["untracked_packets"]) == (REPLAY_FLOWS, 50)
    assert finding_ids(report) == {"table-full"}
