# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Our programs stay ahead of other people's tcx programs, and in their own order."""

import contextlib
import json
import re
import signal
from pathlib import Path

import pytest

import tcx
from controlling import controlling
from namespace import command
from product import REFUSED, assert_refused, output, run, wait_until
from replicating import Site
from watching import Agent, Watch, each_hook, exchange, requests_and_responses

OURS = (["rdmascope_in", "rdmascope_admit"], ["rdmascope_pace", "rdmascope_out"])


@pytest.fixture(autouse=True)
def kernel_with_tcx(network):
    if not tcx.is_supported():
        pytest.skip("tcx came with Linux 6.6")


def chains():
    return tcx.chain("nic0", "ingress"), tcx.chain("nic0", "egress")


def ahead_of_theirs(ingress, egress):
    return [*ingress, "theirs"], [*egress, "theirs"]


def links_of(pid):
    found = set()
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            found |= set(map(int, re.findall(r"^link_id:\s+(\d+)", path.read_text(), re.M)))
    return found


def set_limit(folder):
    command("ip address replace 192.0.2.1/24 dev nic0")
    return run("limit", "set", "--dst", "192.0.2.2", "--rate", "8mbit",
               "--control-socket", folder / "control")


@each_hook
def test_a_program_that_was_there_first_hides_nothing(hook, cable):
    with tcx.chain_enders("nic0"):
        with Watch("-i", "nic0", "--hook", hook) as watch:
            exchange(cable)
            report = watch.report()
        assert chains() == (["theirs"], ["theirs"])
    assert (requests_and_responses(report), report["warnings"]) == ((5, 5), [])
    assert report["source"]["interfaces"] == [{"name": "nic0", "hook": hook}]


def test_a_program_that_is_put_ahead_is_overtaken(folder, cable):
    with Agent(folder, "-i", "nic0") as agent:
        descriptors = agent.descriptors()
        with tcx.chain_enders("nic0"):
            agent.wait_for_log("nic0 had a tcx program put ahead of ours")
            wait_until(lambda: chains() == ahead_of_theirs(["rdmascope_in"], ["rdmascope_out"]),
                       "both programs to move up")
            exchange(cable)
            agent.wait_for_packets(10)
        assert agent.descriptors() == descriptors


def test_control_moves_up_between_updates(folder, cable):
    with Site(cable, 4, folder / "control") as site, tcx.chain_enders("nic0"):
        with controlling(folder, "-i", "nic0", "--interval", 100) as agent:
            assert chains() == ahead_of_theirs(*OURS)
            group = site.create(site.members(2))
            group.write(0)
            with tcx.chain_enders("nic0"):
                wait_until(lambda: [names[0] for names in chains()] ==
                           ["rdmascope_admit", "rdmascope_pace"], "control to move up")
                group.write(1)
                report = json.loads(agent.finish(signal.SIGTERM).splitlines()[-1])
    assert "ahead of the control programs" in report["warnings"][-1]


@pytest.mark.parametrize("watch_first", [True, False], ids=["watch first", "agent first"])
def test_two_processes_keep_our_order_and_then_rest(folder, cable, watch_first):
    def links():
        return links_of(watch.process.pid) | links_of(agent.process.pid)

    both = (["rdmascope_in", *OURS[0]], [*OURS[1], "rdmascope_out"])
    (folder / "watcher").mkdir()
    with contextlib.ExitStack() as stack:
        starts = [lambda: Agent(folder / "watcher", "-i", "nic0"),
                  lambda: controlling(folder, "-i", "nic0", "--interval", 0.02)]
        order = 1 if watch_first else -1
        watch, agent = [stack.enter_context(start()) for start in starts[::order]][::order]
        assert chains() == both
        stack.enter_context(tcx.chain_enders("nic0"))
        wait_until(lambda: chains() == ahead_of_theirs(*both), "all to move up")
        wait_until(lambda: len(links()) == 6, "the old links to close")
        settled = links()
        for count in (1, 2, 3):
            exchange(cable, qpn=20 + count)
            watch.wait_for_packets(10 * count)
        assert links() == settled


def test_links_that_somebody_detaches_are_put_back(folder, cable):
    with controlling(folder, "-i", "nic0", "--interval", 0.02) as agent:
        agent.process.send_signal(signal.SIGSTOP)
        for link in links_of(agent.process.pid):
            command(f"bpftool link detach id {link}")
        assert chains() == ([], [])
        agent.process.send_signal(signal.SIGCONT)
        agent.wait_for_log("nic0 has had our tc hooks removed")
        wait_until(lambda: chains() == OURS, "the hooks")


def test_detach_spares_a_running_agent_and_a_kill_leaves_no_hook(folder, cable):
    with Site(cable, 4, folder / "control") as site, controlling(folder, "-i", "nic0") as agent:
        group = site.create(site.members(1))
        assert output("detach") == "nic0: left 4 hooks of an rdmascope that is running\n"
        assert site.group_address in command("ip neighbour")
        group.write(0)
        agent.finish(signal.SIGKILL, -signal.SIGKILL)
        assert cable.near.hooks() == {}
        output("detach")
        assert site.group_address not in command("ip neighbour")


@pytest.mark.parametrize("qdisc", ["ingress", "egress_block 7 clsact"])
def test_a_qdisc_that_refuses_filters_is_no_obstacle(qdisc, cable):
    command(f"tc qdisc add dev nic0 {qdisc}")
    with Watch("-i", "nic0") as watch:
        exchange(cable)
        assert requests_and_responses(watch.report()) == (5, 5)


def test_filters_behind_a_tcx_program_say_so_and_take_no_limit(folder, cable):
    with controlling(folder, "-i", "nic0", "--hook", "clsact", "--interval", 0.02) as agent:
        assert chains() == ([], [])
        with tcx.chain_enders("nic0"):
            assert_refused(set_limit(folder), REFUSED, "tcx programs", "leave out --hook clsact")
            agent.wait_for_log("nic0 has tcx programs that run before ours")
        assert_refused(set_limit(folder), REFUSED, "does not have the fq qdisc")
        agent.finish(signal.SIGTERM)
        assert agent.log().count("run before ours") == 1


def test_a_full_chain_is_refused(cable):
    with contextlib.ExitStack() as stack:
        for _ in range(tcx.LONGEST_CHAIN):
            stack.enter_context(tcx.chain_enders("nic0"))
        assert_refused(run("watch", "-i", "nic0", "--duration", 0.05), REFUSED,
                       "as many tcx programs")
