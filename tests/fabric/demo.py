# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Shows rdmascope on Soft-RoCE: a job that hangs, with no packets seen, and then three flows."""

import argparse
import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from fabric import KERNELS, Fabric, FabricError, boot, faults, host, traffic, wait_until
from fabric.errors import exit_status
from fabric.guest import Guest

DELAY_MS = 25
LOSS_PERCENT = 2
TRAFFIC_SECONDS = 600
REPORT_SECONDS = 10

# 4.096 us * 2 ** n. No pause of an emulated CPU may pass for a loss, so the flows that lose
# nothing get over a minute. The lossy flow has to recover from lost tails, so it gets 268 ms.
PATIENT_ACK_TIMEOUT = 24
BRISK_ACK_TIMEOUT = 16


def show_a_hung_job(fabric: Fabric, rdmascope: Path) -> None:
    """Hooks no RDMA interface, so it shows what a host with a hardware NIC would."""
    client, healthy, cut_off = fabric.guests[:3]
    trace = [str(rdmascope), "trace", "--"]
    host.say(f"first as on a hardware NIC, with no packets seen: two jobs on {client.ip}, "
             "each started by 'rdmascope trace -- ib_write_bw'")
    with contextlib.ExitStack() as running:
        running.enter_context(client.start([str(rdmascope), "agent", "-i", "lo", "--interval", 1]))
        jobs = [running.enter_context(traffic.perftest(
            "write", client, server, seconds=TRAFFIC_SECONDS, depth=4, under=trace,
            ack_timeout=BRISK_ACK_TIMEOUT if server is cut_off else PATIENT_ACK_TIMEOUT))
            for server in (healthy, cut_off)]
        wait_until(lambda: all(server.counters()["rcvd_pkts"] > 100
                               for server in (healthy, cut_off)), "the traffic to begin")
        host.say(f"the switch now drops everything to {cut_off.ip}")
        with faults.black_hole(fabric, client, cut_off):
            jobs[1].client.wait_for_output("qp-stalled")
            print(f"\n$ rdmascope top\n{_screen_with_a_stall(client, rdmascope)}", flush=True)
            report = jobs[1].client.stop(signal.SIGINT).stderr
            print("$ rdmascope trace -- ib_write_bw, when Ctrl-C ends the job that hangs")
            print(report, flush=True)
    fabric.reset()


def _screen_with_a_stall(guest: Guest, rdmascope: Path) -> str:
    def screen() -> str:
        return guest.run(["env", "COLUMNS=100", str(rdmascope), "top", "-n", 1], check=False).stdout

    wait_until(lambda: "qp-stalled" in screen(), "the agent to see the stall")
    return screen()


@contextlib.contextmanager
def three_flows(fabric: Fabric) -> Iterator[None]:
    requester, healthy, slow, lossy = fabric.guests
    flows = {
        healthy: ("healthy", PATIENT_ACK_TIMEOUT),
        slow: (f"slow, delayed by {DELAY_MS} ms", PATIENT_ACK_TIMEOUT),
        lossy: (f"lossy, dropping {LOSS_PERCENT}%", BRISK_ACK_TIMEOUT),
    }
    with contextlib.ExitStack() as running:
        running.enter_context(faults.delay(slow, DELAY_MS))
        running.enter_context(faults.loss(fabric, requester, lossy, LOSS_PERCENT))
        for responder, (character, ack_timeout) in flows.items():
            host.say(f"starting ib_write_bw from {requester.ip} to {responder.ip}: {character}")
            running.enter_context(traffic.perftest(
                "write", requester, responder, seconds=TRAFFIC_SECONDS, depth=4,
                ack_timeout=ack_timeout))
        wait_until(lambda: all(responder.counters()["rcvd_pkts"] for responder in flows),
                   "the traffic to begin")
        yield


def show_packets(fabric: Fabric, rdmascope: Path) -> int:
    port = fabric.switch.port(fabric.guests[0])
    if sys.stdin.isatty() and sys.stdout.isatty():
        input("Press Enter to see what packets add, as from a switch's mirror. ")
        view = ["top", "-i", port]
        host.say(f"the traffic lasts {TRAFFIC_SECONDS // 60} minutes; q quits")
    else:
        view = ["watch", "-i", port, "--duration", str(REPORT_SECONDS)]
    with three_flows(fabric):
        host.say(f"on the switch, at the requester's port: rdmascope {' '.join(view)}")
        return _run_in_foreground(fabric.switch.enter([rdmascope, *view]))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rdmascope", type=Path, help="the program to show")
    parser.add_argument("--kernel", choices=KERNELS, default=KERNELS[-1])
    arguments = parser.parse_args()
    rdmascope = arguments.rdmascope.resolve()
    if not rdmascope.is_file() or not os.access(rdmascope, os.X_OK):
        raise FabricError(f"{arguments.rdmascope} is not a program: run make first")
    host.check()

    host.say(f"booting four Soft-RoCE guests on Linux {arguments.kernel} (about 15 s)")
    with boot(arguments.kernel, cpus=(1, 1, 1, 1)) as fabric:
        show_a_hung_job(fabric, rdmascope)
        return show_packets(fabric, rdmascope)


def _run_in_foreground(command: list[str]) -> int:
    with subprocess.Popen(command) as child:
        try:
            return child.wait()
        finally:
            # After Ctrl-C it needs a moment to restore the terminal or print its report.
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(3)
            child.kill()


if __name__ == "__main__":
    sys.exit(exit_status(main))
