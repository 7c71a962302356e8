# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Reliable multicast from one guest to three, which check every message that has completed.

The agents are started once, since each takes seconds. Tests that kill one come last.
"""

import contextlib
import json
import re
import signal

import pytest

import kernels
from control import controller, new_key
from fabric import faults, host, traffic, wait_until
from indirect_peers import LOSSY_ACK_TIMEOUT, unprivileged
from observer import counting
from replication import GROUP, ROUTES, Transfer
from switches import LOWER, UPPER, two_switches
from trickle import Trickle

pytestmark = kernels.on("6.12", "tcx has no verdict that steals a packet from its sender")

FAULTY = 3
ENDLESS = 10**8
KIB = 1024


class Network:
    def __init__(self, fabric, cleanup):
        self.fabric = fabric
        self.sender, *self.receivers = fabric.guests
        self.key = new_key(fabric)
        self.agents = {}
        self._cleanup = cleanup

    def start_missing_agents(self):
        starters = {
            "sender": lambda: controller(self.fabric, self.sender, "--peer-key", self.key,
                                         "--group-range", f"{GROUP}/29", manage_qdisc=False),
            "upper": lambda: UPPER.replicator(self.fabric, self.key),
            "lower": lambda: LOWER.replicator(self.fabric, self.key),
        }
        started = {name: start() for name, start in starters.items() if name not in self.agents}
        self._cleanup.enter_context(counting(*started.values()))
        self.agents |= started

    def send(self, route, *options, method="replicate", mtu=1024, **how):
        return Transfer(self.fabric, ROUTES[route], "--method", method, "--mtu", mtu, *options,
                        **how)

    def probe(self, route, *options, **how):
        result = Transfer(self.fabric, ROUTES[route], *options, probe=True, **how).result().check()
        return result.stdout.splitlines(), result.stderr


@pytest.fixture(scope="module")
def wired(booted_fabric):
    fabric = booted_fabric.get()
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(fabric.reset)
        cleanup.enter_context(two_switches(fabric))
        yield Network(fabric, cleanup)


@pytest.fixture
def network(wired):
    wired.start_missing_agents()
    return wired


def members(report, *keys):
    return [tuple(member[key] for key in keys) for member in report["members"]]


def assert_delivered(transfer, count, method="replicate", member_count=3):
    report = transfer.report()
    assert (report["method"], report["completed"]) == (method, count)
    assert members(report, "state", "messages", "verified") == [
        ("answering", count, True)] * member_count


@pytest.mark.parametrize("route, operation, mtu", [
    ("switch", "write", 1024),
    pytest.param("sender", "write", 1024, marks=kernels.on_both("a filter must steal it too")),
    ("tree", "write", 1024),
    ("sender6", "write-imm", 4096),
    ("tree6", "send-imm", 256),
    ("sender-tree", "send", 2048),
])
def test_one_copy_from_the_sender_reaches_all(network, route, operation, mtu):
    count, packets_each = 100, 6
    before = [guest.counters() for guest in network.fabric.guests]
    # The last packet is short, and padded.
    size = packets_each * mtu - 101
    assert_delivered(network.send(route, "--operation", operation, "--size", size,
                                  "--count", count, mtu=mtu), count)
    sent, *received = (guest.growth(old) for guest, old in zip(network.fabric.guests, before))
    for packets in (sent["sent_pkts"], *(grown["rcvd_pkts"] for grown in received)):
        assert count * packets_each <= packets <= 1.02 * count * packets_each


def test_both_methods_run_side_by_side(network):
    report = network.send("switch", "--size", 8, "--count", 40, "--operation", "write-imm",
                          "--tclass", 26 << 2, method="both").report()
    assert [(each["method"], each["completed"]) for each in report["methods"]] == [
        ("unicast", 40), ("replicate", 40)]
    flows = [each for each in network.agents["upper"].report()["flows"] if 26 in each["dscp"]]
    assert {each["dst"] for each in flows} == {UPPER.ip, *(guest.ip for guest in network.receivers)}
    assert all(each["dscp"] == each["response_dscp"] == [26] for each in flows)


def test_auto_falls_back_to_unicast_with_no_agent(network):
    assert_delivered(network.send("sender", "--size", 3000, "--count", 20, "--control-socket",
                                  "/run/absent.sock", method="auto"), 20, "unicast")


def test_a_group_has_32_members(network):
    assert_delivered(network.send("tree", "--members", 32, "--size", 3000, "--count", 10,
                                  "--depth", 2), 10, member_count=32)


def test_groups_that_share_an_address_are_kept_apart(network):
    """`make bench` does this with 256."""
    lines, _ = network.probe("sender", "--groups", 8)
    assert lines == ["4 0 0 success"] * 8


class Log:
    """examples/replicated-log.c. The followers start first, and wait for their leader."""

    def __init__(self, network, lines, at_once, receivers, under=(), group=GROUP):
        self.leader_ip, self.port = network.sender.ip, traffic.free_port()
        self.text = "".join(f"{line}\n" for line in lines)
        self.followers = [guest.start(self.command(guest)) for guest in receivers]
        self.input = Trickle(network.fabric, network.sender, lines, at_once,
                             [*under, *self.command(network.sender), group, len(receivers)])
        self.leader = self.input.process

    def command(self, guest):
        return [host.program("examples/replicated-log"), guest.device, guest.gid_index(guest.ip),
                self.leader_ip, self.port]

    def await_more(self):
        wanted = len(self.followers[0].stdout) + 20
        wait_until(lambda: len(self.followers[0].stdout) >= wanted or not self.leader.running,
                   "more entries")
        assert self.leader.running, self.leader.stderr


def test_the_example_replicates_a_log(network):
    log = Log(network, range(5), 5, network.receivers)
    leader = log.leader.wait().check()
    # It would say that it had fallen back to unicast, or evicted a follower.
    assert leader.stdout + leader.stderr == ""
    assert [follower.wait().check().stdout for follower in log.followers] == [log.text] * 3


def test_the_example_says_when_its_log_is_full(network):
    log = Log(network, [1, "x" * (1 << 20)], 2, network.receivers[:1])
    leader, follower = log.leader.wait(120), log.followers[0].wait()
    assert (leader.status, leader.stderr) == (1, "the log is full\n")
    assert (follower.status, follower.stdout) == (1, "1\n")


@pytest.mark.parametrize("method, group, replicator", [
    ("replicate", GROUP, "sender"), ("replicate", f"@{UPPER.ip}", "upper"),
    ("unicast", GROUP, None),
], ids=["sender", "switch", "unicast"])
def test_a_follower_is_killed_rejoins_and_ends_identical(network, method, group, replicator):
    no_agent = ["env", "RDMASCOPE_CONTROL_SOCKET=/run/absent.sock"]
    log = Log(network, range(1000), 20, network.receivers, [] if replicator else no_agent, group)
    log.await_more()
    for life in (1, 2):
        log.followers[-1].stop(signal.SIGKILL)
        if replicator and life == 2:
            log.await_more()
            network.agents.pop(replicator).finish()
            network.start_missing_agents()
        log.followers[-1] = network.receivers[-1].start(log.command(network.receivers[-1]))
        wait_until(lambda: log.leader.stdout.count("is back") == life or not log.leader.running,
                   "the follower to be back")
        log.await_more()
    log.input.release()
    leader = log.leader.wait(120).check()
    assert re.fullmatch(r"(follower \d is back from message \d+\n){2}", leader.stdout)
    assert ("using unicast" in leader.stderr) == bool(leader.stderr) == (method == "unicast")
    assert [follower.wait().check().stdout for follower in log.followers] == [log.text] * 3


@pytest.mark.parametrize("route, lossy", [
    ("switch", [2]), ("sender", [1, 2, 3]), ("tree", [0, 1, 2, 3]),
], ids=["switch-one", "sender-all", "tree-all"])
def test_loss_in_both_directions_is_repaired(network, route, lossy):
    """Every message draws an ACK, so that 2% of those is sure to be some."""
    count = 700
    with contextlib.ExitStack() as stack:
        dropped = [stack.enter_context(faults.cable_loss(
            network.fabric, network.fabric.guests[index], direction, 2))
            for index in lossy for direction in ("to", "from")]
        assert_delivered(network.send(route, "--size", 1100, "--count", count, "--depth", 8,
                                      ack_timeout=LOSSY_ACK_TIMEOUT), count)
    assert all(fault.hits() for fault in dropped)


def test_a_completion_waits_for_a_delayed_receiver(network):
    with faults.delay(network.receivers[-1], 50):
        report = network.send("tree", "--size", 4 * KIB, "--count", 40, "--evict").report()
    assert members(report, "state", "messages") == [("answering", 40)] * 3
    assert report["p50_ns"] >= 50e6


def test_a_receiver_that_is_not_ready_is_waited_for(network):
    before = network.sender.counters()
    assert_delivered(network.send("tree", "--operation", "send", "--size", 3000, "--count", 40,
                                  "--evict", last_receiver=["--receive-delay", 1]), 40)
    assert network.sender.growth(before)["rcvd_rnr_err"]


@contextlib.contextmanager
def slow_transfer(network, route, count, *options):
    """It takes at least 20 ms a message, so what a test does next falls in the middle."""
    with faults.delay(network.receivers[0], 20), network.send(
            route, "--size", 3000, "--count", count, "--depth", 1, *options,
            ack_timeout=LOSSY_ACK_TIMEOUT) as transfer:
        transfer.wait_until_sending()
        yield transfer


def test_a_killed_receiver_fails_the_send_and_is_named(network):
    with slow_transfer(network, "switch", ENDLESS) as transfer:
        transfer.receivers[-1].stop(signal.SIGKILL)
        report = transfer.report(FAULTY)
    assert "retry" in report["error"]
    assert members(report, "state", "verified") == [
        ("answering", True), ("answering", True), ("silent", None)]
    assert report["members"][-1]["messages"] == report["completed"] > 0


@pytest.mark.parametrize("route", ["sender", "tree"])
def test_the_others_finish_without_a_killed_receiver(network, route):
    with slow_transfer(network, route, 80, "--evict") as transfer:
        transfer.receivers[-1].stop(signal.SIGKILL)
        report = transfer.report()
    assert members(report, "state", "messages", "verified")[:2] == [("answering", 80, True)] * 2
    assert report["members"][-1]["state"] == "evicted"
    assert 0 < report["members"][-1]["messages"] < 80


@pytest.mark.parametrize("route, restarted", [
    ("sender", ["sender"]), ("tree", ["upper", "sender", "lower"]),
])
def test_a_group_survives_a_clean_restart_of_its_agents(network, route, restarted):
    """It ends only when a receiver is killed, and that one must be the first to have failed."""
    with slow_transfer(network, route, ENDLESS) as transfer:
        for name in restarted:
            network.agents.pop(name).finish()
        network.start_missing_agents()
        for name in restarted:
            def packets():
                assert transfer.sender.running, transfer.sender.stdout
                [group] = network.agents[name].report()["control"]["groups"]
                assert (group["stage"], group["members"]) == ("open", 3 if name == "sender" else 2)
                return group["packets"]

            assert packets() < packets()
        transfer.receivers[-1].stop(signal.SIGKILL)
        report = transfer.report(FAULTY)
    assert members(report, "state", "verified") == [
        ("answering", True), ("answering", True), ("silent", None)]
    assert report["members"][-1]["messages"] == report["completed"]


def test_a_receiver_that_is_cut_off_has_what_it_was_said_to_have(network):
    with slow_transfer(network, "switch", 80, "--evict") as transfer, \
            faults.cable_loss(network.fabric, network.receivers[-1], "to", 100):
        report = transfer.report()
    assert members(report, "state", "verified") == [
        ("answering", True), ("answering", True), ("evicted", True)]
    assert 0 < report["members"][-1]["messages"] < 80


@pytest.mark.parametrize("route", ["sender", "tree"])
def test_reads_atomics_and_writes_past_the_end_or_without_the_key_are_refused(network, route):
    lines, _ = network.probe(route, "--misuse")
    assert lines == ["4 0 0 remote invalid request error"] * 2 + ["4 0 0 remote access error"] * 2


def test_a_group_goes_with_its_owner(network):
    def traces():
        groups = [network.agents[name].latest()["control"]["groups"] for name in network.agents]
        neighbour = network.sender.run(["ip", "neighbour", "show", GROUP]).stdout
        return [bool(each) for each in (*groups, neighbour)]

    with slow_transfer(network, "tree", ENDLESS) as transfer:
        wait_until(lambda: all(traces()), "every agent to show the group")
        top = [host.program("rdmascope"), "top", "--count", 1, "--socket", "/run/upper.sock"]
        wait_until(lambda: bool(re.search(rf"{GROUP} +2 .* open",
                                          network.fabric.switch.run(top).stdout)), "top to show it")
        transfer.sender.stop(signal.SIGKILL)
    wait_until(lambda: not any(traces()), "the group to go")


def test_a_user_needs_the_consent_of_the_members(network):
    before = [guest.counters() for guest in network.receivers]
    lines, complaint = network.probe("sender", "--unopened", user=True, ack_timeout=14)
    assert lines == ["0 0 0 transport retry counter exceeded"]
    assert "has no agent with the key" in complaint
    assert not any(guest.growth(old)["rcvd_pkts"] for guest, old in zip(network.receivers, before))

    with counting(*(controller(network.fabric, guest, "--peer-key", network.key, manage_qdisc=False)
                    for guest in network.receivers)):
        assert_delivered(network.send("tree", "--size", 3000, "--count", 20, user=True), 20)
        assert_a_user_sees_only_their_own_group(network)


def assert_a_user_sees_only_their_own_group(network):
    def group(*words):
        return network.sender.run([host.program("rdmascope"), "group", *words]).stdout

    roots = json.loads(group("create", "--json", "--qpn", 9999, "--psn", 0, "--dst", GROUP,
                             "--member", f"{network.receivers[0].ip},9999,0"))
    with network.send("sender", "--size", 8, "--count", ENDLESS, "--depth", 1,
                      user=True) as transfer:
        transfer.wait_until_sending()
        listed = network.sender.run(unprivileged("rdmascope", "group", "list", "--json"))
    group("delete", roots["id"])
    assert [each["members"] for each in json.loads(listed.stdout)["groups"]] == [3]
    assert "only your own" in listed.stderr


@pytest.mark.parametrize("route, victim", [
    ("tree", "lower"), ("switch", "sender"), ("sender", "sender"),
])
@kernels.ON_FILTERS
def test_a_killed_agent_gives_no_false_success(network, route, victim):
    with network.send(route, "--size", 3000, "--count", ENDLESS, "--depth", 4,
                      ack_timeout=LOSSY_ACK_TIMEOUT) as transfer:
        transfer.wait_until_sending()
        network.agents.pop(victim).kill()
        report = transfer.report(FAULTY)
    assert report["error"] and report["completed"]
    for messages, verified in members(report, "messages", "verified"):
        assert verified and messages >= report["completed"]
