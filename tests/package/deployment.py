# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What the tests of the package, the service and the dashboards share."""

import contextlib
import gzip
import os
import re
import struct
import subprocess
import sys
import time
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
RDMASCOPE = CHECKOUT / os.environ.get("RDMASCOPE", "build/rdmascope")
FAULTS = CHECKOUT / "tests/captures/faults"
UNIT = CHECKOUT / "packaging/rdmascope.service"
SAMPLE_PACKETS, SAMPLE_RESENT = 942, 124
PATIENCE_SECONDS = 60

# Without the variables that 'make test' hands down to the makes under it.
MAKE = ["env", "-u", "MAKEFLAGS", "-u", "MAKELEVEL", "-u", "BUILD", "make"]


def need(condition, reason):
    """Skips, except in CI, where a skip would hide that nothing was tested."""
    if not condition:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def run(*argv, timeout=PATIENCE_SECONDS, **options):
    """Returns the output of a command, which must succeed."""
    if "input" not in options:
        options["stdin"] = subprocess.DEVNULL
    result = subprocess.run(
        list(map(str, argv)), capture_output=True, text=True, timeout=timeout, **options
    )
    assert result.returncode == 0, f"{argv}\n{result.stdout[-4000:]}\n{result.stderr[-4000:]}"
    return result.stdout


@contextlib.contextmanager
def background(*argv, **options):
    with subprocess.Popen(list(map(str, argv)), **options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition, what, seconds=PATIENCE_SECONDS, poll_seconds=0.05):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(poll_seconds)
    return result


def unit_setting(name):
    return re.search(rf"^{name}=(.*)$", UNIT.read_text(), re.M)[1]


def capture(name):
    """The file header of a capture, and its records, each with its own header."""
    data = gzip.decompress((FAULTS / f"{name}.pcap.gz").read_bytes())
    records, at = [], 24
    while at < len(data):
        end = at + 16 + struct.unpack_from("<I", data, at + 8)[0]
        records.append(data[at:end])
        at = end
    return data[:24], records


def sample_frames():
    """The frames of the sample capture, padded to their lengths on the wire."""
    return [
        record[16:].ljust(struct.unpack_from("<I", record, 12)[0], b"\0")
        for record in capture("loss-write.requester")[1]
    ]


SEND = """
import socket, sys
with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as out:
    out.bind(("far", 0))
    for line in sys.stdin:
        out.send(bytes.fromhex(line))
"""

# As text, since a sandbox may hide the checkout.
TCX = (CHECKOUT / "tests/tcx.py").read_text()


class Sandbox:
    """Network and mount namespaces, with an empty /run and a veth pair from 'far' to 'near'."""

    PREPARE = """
        mount -t tmpfs -o mode=755 run /run
        mount -t sysfs sysfs /sys
        ip link add near type veth peer name far
        ip link set near up
        ip link set far up
    """

    def __init__(self, pid):
        self.enter = ["nsenter", f"--target={pid}", "--mount", "--net", "--root", "--wd"]
        self._root = Path(f"/proc/{pid}/root")

    @classmethod
    @contextlib.contextmanager
    def open(cls, prepare="", then="cat"):
        """The namespaces last as long as `then`, which must copy its input to its output."""
        need(os.geteuid() == 0, "namespaces and BPF need root")
        with background(
            "unshare", "--mount", "--net", "--propagation=private",
            "sh", "-ec", f"cd /\n{cls.PREPARE}\n{prepare}\nexec {then}",
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0,
        ) as holder:
            holder.stdin.write(b"ready\n")
            assert holder.stdout.readline() == b"ready\n", "could not make the namespaces"
            yield cls(holder.pid)

    def path(self, inside):
        return self._root / str(inside).lstrip("/")

    def run(self, *argv, **options):
        return run(*self.enter, *argv, **options)

    def start(self, *argv, **options):
        return background(*self.enter, *argv, **options)

    def hooks(self):
        """Where rdmascope has programs on 'near'."""
        found = {
            side for side in ("ingress", "egress")
            if "rdmascope" in self.run("tc", "filter", "show", "dev", "near", side)
            + self.run(sys.executable, "-", "list", "near", side, input=TCX)
        }
        return found | ({"xdp"} if "xdp" in self.run("ip", "link", "show", "near") else set())

    def send_sample(self):
        self.run(sys.executable, "-c", SEND, input="\n".join(map(bytes.hex, sample_frames())))

    def wait_for_metrics(self, agent, file, text):
        def written():
            assert agent.poll() is None, "the agent has exited"
            return self.path(file).exists() and text in self.path(file).read_text()

        wait_until(written, f"{text!r} in {file}")
