# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""A sysfs tree from the descriptions in tests/hosts, and an agent that follows its changes."""

import contextlib
import fnmatch
import json

from product import CHECKOUT, Running, wait_until
from recorder import whole_lines

HOSTS = CHECKOUT / "tests" / "hosts"


def defaults(like):
    files = {}
    for name in like.split():
        driver = json.loads((HOSTS / "drivers" / f"{name}.json").read_text())
        for folder, counters in driver.get("zero", {}).items():
            files.update({f"{folder}/{counter}": 0 for counter in counters.split()})
        files.update(driver.get("files", {}))
    return files


class Host:
    """`devices` is as in a case."""

    def __init__(self, folder, devices):
        self.folder, self.sysfs = folder, folder / "sys"
        self._files, self._versions = {}, 0
        (self.sysfs / "class/infiniband").mkdir(parents=True)
        for names, device in devices.items():
            for name in names.split():
                self._files[name] = defaults(device["like"])
                self.change(name, device.get("files", {}))

    def change(self, device, changes):
        files = self._files[device]
        for pattern, value in changes.items():
            matches = [path for path in files if fnmatch.fnmatchcase(f"/{path}", f"*/{pattern}")]
            assert matches or "/" in pattern, f"{device} has no {pattern}"
            for path in matches or [pattern]:
                adds = isinstance(value, str) and value.startswith("+")
                files[path] = files[path] + int(value) if adds else value
        self._publish(device)

    def _publish(self, device):
        """Writes a new copy and then links it in, so that no reading sees half of a change."""
        self._versions += 1
        copy = self.sysfs / "devices" / str(self._versions) / device
        number = list(self._files).index(device) + 1
        for name, value in self._files[device].items():
            if value is None:
                continue
            name, text = name.format(n=number), str(value).format(n=number)
            path = self.sysfs / name[1:] if name[0] == "/" else copy / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if text.startswith("-> "):
                path.symlink_to(self.sysfs / text.removeprefix("-> "))
            else:
                path.write_text(f"{text}\n")
        (self.sysfs / "next").symlink_to(copy)
        (self.sysfs / "next").replace(self.sysfs / "class/infiniband" / device)

    @contextlib.contextmanager
    def watched(self, *options):
        self.recording = self.folder / "rdma.jsonl"
        with Running("agent", "--sysfs", self.sysfs, "--jsonl", self.recording,
                     "--interval", "20ms", *options) as agent:
            self.report()
            yield agent

    def report(self):
        """One that has seen every change so far, and one reading more."""
        def written():
            return self.recording.read_bytes().count(b"\n") if self.recording.exists() else 0

        wanted = written() + 4
        wait_until(lambda: written() >= wanted, "the agent's updates")
        return whole_lines(self.recording)[-1]
