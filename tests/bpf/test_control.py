# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""`agent --control` on a host with no RDMA device: its refusals, and its socket under bad input."""

import contextlib
import errno
import fcntl
import json
import signal
import socket
import struct

import pytest

from controlling import (CLEAR_LIMITS, ENROL, GET_LIMIT, NOBODY, SET_LIMIT, SHARE_ACCOUNTS,
                         WITHDRAW, agent_line, ask, connection, controlling, hear, memory)
from namespace import command
from product import REFUSED, USAGE, assert_refused, output, run, wait_until
from sysfs_tree import Device
from watching import AS_FILTERS, exchange

PEER = socket.inet_pton(socket.AF_INET6, "::ffff:192.0.2.7")


@pytest.mark.parametrize("hook", ["tc", "clsact"])
def test_it_changes_no_packet_and_leaves_no_hook(folder, cable, hook):
    with controlling(folder, "-i", "nic0", "--hook", hook, "--budget", "3M") as agent:
        assert cable.near.programs("ingress") == ["rdmascope_in", "rdmascope_admit"]
        assert cable.near.programs("egress") == ["rdmascope_pace", "rdmascope_out"]
        exchange(cable)
        report = json.loads(agent.finish(signal.SIGTERM).splitlines()[-1])
    assert report["totals"]["rdma_packets"] == 10
    assert report["control"]["budget_bytes"] == 3 << 20
    assert cable.near.hooks() == {}
    assert not (folder / "control").exists()


def test_detach_clears_up_after_a_killed_agent(folder, cable):
    with controlling(folder, "-i", "nic0", *AS_FILTERS) as agent:
        agent.finish(signal.SIGKILL, -signal.SIGKILL)
    exchange(cable)
    assert output("detach") == "nic0: removed 4 hooks\n"
    assert cable.near.hooks() == {}


@pytest.mark.parametrize("destination, words", [
    ("192.0.2.7", ("nic0 does not have the fq qdisc", "--manage-qdisc", "replace dev nic0")),
    ("198.51.100.7", ("leaves by nic1", "-i nic1")),
    ("203.0.113.7", ("mlx5_0 is a hardware NIC", "--hold")),
    ("192.0.2.1", ("is this host",)),
])
def test_a_limit_that_would_do_nothing_is_refused(folder, cable, other_cable, destination, words):
    command("ip link set lo up")
    command("ip address add 192.0.2.1/24 dev nic0")
    command("ip address add 198.51.100.1/24 dev nic1")
    command("ip address add 203.0.113.1/24 dev nic1-far")
    Device(folder / "sys", "mlx5_0", "mlx5", netdev="nic1-far")
    through = ("--control-socket", folder / "control")
    with controlling(folder, "-i", "nic0", "nic1-far"):
        result = run("limit", "set", "--dst", destination, "--rate", "8mbit", *through)
        assert_refused(result, REFUSED, "would do nothing", *words)
        assert output("limit", "list", *through) == "No limits are set.\n"


@pytest.mark.parametrize("line, words", [
    ("", "say set, list or clear"),
    ("raise", "say set, list or clear"),
    ("set --dst 192.0.2.7", "--rate RATE"),
    ("set --rate 1mbit", "--dst ADDR"),
    ("clear --qpn 17", "--dst ADDR"),
    ("list --rate 1mbit", "list [--json]"),
    ("set --dst 192.0.2.0/24", "a host's IP address"),
    ("set --dst 0.0.0.0", "a host's IP address"),
    ("set --qpn 1", "from 2"),
    *((f"set --rate {rate}", "tc's units") for rate in ("8", "8m", "8MB", "0bit", "9tbps", "nan")),
])
def test_mistakes_in_a_limit(line, words):
    assert_refused(run("limit", *line.split()), USAGE, words)


def test_with_no_agent(folder):
    assert_refused(run("limit", "list", "--control-socket", folder / "control"), REFUSED,
                   "agent --control")


@pytest.mark.parametrize("timeout, ns", [("14", 67108864), ("67ms", 67000000), ("0.5", 500000000)])
def test_the_ack_timeout_is_an_exponent_or_a_time(folder, timeout, ns):
    with controlling(folder, "--ack-timeout", timeout) as agent:
        report = json.loads(agent.finish(signal.SIGTERM).splitlines()[-1])
    assert report["control"]["ack_timeout_ns"] == ns


def test_mistakes_in_the_agents_options(folder):
    for timeout in ("1", "67", "1us"):
        assert_refused(run(*agent_line(folder, "--ack-timeout", timeout)), USAGE, "8 to 31")
    assert_refused(run(*agent_line(folder, "-r", "job.pcap")), USAGE, "does not go with -r")
    assert_refused(run("agent", "--jsonl", "-", "--manage-qdisc"), USAGE, "add --control")
    with controlling(folder):
        assert_refused(run(*agent_line(folder)), REFUSED, "another agent", "--control-socket")


@pytest.mark.parametrize("secret, mode, words", [
    (None, 0, "cannot open"), ("short\n", 0o600, "16 to 4096"), ("x" * 5000, 0o600, "16 to 4096"),
    ("long enough to be a key", 0o644, "chmod o="),
])
def test_a_bad_key_is_refused(folder, secret, mode, words):
    if secret:
        (folder / "key").write_text(secret)
        (folder / "key").chmod(mode)
    assert_refused(run(*agent_line(folder, "--peer-key", folder / "key")), REFUSED, words)


def test_there_is_no_channel_without_a_key(folder):
    with controlling(folder):
        assert command("ss --no-header --all --udp") == ""


def test_only_an_operator_changes_limits(folder):
    with controlling(folder), connection(folder, NOBODY) as client:
        for kind in (SET_LIMIT, CLEAR_LIMITS):
            assert ask(client, kind, struct.pack("16s8xQ", PEER, 1000))[0] == errno.EPERM


def test_bad_requests_are_refused_and_leak_nothing(folder):
    def enrolment(account, roles=1):
        return struct.pack("64s5I16s", b"../\x1b[2J" + b"x" * 60, 1, 1, 17, account, roles, PEER)

    with controlling(folder) as agent, connection(folder, NOBODY) as client:
        assert ask(client, 99)[0] == errno.EOPNOTSUPP
        descriptors = agent.descriptors()
        assert ask(client, GET_LIMIT, version=2)[0] == errno.EPROTO
        client.send(b"snapshot\n")
        assert hear(client)[0] == errno.EPROTO
        assert ask(client, ENROL, enrolment(0))[0] == errno.EINVAL
        for unsafe in (memory(seals=fcntl.F_SEAL_GROW), memory(size=4096),
                       contextlib.nullcontext([])):
            with unsafe as passed:
                assert ask(client, SHARE_ACCOUNTS, passed=passed)[0] == errno.EINVAL
        with memory() as passed:
            assert ask(client, SHARE_ACCOUNTS, passed=passed) == (0, "")
            assert ask(client, SHARE_ACCOUNTS, passed=passed)[0] == errno.EEXIST
        assert ask(client, ENROL, enrolment(1024))[0] == errno.EINVAL
        assert ask(client, ENROL, enrolment(0, roles=8))[0] == errno.EINVAL
        error, text = ask(client, ENROL, enrolment(0))
        assert error == errno.EPERM and "this process's" in text and "\x1b" not in text
        assert ask(client, WITHDRAW, enrolment(5000))[0] == 0
        wait_until(lambda: agent.descriptors() <= descriptors, "the passed descriptors to close")
        agent.finish(signal.SIGTERM)


def test_one_user_cannot_take_every_connection(folder):
    with controlling(folder), contextlib.ExitStack() as held:
        for _ in range(512):
            assert ask(held.enter_context(connection(folder, NOBODY)), WITHDRAW)[0] == 0
        assert hear(held.enter_context(connection(folder, NOBODY)))[0] == errno.EDQUOT
        assert ask(held.enter_context(connection(folder, 1)), WITHDRAW)[0] == 0
