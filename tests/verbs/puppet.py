# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Drives puppet.c: `puppet.send(0, SEND, 100)` gives it that command, and returns its answer."""

import os
import re
import select
import subprocess

RC, UC = 2, 3
RESET, ERROR = 0, 6
WRITE, WRITE_WITH_IMM, SEND, READ = 0, 1, 2, 4
FOR_RECEIVING, FOR_WRITES, FOR_SENDING = 1, 2, 4
NOWAIT = 1
PATIENCE_SECONDS = 60


class Puppet:
    def __init__(self, command, socket_path, **variables):
        self.process = subprocess.Popen(
            list(map(str, command)), text=True, bufsize=1,
            env={**os.environ, "RDMASCOPE_CONTROL_SOCKET": socket_path, **variables},
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
        )
        self.complaint = self.closing_line = ""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self.process:
            self.process.kill()

    def __getattr__(self, command):
        def obey(*numbers):
            self.process.stdin.write(" ".join([command, *map(str, numbers)]) + "\n")
            assert select.select([self.process.stdout], [], [], PATIENCE_SECONDS)[0], command
            line = self.process.stdout.readline()
            assert line, self.process.stderr.read()
            answer, self.complaint = line.rstrip("\n").split(" ", 1)
            return int(answer)

        return obey

    def pair(self, first, second):
        """Two new RC QPs that are connected to each other. Returns their numbers."""
        numbers = self.create(first, RC), self.create(second, RC)
        assert (self.connect(first, second), self.connect(second, first)) == (0, 0)
        return numbers

    def finish(self, status=0):
        """It must end well. Returns its standard error, less the closing line of 'run'."""
        log = self.process.communicate(timeout=PATIENCE_SECONDS)[1]
        assert self.process.returncode == status, log
        closing = re.search(r"^rdmascope: ((no QP was|\d+ QPs?) enrolled.*)\n\Z", log, re.M)
        self.closing_line = closing[1] if closing else ""
        return log[:closing.start()] if closing else log
