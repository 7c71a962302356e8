# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""librdmascope-dgram: its own cases, its wire format as the page gives it, and its benchmark."""

import json
import os
import socket
import subprocess

import pytest

import frames
from namespace import command
from product import PATIENCE_SECONDS, RDMASCOPE, UNPRIVILEGED, wait_until

BUILT = RDMASCOPE.parent


def run(*arguments, **options):
    return subprocess.run([*UNPRIVILEGED, *arguments], capture_output=True, text=True,
                          timeout=4 * PATIENCE_SECONDS, **options)


@pytest.mark.parametrize("group", ["receiver", "qp", "reliable", "provider"])
def test_cases(group):
    result = subprocess.run([BUILT / "tests/dgram-cases", group], capture_output=True, text=True,
                            env={**os.environ, "FI_PROVIDER_PATH": str(BUILT)}, timeout=120)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.fixture
def echo_server():
    with subprocess.Popen([*UNPRIVILEGED, BUILT / "examples/dgram", "::1", "7471"]) as server:
        try:
            wait_until(lambda: command("ss -Hlun"), "the server")
            yield
        finally:
            server.kill()


def test_the_example_echoes_without_privilege(echo_server):
    assert run(BUILT / "examples/dgram", "::1", "7471", "hello").stdout == "hello\n"


def test_another_implementation_of_the_format_is_understood_and_answered(echo_server):
    assert frames.crc32c(bytes(32)) == bytes.fromhex("aa36918a")  # RFC 3720, appendix B.4
    message = bytes(range(200)) * 3
    with socket.socket(socket.AF_INET6, socket.SOCK_DGRAM) as client:
        client.settimeout(PATIENCE_SECONDS)
        for segment in reversed(frames.segments(message, msn=9, stride=256)):
            client.sendto(segment, ("::1", 7471))
        answer = client.recv(2000)
    stream = int.from_bytes(answer[4:8])
    assert [answer] == frames.segments(message, msn=1, stride=600, stream=stream)


def test_the_benchmark_runs_each_transport_for_each_number_of_peers():
    result = run(BUILT / "rdmascope-perf", "dgram", "--peers", "12", "--count", "1", "--json")
    assert result.returncode == 0, result.stderr
    runs = json.loads(result.stdout)["runs"]
    assert [(run["peers"], run["tcp"]["sockets"], run["dgram"]["sockets"]) for run in runs] == [
        (1, 2, 1), (10, 11, 1), (12, 13, 1)]
    assert all(run[name]["p50_ns"] > 0 for run in runs for name in ("tcp", "udp", "dgram"))


@pytest.mark.parametrize("arguments, words", [
    (["--peers", "0"], "from 1 to 10000"), (["--size", "1M"], "16K"), (["a-host"], "alone")])
def test_the_benchmark_refuses(arguments, words):
    result = run(BUILT / "rdmascope-perf", "dgram", *arguments)
    assert result.returncode == 2 and words in result.stderr
