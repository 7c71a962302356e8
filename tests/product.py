# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Where the programs under test and the captures are, and how to run the one on the other."""

import contextlib
import fcntl
import json
import os
import struct
import subprocess
import tempfile
import termios
import time
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[1]
RDMASCOPE = CHECKOUT / os.environ.get("RDMASCOPE", "build/rdmascope")
TOOLS = CHECKOUT / os.environ.get("RDMASCOPE_BUILD", "build") / "tests"
CAPTURES = CHECKOUT / "tests" / "captures"
PUBLIC_CAPTURES = CHECKOUT / os.environ.get(
    "RDMASCOPE_PUBLIC_CAPTURES", "../shared/captures/public"
)
LOSSY = CAPTURES / "faults" / "loss-write.requester.pcap.gz"

REFUSED, USAGE, FINDINGS = 1, 2, 3
PATIENCE_SECONDS = 30
POLL_SECONDS = 0.01

# A sanitizer's own status is 1, which would pass for a refusal.
for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS"):
    os.environ[name] = os.environ.get(name, "") + ":exitcode=99"

# Root, but with none of what makes it so. Another user might not reach the checkout.
UNPRIVILEGED = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []


def known_answers(folder):
    """Each capture of a folder, with what its expected.json says of it."""
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        path = folder / name
        yield path if path.exists() else folder / f"{name}.gz", expected


def known_answer_cases(wanted=lambda path, expected: True):
    """The (path, expected) parameters of a test, with a skip for absent public captures."""
    folders = sorted(path.parent for path in CAPTURES.glob("*/expected.json"))
    if PUBLIC_CAPTURES.is_dir():
        folders.append(PUBLIC_CAPTURES)
    else:
        reason = "no third-party captures; name their folder in RDMASCOPE_PUBLIC_CAPTURES"
        yield pytest.param(None, None, id="public", marks=pytest.mark.skip(reason=reason))
    for folder in folders:
        for path, expected in known_answers(folder):
            if wanted(path, expected):
                yield pytest.param(path, expected, id=f"{folder.name}/{path.name}")


def run(*arguments, under=(), program=RDMASCOPE, **options):
    """Runs rdmascope to its end. Whatever it was given, its output must be UTF-8."""
    options.setdefault("stdout", subprocess.PIPE)
    options.setdefault("timeout", PATIENCE_SECONDS)
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    result = subprocess.run(
        [*under, program, *map(str, arguments)],
        stderr=subprocess.PIPE, **options,
    )
    result.stdout, result.stderr = (result.stdout or b"").decode(), result.stderr.decode()
    return result


def output(*arguments, **options):
    result = run(*arguments, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def read(*arguments, **options):
    return json.loads(output("read", "--json", *arguments, **options))


def assert_refused(result, status, *words):
    assert (result.returncode, result.stdout) == (status, ""), result.stderr
    (line,) = result.stderr.splitlines()
    assert line.startswith("rdmascope: ")
    for word in words:
        assert word in line


def measurements(report):
    """What a report says of the traffic, as against where that came from."""
    flows = [{**flow, "id": None, "interface": None} for flow in report["flows"]]
    rest = {key: report[key] for key in ("totals", "groups", "pauses", "findings")}
    return {"flows": flows, **rest}


def finding_ids(report):
    return {finding["id"] for finding in report["findings"] if finding["severity"] != "info"}


def wait_until(condition, what):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(POLL_SECONDS)
    return result


class Running(contextlib.AbstractContextManager):
    """rdmascope in the background, with a pipe for its standard input."""

    def __init__(self, *arguments, under=(), **options):
        self._out, self._log = tempfile.TemporaryFile(), tempfile.TemporaryFile()
        options = {"stdin": subprocess.PIPE, "stdout": self._out, "stderr": self._log, **options}
        self.process = subprocess.Popen(
            [*under, RDMASCOPE, *map(str, arguments)], bufsize=0, **options
        )

    def __exit__(self, *exception):
        with self.process, self._out, self._log:
            self.process.kill()

    @staticmethod
    def _text(file):
        return os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0).decode()

    def log(self):
        return self._text(self._log)

    def wait_for_log(self, text):
        wait_until(lambda: self.process.poll() is not None or text in self.log(), repr(text))
        assert text in self.log()

    def descriptors(self):
        """How many it has open between two updates."""
        folder = f"/proc/{self.process.pid}/fd"
        return min(len(os.listdir(folder)) for _ in range(20) if not time.sleep(0.005))

    def feed(self, data):
        """Returns once the program has taken all the bytes from the pipe."""
        pipe = self.process.stdin
        assert pipe.write(data) == len(data)
        empty = struct.pack("i", 0)
        wait_until(lambda: fcntl.ioctl(pipe, termios.FIONREAD, empty) == empty, "an empty pipe")

    def finish(self, signal=None, status=0):
        """Ends it with a signal, or else by ending its input, and returns its output."""
        if signal:
            self.process.send_signal(signal)
        elif self.process.stdin:
            self.process.stdin.close()
        assert self.process.wait(PATIENCE_SECONDS) == status, self.log()
        return self._text(self._out)
