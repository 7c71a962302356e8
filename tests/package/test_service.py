# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The unit and the shipped configuration under a real systemd, on Debian's 6.1 with Soft-RoCE."""

import json
import os
import re

import pytest

import deployment
import fabric
from deployment import CHECKOUT, need
from fabric import traffic

# Not the sanitized build: the unit's confinement stops the sanitizers' runtime.
PROGRAM = CHECKOUT / os.environ.get("RDMASCOPE_BUILD", "build") / "rdmascope"
CAP_SYS_ADMIN = 21


def wait_until(condition, what):
    """The verifier is slow on an emulated CPU, and each look takes that CPU from it."""
    return deployment.wait_until(condition, what, seconds=300, poll_seconds=1)


class Service:
    def __init__(self, running):
        self.guest, self.peer = running.guests
        self.guest.start([
            "unshare", "--pid", "--fork", "--kill-child", "--mount-proc",
            "tests/package/service-guest.sh", str(PROGRAM),
        ])
        pid = wait_until(
            lambda: self.guest.run("pidof -s systemd", check=False).stdout.strip(), "systemd"
        )
        self.enter = ["nsenter", f"--target={pid}", "--mount", "--pid"]
        wait_until(lambda: self.run("systemctl is-system-running || :") == "running\n", "its boot")

    def run(self, script):
        return self.guest.run([*self.enter, "sh", "-ec", script], timeout=120).stdout

    def configure(self, *lines):
        self.run("".join(f"echo '{line}' >>/etc/rdmascope/rdmascope.conf\n" for line in lines))

    def wait_for_metric(self, pattern):
        """Reads the file as node_exporter does: as some other user."""
        read = ("setpriv --reuid=65534 --regid=65534 --clear-groups "
                "cat /var/lib/rdmascope/rdmascope.prom || :")
        try:
            wait_until(lambda: re.search(f"^rdmascope_{pattern}", self.run(read), re.M), pattern)
        except AssertionError:
            print(self.run("cat /var/log/services"))
            raise

    def hooked(self):
        return "rdmascope" in self.guest.run("tc filter show dev eth0 egress").stdout


@pytest.fixture(scope="module")
def booted():
    try:
        fabric.host.check()
    except fabric.Unavailable as reason:
        need(False, str(reason))
    with fabric.boot("6.1", cpus=(1, 1)) as running:
        service = Service(running)
        # Debian's 3 refuses CAP_PERFMON.
        service.guest.run("echo 2 >/proc/sys/kernel/perf_event_paranoid")
        service.configure("interval = 1", "max-flows = 256")
        service.configure("llc-references = cpu-clock", "llc-misses = context-switches")
        yield service


@pytest.fixture
def service(booted):
    booted.run("rm -f /var/lib/rdmascope/*.prom; systemctl start rdmascope")
    booted.wait_for_metric(r'port_watched\{device="rxe0",port="1"\} 1')
    return booted


def test_it_exports_packets_counters_owners_and_llc_events(service):
    traffic.perftest("write", service.guest, service.peer).wait()
    service.wait_for_metric(r"peer_rtt_seconds_count\{.*\} [1-9]")
    service.wait_for_metric(r"port_tx_packets_total\{.*\} [1-9]")
    service.wait_for_metric(r"llc_references_total\{.*\} [1-9]")
    # It makes a QP, and waits for a client.
    with service.guest.start([*service.enter, "ibv_rc_pingpong", "-g", "0"]):
        service.wait_for_metric(r'process_qps\{.*command="ibv_rc_pingpong".*\} 1')
        service.wait_for_metric(r'process_llc_references_total\{.*command="ibv_rc_pingpong"')
    service.run("test -S /run/rdmascope/agent.sock; test -s /var/log/rdmascope/rdmascope.jsonl")


def test_it_traces_and_only_the_keeper_has_cap_sys_admin(service):
    def admins(pid):
        masks = service.run(f"grep -hE '^Cap(Prm|Eff|Inh|Amb)' /proc/{pid}/task/*/status")
        return {int(mask, 16) >> CAP_SYS_ADMIN & 1 for mask in masks.split()[1::2]}

    def failed_connects():
        lines = service.run("tail -n 2 /var/log/rdmascope/rdmascope.jsonl").split("\n")
        return json.loads(lines[0]).get("failed_connects")

    service.run(f"rping -c -a {service.peer.ip} -p 7 || :")
    (failed,) = wait_until(failed_connects, "the refused connection")
    assert (failed["outcome"], failed["owner"]["command"]) == ("rejected", "rping")
    agent = service.run("systemctl show --value --property=MainPID rdmascope").strip()
    (keeper,) = service.run(f"cat /proc/{agent}/task/*/children").split()
    assert (admins(agent), admins(keeper)) == ({0}, {1})


def test_reload_applies_the_configuration_in_the_same_process(service):
    pid = service.run("systemctl show --property=MainPID rdmascope")
    service.configure("csv = /var/log/rdmascope/rdmascope.csv")
    service.run("systemctl reload rdmascope")
    wait_until(lambda: "rdmascope.csv" in service.run("ls /var/log/rdmascope"), "the new file")
    assert service.run("systemctl show --property=MainPID rdmascope") == pid


def test_an_agent_that_is_killed_leaves_no_hooks(service):
    assert service.hooked()
    # Stopping it at once keeps a restart from being what removes them.
    service.run("systemctl kill --signal=KILL rdmascope; systemctl stop rdmascope")
    assert not service.hooked()
    wait_until(lambda: "tracing" not in service.guest.run("bpftool link list").stdout,
               "the hooks on the verbs layer to go")
