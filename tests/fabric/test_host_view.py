# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Owners, counters, LLC events and the doctor, against real RDMA devices."""

import contextlib
import json
import re
import signal
import time
from datetime import datetime

import pytest

import kernels
from fabric import traffic, wait_until
from host_agent import NOBODY, RDMASCOPE, START_SECONDS, Agent, pid_of, process

pytestmark = kernels.on("6.1", "the oldest kernel tells the least through RDMA netlink and sysfs")

JOB_CGROUP = "/system.slice/slurmstepd.scope/job_4711/step_0/user/task_0"
COUNTERS = {"tx_packets": "sent_pkts", "rx_packets": "rcvd_pkts"}


def endless(client, server, **options):
    """Ends with its `with` block. One small message at a time leaves the guests some CPU."""
    return traffic.perftest("write", client, server, size=1024, depth=1, seconds=100, **options)


def flow_owner(snapshot):
    return next((flow["owner"] for flow in snapshot["flows"] if flow.get("owner")), None)


def statistics(guest):
    return json.loads(guest.run(f"rdma -j statistic show link {guest.device}/1").stdout)[0]


def doctor(guest, *options):
    result = guest.run([RDMASCOPE, "doctor", "--json", *options], check=False)
    return result.status, {check["id"]: check for check in json.loads(result.stdout)["checks"]}


def test_doctor_gives_the_gid_the_mtu_and_a_fix_that_works(fabric):
    guest, peer = fabric.guests[:2]
    guest.run("""ip link add link eth0 name eth0.7 mtu 1000 up type vlan id 7
                 ip address add 198.51.100.1/24 dev eth0.7""")
    for source, address, expected in ((guest.ip6, peer.ip6, "fine"), (guest.ip, peer.ip, "fine"),
                                      ("198.51.100.1", "198.51.100.2", "problem")):
        status, checks = doctor(guest, "--peer", address)
        assert checks["peer-gid"]["value"] == f"rxe0/1 {guest.gid_index(source)}"
        assert checks["peer-mtu"]["verdict"] == expected
    assert (status, checks["mtu"]["verdict"], checks["control"]["value"]) == (3, "problem", "no fq")

    guest.run(checks["mtu"]["fix"])
    guest.run(checks["control"]["fix"])
    status, checks = doctor(guest, "--peer", "198.51.100.2")
    assert (status, checks["control"]["value"]) == (0, "fq")
    assert {checks[name]["verdict"] for name in ("bpf", "owners", "packets")} == {"fine"}
    active = re.search(r"active_mtu:\s+(\d+)", guest.run("ibv_devinfo").stdout)[1]
    assert checks["mtu"]["value"].endswith(f"RDMA {active}")


def test_totals_and_rates_match_rdma_statistic(fabric):
    client, server = fabric.guests[:2]
    with Agent(client, prefix=NOBODY) as agent:
        agent.wait_until_started()
        before = statistics(client)
        traffic.perftest("write", client, server, count=500).wait()
        after = statistics(client)
        # The first may have been read before the traffic ended.
        agent.wait_for("a snapshot")
        agent.wait_for("another snapshot")
        snapshots = agent.snapshots()
    times = [datetime.fromisoformat(snapshot["time"]).timestamp() for snapshot in snapshots]
    for ours, theirs in COUNTERS.items():
        readings = [snapshot["ports"][0]["counters"][ours] for snapshot in snapshots]
        assert readings[-1]["total"] == after[theirs]
        assert readings[-1]["gained"] == after[theirs] - before[theirs] > 0
        area = sum(reading["per_second"] * (end - start)
                   for reading, start, end in zip(readings[1:], times, times[1:]))
        assert area == pytest.approx(after[theirs] - before[theirs], rel=0.01)


def test_a_job_its_llc_events_and_a_user_without_privilege(fabric):
    client, server = fabric.guests[:2]
    events = "--llc-references", "cpu-clock", "--llc-misses", "page-faults"
    with contextlib.ExitStack() as stack:
        root = stack.enter_context(Agent(client, *events))
        user = stack.enter_context(Agent(server, prefix=NOBODY))
        root.wait_until_started()
        # A job's process starts in its cgroup. This one is moved there, unseen.
        root.process.signal(signal.SIGSTOP)
        stack.callback(root.process.signal, signal.SIGCONT)
        stack.enter_context(endless(client, server))
        pid = pid_of(client, "ib_write_bw")
        client.run(f"""mkdir -p /tmp/cgroup
                       mountpoint -q /tmp/cgroup || mount -t cgroup2 none /tmp/cgroup
                       mkdir -p /tmp/cgroup{JOB_CGROUP}
                       echo {pid} >/tmp/cgroup{JOB_CGROUP}/cgroup.procs""")
        root.process.signal(signal.SIGCONT)

        def owner_in_job(snapshot):
            owner = flow_owner(snapshot)
            return owner if owner and owner["job"] else None

        owner = root.wait_for("the flow's job", owner_in_job)
        assert (owner["pid"], owner["command"]) == (pid, "ib_write_bw")
        assert (owner["job"], owner["cgroup"]) == ("4711", JOB_CGROUP)

        snapshot = root.wait_for("another snapshot")
        llc, (socket,) = process(snapshot, pid)["llc"], snapshot["sockets"]
        assert not snapshot["host"]["llc_missing"]
        assert 0 < llc["references"]["total"] < socket["llc"]["references"]["total"]
        assert llc["references"]["per_second"] > 0
        assert socket["llc"]["misses"]["total"] > llc["misses"]["total"]

        pid = pid_of(server, "ib_write_bw")
        seen = user.wait_for("the process", lambda snapshot: process(snapshot, pid))
        assert (seen["owner"]["command"], seen["qps"]) == ("ib_write_bw", 1)
        snapshot = user.wait_for("another snapshot")
        assert snapshot["ports"][0]["counters"]["rx_packets"]["gained"] > 0
        assert "CAP_PERFMON" in snapshot["host"]["llc_missing"]


def test_top_names_the_process_behind_a_flow(fabric):
    client, server = fabric.guests[:2]
    tmux = ["tmux", "-S", "/tmp/top.tmux", "-f", "/dev/null"]

    def row_of(guest):
        return rf"{re.escape(client.ip)}.* ib_write_bw +{pid_of(guest, 'ib_write_bw')} "

    def on_screen(pattern):
        time.sleep(0.5)
        return re.search(pattern, server.run([*tmux, "capture-pane", "-p"]).stdout)

    server.run([*tmux, "new-session", "-d", "-x", "200", "-y", "40", RDMASCOPE, "top"])
    try:
        with client.start(["env", "COLUMNS=200", RDMASCOPE, "top", "--batch"]) as batch:
            batch.wait_for_output("live", START_SECONDS)
            wait_until(lambda: on_screen("live"), "top to start", START_SECONDS)
            with endless(client, server):
                batch.wait_for_output(row_of(client))
                row = row_of(server)
                wait_until(lambda: on_screen(row), "top to show the flow's owner")
    finally:
        server.run([*tmux, "send-keys", "q"], check=False)
        wait_until(lambda: server.run([*tmux, "has-session"], check=False).status, "top to quit")


def test_iwarp_flows_get_their_owners_through_cm_ids(fabric):
    client, server = fabric.guests[:2]
    for guest in client, server:
        guest.use("siw")
    with Agent(client) as near, Agent(server) as far:
        near.wait_until_started()
        far.wait_until_started()
        with traffic.rping(client, server, count=1000000):
            for guest, agent in (client, near), (server, far):
                assert agent.wait_for("an owner", flow_owner)["pid"] == pid_of(guest, "rping")
    status, checks = doctor(client, "--peer", server.ip)
    assert (status, checks["peer-gid"]["value"]) == (0, f"{client.device}/1")
