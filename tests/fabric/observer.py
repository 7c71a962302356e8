# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Runs rdmascope in a guest or on the switch, and reads what it reports."""

import contextlib
import json
import signal
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from fabric import Fabric, Guest, Process, host, wait_until
from fabric.node import Node

HOOKS = ("tc", "xdp")

# The verifier runs on an emulated CPU, which may have a small share of a real one.
START_SECONDS = 240
STOP_SECONDS = 60

Report = dict[str, Any]


class Observer:
    def __init__(self, process: Process, interfaces: Sequence[str], hook: str) -> None:
        self._process = process
        self._hooks = [{"name": name, "hook": hook} for name in interfaces]
        self._allowed: list[str] = []

    def __enter__(self) -> "Observer":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.stop(grace=STOP_SECONDS)

    def wait_until_counting(self) -> None:
        raise NotImplementedError

    def allow_warnings(self, words: str) -> None:
        self._allowed.append(words)

    def _checked(self, text: str) -> Report:
        report: Report = json.loads(text)
        # Where XDP is refused, rdmascope falls back to tc, and an XDP test would prove nothing.
        assert report["source"]["interfaces"] == self._hooks, report["warnings"]
        assert [text for text in report["warnings"]
                if not any(words in text for words in self._allowed)] == []
        for counter in ("malformed", "truncated", "untracked_packets", "capture_missed"):
            assert report["totals"][counter] == 0, counter
        return report


class Watch(Observer):
    """`rdmascope watch` on the switch, at the ports of some guests."""

    def __init__(self, fabric: Fabric, *guests: Guest, hook: str = "tc") -> None:
        ports = [fabric.switch.port(guest) for guest in guests]
        process = fabric.switch.start(
            [host.program("rdmascope"), "watch", "--json", "--hook", hook, "-i", *ports])
        super().__init__(process, ports, hook)

    def wait_until_counting(self) -> None:
        self._process.wait_for_output("rdmascope: watching", START_SECONDS)

    def finish(self) -> Report:
        return self._checked(self._process.stop(signal.SIGINT, STOP_SECONDS).check().stdout)


class AgentOn(Observer):
    """`rdmascope agent` on any node. `under` is a command that runs it."""

    def __init__(self, fabric: Fabric, node: Node, interfaces: Sequence[str], hook: str = "tc",
                 options: Sequence[str | int | Path] = (), under: Sequence[str] = ()) -> None:
        folder = Path(tempfile.mkdtemp(dir=fabric.shared))
        self._jsonl = folder / "reports.jsonl"
        self._prometheus = folder / "metrics.prom"
        process = node.start([
            *under, host.program("rdmascope"), "agent", "-i", *interfaces, "--hook", hook,
            "--interval", 1, "--idle-timeout", 0,
            "--jsonl", self._jsonl, "--prometheus", self._prometheus, *options])
        super().__init__(process, interfaces, hook)

    def wait_until_counting(self) -> None:
        self._wait_for_lines(1, START_SECONDS)

    def report(self) -> Report:
        """A report that covers all that happened before the call."""
        # The next line may come from a snapshot that was taken already.
        self._wait_for_lines(len(self._lines()) + 2, STOP_SECONDS)
        return self.latest()

    def latest(self) -> Report:
        return self._checked(self._lines()[-1])

    def history(self) -> list[Report]:
        return [self._checked(line) for line in self._lines()]

    def finish(self) -> Report:
        self._process.stop(signal.SIGTERM, STOP_SECONDS).check()
        return self.latest()

    def signal(self, number: int) -> None:
        self._process.signal(number)

    def kill(self) -> None:
        self._process.stop(signal.SIGKILL)

    @property
    def log(self) -> str:
        return self._process.stderr

    def metrics(self) -> dict[str, float]:
        """The Prometheus file, by series as they are written: name{labels}."""
        lines = self._prometheus.read_text().splitlines()
        samples = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
        return {series: float(value) for series, value in samples}

    def _lines(self) -> list[str]:
        """Those that are whole."""
        return self._jsonl.read_text().split("\n")[:-1] if self._jsonl.exists() else []

    def _wait_for_lines(self, count: int, timeout: float) -> None:
        wait_until(lambda: len(self._lines()) >= count or not self._process.running,
                   f"a report from {self._process.description}", timeout)
        assert self._process.running, self._process.stderr


class Agent(AgentOn):
    """`rdmascope agent` inside a guest. It traces only if asked to, which slows its start."""

    def __init__(self, fabric: Fabric, guest: Guest, hook: str = "tc",
                 options: Sequence[str | int | Path] = (), tracing: bool = False) -> None:
        self.guest = guest
        super().__init__(fabric, guest, [guest.interface], hook,
                         options if tracing else [*options, "--no-tracing"])


@contextlib.contextmanager
def counting(*observers: Observer) -> Iterator[Any]:
    """Waits until all the observers count, and gives them back. They load side by side."""
    with contextlib.ExitStack() as running:
        for observer in observers:
            running.enter_context(observer)
        for observer in observers:
            observer.wait_until_counting()
        yield observers


def flow(report: Report, **wanted: object) -> Report:
    """The one flow that has those values."""
    found: list[Report] = [each for each in report["flows"] if wanted.items() <= each.items()]
    names = [(each["src"], each["src_qpn"], each["dst"], each["dst_qpn"])
             for each in report["flows"]]
    assert len(found) == 1, f"{len(found)} flows have {wanted}, among {names}"
    return found[0]


def findings(report: Report) -> dict[str, Report]:
    """By id. On the fabric, a fault is between two hosts and so makes one finding of a kind."""
    by_id = {finding["id"]: finding for finding in report["findings"]}
    assert len(by_id) == len(report["findings"])
    return by_id


def sides(report: Report) -> dict[str, str | None]:
    """Each finding's id, with the side of the observation point that it blames."""
    return {name: finding["side"] for name, finding in findings(report).items()}
