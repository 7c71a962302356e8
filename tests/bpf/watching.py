# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""`rdmascope watch` or `agent` in the background, and traffic to show it."""

import json
import signal

import pytest

import frames
from product import Running
from recorder import Recorder

each_hook = pytest.mark.parametrize("hook", ["tc", "xdp"])
each_kind_of_hook = pytest.mark.parametrize("hook", ["tc", "xdp", "clsact"])
AS_FILTERS = ("--hook", "clsact")


class Watch(Running):
    """Its hooks are in place once it has been entered."""

    def __init__(self, *options, **process_options):
        super().__init__("watch", "--json", "--max-flows", 256, *options, **process_options)

    def __enter__(self):
        try:
            self.wait_for_log("watching")
        except BaseException:
            self.__exit__()
            raise
        return self

    def report(self, ending=signal.SIGINT):
        return json.loads(self.finish(ending))


class Agent(Recorder):
    """Its hooks are in place once it has been entered."""

    def __init__(self, folder, *options):
        path = folder / "rdma.jsonl"
        path.unlink(missing_ok=True)
        super().__init__(path, "--jsonl", path, "--socket", folder / "s", "--interval", 0.02,
                         "--max-flows", 256, *options)

    def __enter__(self):
        try:
            self.wait_for(lambda line: True)
        except BaseException:
            self.__exit__()
            raise
        return self

    def wait_for_interfaces(self, *names):
        def watched(line):
            return {interface["name"] for interface in line["source"]["interfaces"]}
        self.wait_for(lambda line: watched(line) == set(names), f"hooks on {names}")


def exchange(cable, count=5, qpn=17):
    """Requests leave the near end, and their ACKs come in."""
    traffic = frames.Connection(qpn).exchanges(count)
    cable.carry(traffic, leaves=lambda frame: frame in traffic[::2])


def requests_and_responses(report):
    return report["totals"]["request_packets"], report["totals"]["response_packets"]
