# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""An agent in the background, and the JSON Lines that it writes."""

import json

import pcaps
from product import Running, wait_until


def whole_lines(path, newest=0):
    """There is no file before the first update, nor for an instant of each rotation."""
    try:
        return [json.loads(line) for line in path.read_text().split("\n")[:-1][-newest:]]
    except FileNotFoundError:
        return []


class Recorder(Running):
    def __init__(self, path, *options, **process_options):
        self.path = path
        super().__init__("agent", *options, **process_options)

    def wait_for(self, wanted, what="a line"):
        """Returns the newest line, once it is as wanted."""
        def newest():
            assert self.process.poll() is None, self.log()
            return [line for line in whole_lines(self.path, newest=1) if wanted(line)]
        return wait_until(newest, what)[0]

    def wait_for_packets(self, count):
        return self.wait_for(lambda line: line["totals"]["rdma_packets"] == count, "the packets")


class PipeRecorder(Recorder):
    """It reads a pipe, on which each batch of frames has a time of the test's choosing."""

    def __init__(self, path, *options):
        super().__init__(path, "-r", "-", "--jsonl", path, "--interval", 0.02, *options)
        self._sent = 0
        self.feed(pcaps.pcap([]))

    def play(self, frames, second):
        start_ns = pcaps.START_NS + second * pcaps.SECOND
        self.feed(pcaps.records(pcaps.timed(frames, 10_000, start_ns)))
        self._sent += len(frames)
        return self.wait_for_packets(self._sent)
