# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What the hooks on the kernel's verbs layer measure, against what the programs set."""

import errno
import json
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import kernels
from fabric import Fabric, Guest, host, traffic, wait_until
from host_agent import NOBODY, RDMASCOPE
from observer import AgentOn, Report, counting

pytestmark = kernels.on_both("the hooks read each kernel's own structures")

POD = "0a1b2c3d-0000-4000-8000-123456789abc"
CGROUP = f"/kubepods/pod{POD}/slurm/job_4711/step_0"
ABSENT = "192.0.2.199"
CLOSED_PORT = 7
# As qp-lives.c sets them. The source port is the flow label's.
SET = {"type": "RC", "remote_qpn": 0x123456, "mtu": 512, "traffic_class": 104,
       "flow_label": 0x54321, "source_port": 0xc000 | (0x0321 ^ 0x15), "timeout": 19,
       "retry_count": 3, "rnr_retry": 5, "kernel_traced": True}


@contextmanager
def tracing(fabric: Fabric, guest: Guest) -> Iterator[AgentOn]:
    """An agent whose hooks on packets are on the loopback, and so see no RDMA."""
    with counting(AgentOn(fabric, guest, ["lo"], options=["--max-flows", 16])) as [agent]:
        yield agent


def lives(guest: Guest, mode: str, peer: str) -> list[Any]:
    return [host.program("tests/qp-lives"), mode, guest.gid_index(guest.ip), f"::ffff:{peer}"]


def qps_of(report: Report, pid: int) -> list[Report]:
    return [qp for qp in report["qps"] if qp["owner"] and qp["owner"]["pid"] == pid]


def part(item: Report, like: Report) -> Report:
    return {key: item[key] for key in like}


def texts(reports: list[Report], kind: str) -> list[str]:
    events = {event["serial"]: event for report in reports for event in report["events"]}
    return [event["text"] for event in events.values() if event["kind"] == kind]


def test_qps_old_and_brief_their_events_and_what_failed(fabric: Fabric) -> None:
    guest, peer = fabric.guests[:2]
    path = SET | {"peer": peer.ip, "source": guest.ip, "gid_index": guest.gid_index(guest.ip)}
    in_job = ["sh", "-ec", f"""
        mkdir -p /tmp/cgroup; mountpoint -q /tmp/cgroup || mount -t cgroup2 none /tmp/cgroup
        mkdir -p /tmp/cgroup{CGROUP}; echo $$ >/tmp/cgroup{CGROUP}/cgroup.procs; exec "$@"
        """, "sh"]
    with guest.start(lives(guest, "hold", peer.ip)) as old:
        old.wait_for_output(r"\d+\n")
        with tracing(fabric, guest) as agent:
            brief = guest.start([*in_job, *lives(guest, "brief", peer.ip)])
            failing = guest.start([*NOBODY, *lives(guest, "fail", ABSENT)])
            overrun = guest.start(["unshare", "--pid", "--fork", *lives(guest, "overrun", peer.ip)])
            refused = guest.start(["rping", "-c", "-a", peer.ip, "-p", CLOSED_PORT])
            traffic.rping(guest, peer, count=1).wait()
            traffic.rping(peer, guest, count=1).wait()
            for process in brief, failing, overrun:
                process.wait().check()
            assert refused.wait().status
            report = agent.finish()
    assert not report["host"]["tracing_missing"]

    (qp,) = qps_of(report, old.pid)
    assert part(qp, path) == path
    assert (qp["qpn"], qp["state"], qp["gone"]) == (int(old.stdout), "RTS", None)
    assert qp["listed"] and not any(qp["times"].values())

    gone = qps_of(report, brief.pid)
    assert sorted(qp["qpn"] for qp in gone) == sorted(map(int, brief.stdout.split()))
    for qp in gone:
        assert part(qp, path) == path
        assert part(qp["owner"], {"command": 0, "job": 0, "pod": 0, "cgroup": 0}) == {
            "command": "qp-lives", "job": "4711", "pod": POD, "cgroup": CGROUP}
        times = [*(qp["times"][state] for state in ("created", "init", "rtr", "rts")), qp["gone"]]
        assert times == sorted(times) and not qp["fatal_event"]

    failed = {verb["cause"]: verb for verb in report["failed_verbs"]}
    assert len(failed) == len(report["failed_verbs"])
    assert {verb["owner"]["pid"] for verb in failed.values()} == {failing.pid}
    assert {cause: (verb["verb"], verb["count"], verb["peer"], verb["gid_index"])
            for cause, verb in failed.items()} == {
        "empty-gid": ("ibv_modify_qp", 1, ABSENT, 9),
        "gid-mismatch": ("ibv_modify_qp", 1, ABSENT, 0),
        "no-neighbour": ("ibv_modify_qp", 1, ABSENT, path["gid_index"]),
        "bad-mask": ("ibv_modify_qp", 3, None, None),
        "bad-address": ("ibv_reg_mr", 1, None, None),
        "memlock": ("ibv_reg_mr", 1, None, None),
    }
    figures = {"errno": errno.ENOMEM, "asked_bytes": 1 << 20, "pinned_bytes": 8192,
               "limit_bytes": 64 << 10}
    assert part(failed["memlock"], figures) == figures
    assert failed["bad-mask"]["qpn"] == int(failing.stdout)

    # In its own namespace it is process 1.
    (qp,) = [qp for qp in report["qps"] if qp["fatal_event"]]
    assert (qp["qpn"], qp["fatal_event"]) == (int(overrun.stdout), "IBV_EVENT_CQ_ERR")
    assert qp["owner"]["pid"] > overrun.pid and qp["owner"]["command"] == "qp-lives"

    (connect,) = report["failed_connects"]
    wanted = {"outcome": "rejected", "reject_reason": 8, "peer": peer.ip,
              "service_port": CLOSED_PORT, "connected": None}
    assert (part(connect, wanted), connect["owner"]["pid"]) == (wanted, refused.pid)
    pings = [qp for qp in report["qps"]
             if qp["owner"] and qp["owner"]["command"] == "rping" and qp["times"]["rts"]]
    assert [qp["peer"] for qp in pings] == [peer.ip] * 2
    history = agent.history()
    pings.sort(key=lambda qp: qp["times"]["rts"])
    for qp, verb in zip(pings, ("connected", "accepted")):
        assert qp["service_port"] < 32768
        assert (f"QP {qp['qpn']} of rping[{qp['owner']['pid']}] with {peer.ip}:"
                f"{qp['service_port']}: {verb}") in texts(history, "connect")
    assert texts(history, "disconnect") and "IBV_EVENT_CQ_ERR" in texts(history, "async")[0]
    assert "connection rejected (reason 8)" in agent.log and "accepted" not in agent.log


def test_a_module_that_comes_later_is_hooked_and_is_free_again_afterwards(fabric: Fabric) -> None:
    guest, peer = fabric.guests[2:4]
    files = " ".join(str(file) for file in fabric.kernel.modules
                     if file.stem.endswith(("-rdma_cm", "-rdma_ucm")))
    unload = "busybox rmmod rdma_ucm; busybox rmmod rdma_cm"
    load = f"for file in {files}; do busybox insmod $file; done; chmod 666 /dev/infiniband/*"
    guest.run(unload)
    try:
        with tracing(fabric, guest) as agent:
            guest.run(load)
            agent.report()
            guest.run(["rping", "-c", "-a", peer.ip, "-p", CLOSED_PORT], check=False)
            assert guest.run(unload, check=False).status
            assert [each["outcome"] for each in agent.finish()["failed_connects"]] == ["rejected"]
        wait_until(lambda: not guest.run("busybox rmmod rdma_cm", check=False).status, "rdma_cm")
    finally:
        guest.run(load, check=False)


def test_a_full_ring_is_told_of_and_a_qp_that_it_hid_is_found(fabric: Fabric) -> None:
    guest, peer = fabric.guests[:2]
    with tracing(fabric, guest) as agent:
        agent.allow_warnings("records lost for want of room")
        agent.signal(signal.SIGSTOP)
        guest.run(lives(guest, "flood", peer.ip))
        with guest.start(lives(guest, "hold", peer.ip)) as hidden:
            hidden.wait_for_output(r"\d+\n")
            agent.signal(signal.SIGCONT)
            wait_until(lambda: [qp["peer"] for qp in qps_of(agent.report(), hidden.pid)]
                       == [peer.ip], "the QP's peer")
            assert len(agent.finish()["warnings"]) == 1


def test_iwarp_qps_have_their_cm_ids_peer_and_no_path(fabric: Fabric) -> None:
    guest, peer = fabric.guests[:2]
    for each in guest, peer:
        each.use("siw")
    with tracing(fabric, guest) as agent:
        traffic.rping(guest, peer, count=1).wait()
        # rping hangs after this failure.
        with guest.start(f"rping -c -a {peer.ip} -p {CLOSED_PORT} 2>&1") as refused:
            refused.wait_for_output("connect error")
        report = agent.finish()
    (qp,) = [qp for qp in report["qps"] if qp["times"]["rts"]]
    assert (qp["owner"]["command"], qp["peer"]) == ("rping", peer.ip) and qp["service_port"]
    assert [qp[key] for key in ("mtu", "gid_index", "timeout", "source_port")] == [None] * 4
    (failed,) = report["failed_connects"]
    assert (failed["outcome"], failed["service_port"]) == ("rejected", CLOSED_PORT)
    assert not report["failed_verbs"]


def test_a_hook_that_does_not_fit_the_kernel_costs_only_what_it_gives(fabric: Fabric) -> None:
    # To a program that asks for other names, this kernel lacks a function and a member.
    program = fabric.shared / "rdmascope"
    program.write_bytes(host.program("rdmascope").read_bytes()
                        .replace(b"ib_modify_qp_is_ok\0", b"ib_modify_qp_is_no\0")
                        .replace(b"\0pinned_vm\0", b"\0pinned_no\0"))
    program.chmod(0o755)
    result = fabric.guests[0].run([program, "watch", "--json", "-i", "lo", "--max-flows", 16,
                                   "--duration", 0.01])
    report = json.loads(result.stdout)
    missing = report["host"]["tracing_missing"]
    assert missing.startswith("bad masks, memlock failures are not traced: this kernel lacks")
    assert missing in result.stderr and all(qp["kernel_traced"] for qp in report["qps"])


def test_the_doctor_says_what_is_missing(fabric: Fabric) -> None:
    def check(*prefix: str) -> Report:
        output = fabric.guests[0].run([*prefix, RDMASCOPE, "doctor", "--json"], check=False).stdout
        return next(each for each in json.loads(output)["checks"] if each["id"] == "tracing")

    assert check()["value"] == "yes"
    assert (check(*NOBODY)["value"], check(*NOBODY)["fix"]) == ("no", "sudo rdmascope doctor")
