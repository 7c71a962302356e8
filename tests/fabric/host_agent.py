# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""An agent that looks at a guest's own devices. Without privilege it has no hooks."""

import json
import os
import time
import uuid
from pathlib import Path

from fabric import wait_until

RDMASCOPE = str(Path(os.environ.get("RDMASCOPE_BUILD", "build"), "rdmascope"))
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
# The verifier is slow on an emulated CPU, so hooks go on before there is traffic to compete with.
START_SECONDS = 300


class Agent:
    """An agent in a guest, and the snapshots that it has written."""

    def __init__(self, guest, *options, prefix=()):
        self.guest = guest
        self.file = f"/tmp/{uuid.uuid4()}.jsonl"
        self.process = guest.start([*prefix, RDMASCOPE, "agent", "--jsonl", self.file,
                                    "--interval", "0.5", *options])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.stop()

    def snapshots(self):
        assert self.process.running, self.process.stderr
        lines = self.guest.run(["cat", self.file], check=False).stdout.split("\n")
        return [json.loads(line) for line in lines[:-1]]

    def wait_until_started(self):
        wait_until(lambda: time.sleep(0.5) or self.snapshots(), "a first snapshot", START_SECONDS)

    def wait_for(self, what, select=lambda snapshot: snapshot):
        """The first thing that `select` finds in a snapshot that is written from now on."""
        skipped = len(self.snapshots())

        def found():
            return next(filter(None, map(select, self.snapshots()[skipped:])), None)

        wait_until(found, what)
        return found()


def pid_of(guest, command):
    def pids():
        return [qp["pid"] for qp in json.loads(guest.run("rdma -j resource show qp").stdout)
                if qp.get("comm") == command and "pid" in qp]

    wait_until(pids, f"{command} to make a QP")
    return pids()[0]


def process(snapshot, pid):
    return next((each for each in snapshot["processes"] if each["owner"]["pid"] == pid), None)
