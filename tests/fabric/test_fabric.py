# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The fabric itself: if these fail, no other fabric test means anything."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

import kernels
from fabric import Fabric, FabricError, Timeout, boot, host, initramfs, runs, wait_until

pytestmark = kernels.on_either("6.1")


def test_commands_report_their_output_status_and_signals(fabric: Fabric) -> None:
    guest = fabric.guests[0]
    result = guest.run("uname -r; nproc; echo oops >&2; exit 3", check=False)
    assert result.stdout.split() == [fabric.kernel.release, str(guest.cpus)]
    assert (result.status, result.stderr) == (3, "oops\n")

    assert guest.run(["seq", 50000]).stdout.split() == [str(n + 1) for n in range(50000)]
    with pytest.raises(FabricError, match="status 127"):
        guest.run(["no-such-program"])
    with pytest.raises(Timeout):
        guest.run("sleep 60", timeout=0.2)

    process = guest.start("trap 'exit 7' INT; echo ready; while :; do sleep 0.1; done")
    process.wait_for_output("ready")
    assert process.stop(signal.SIGINT).status == 7


@kernels.on_both("each boot sets its own clocks")
def test_the_clocks_of_the_guests_keep_time(fabric: Fabric) -> None:
    def readings() -> list[tuple[float, float, float]]:
        return [(time.monotonic(), float(guest.run("cat /proc/uptime").stdout.split()[0]),
                 time.monotonic()) for guest in fabric.guests]

    earlier = readings()
    time.sleep(2)
    for (asked, began, answered), (asked_again, ended, answered_again) in zip(earlier, readings()):
        assert (asked_again - answered) * 0.98 < ended - began < (answered_again - asked) * 1.02


def test_guests_see_rebuilt_programs_and_write_only_to_the_shared_folder(fabric: Fabric) -> None:
    guest = fabric.guests[0]
    with tempfile.TemporaryDirectory(dir=host.BUILD) as folder:
        program = Path(folder, "program")
        for original, status in (("/bin/true", 0), ("/bin/false", 1)):
            program.write_bytes(Path(original).read_bytes())
            program.chmod(0o755)
            assert guest.run([program], check=False).status == status
        assert "Read-only" in guest.run(["touch", program], check=False).stderr
    guest.run(["touch", fabric.shared / "note"])
    assert (fabric.shared / "note").exists()


def test_reset_undoes_everything(fabric: Fabric) -> None:
    client = fabric.guests[0]
    client.use("siw")
    leftover = client.start("sleep 600")
    client.run("tc qdisc add dev eth0 clsact; ip link add link eth0 name v7 type vlan id 7")
    fabric.switch.run(f"tc qdisc add dev {fabric.switch.port(client)} clsact")
    (fabric.shared / "litter").touch()
    fabric.reset()
    assert not leftover.running
    assert not list(fabric.shared.iterdir())
    assert "clsact" not in fabric.switch.run("tc qdisc show").stdout
    assert "clsact" not in client.run("tc qdisc show").stdout
    assert client.run("ls /sys/class/net /sys/class/infiniband | grep -v :").stdout.split() == [
        "rxe0", "eth0", "lo"]


def programs_in(namespace: str) -> set[str]:
    programs = set()
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if os.readlink(process / "ns/net") == namespace:
                programs.add((process / "comm").read_text().strip())
    return programs


OWNER = """
import fabric
with fabric.boot(cpus=[1]) as running:
    namespace = running.switch.run("readlink /proc/self/ns/net").stdout.strip()
    print(namespace, running.shared, flush=True)
    running.switch.run("sleep 120", timeout=120)
"""


@pytest.mark.usefixtures("fabric_host")
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=["TERM", "KILL"])
def test_nothing_outlives_the_owner(number: signal.Signals) -> None:
    environment = os.environ | {"PYTHONPATH": str(host.PACKAGE.parent)}
    with subprocess.Popen([sys.executable, "-c", OWNER], env=environment, text=True,
                          stdout=subprocess.PIPE) as owner:
        try:
            assert owner.stdout
            namespace, shared = owner.stdout.readline().rstrip("\n").split(" ", 1)
            assert "qemu-system-x86" in programs_in(namespace)
        finally:
            owner.send_signal(number)
    wait_until(lambda: not programs_in(namespace), "the fabric to end", 20)
    if number == signal.SIGKILL:
        runs.remove_abandoned()
    assert not Path(shared).parent.exists()


@pytest.mark.usefixtures("fabric_host")
def test_a_failed_boot_shows_the_console_and_leaves_nothing(
        monkeypatch: pytest.MonkeyPatch) -> None:
    folders = []

    def write_no_archive(path: Path, *_: object) -> None:
        folders.append(path.parent)
        path.write_bytes(bytes(512))

    monkeypatch.setattr(initramfs, "write", write_no_archive)
    children = Path(f"/proc/self/task/{os.getpid()}/children")
    before = children.read_text()
    with pytest.raises(FabricError, match="(?s)guest0.*Kernel panic"), boot(cpus=[1]):
        pass
    assert children.read_text() == before
    assert not folders[0].exists()
