# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The agent over time: being killed, and interfaces that come and go."""

import signal

import pytest

from namespace import Cable, command
from product import REFUSED, UNPRIVILEGED, assert_refused, output, run
from watching import AS_FILTERS, Agent, each_kind_of_hook, exchange


def leave_orphans(folder, cable):
    with Agent(folder, "-i", "nic0", *AS_FILTERS) as agent:
        agent.finish(signal.SIGKILL, -signal.SIGKILL)
    assert "rdmascope" in cable.near.filters("egress")


def test_detach_removes_what_a_killed_agent_left(tmp_path, cable):
    leave_orphans(tmp_path, cable)
    assert_refused(run("detach", under=UNPRIVILEGED), REFUSED, "root")
    assert "nic0: removed" in output("detach")
    assert cable.near.hooks() == {}
    assert "No hooks" in output("detach", "-i", "nic0")


def test_detach_leaves_a_qdisc_that_was_there_before(tmp_path, cable):
    command("tc qdisc add dev nic0 clsact")
    leave_orphans(tmp_path, cable)
    output("detach")
    assert cable.near.hooks() == {"qdiscs": ["clsact"]}


@pytest.mark.parametrize("hook", ["tc", "clsact"])
def test_a_restart_takes_over_and_detach_leaves_it_running(tmp_path, cable, hook):
    leave_orphans(tmp_path, cable)
    with Agent(tmp_path, "-i", "nic0", "--hook", hook) as agent:
        assert "nic0: left 2 hooks" in output("detach")
        exchange(cable)
        agent.wait_for_packets(10)
        agent.finish(signal.SIGTERM)
    assert cable.near.hooks() == {}


@each_kind_of_hook
def test_an_interface_is_watched_whenever_it_is_there(tmp_path, hook):
    (tmp_path / "conf").write_text("interface = nic0\n")
    with Agent(tmp_path, "--config", tmp_path / "conf", "--hook", hook) as agent:
        agent.wait_for_log("nic0 is not there; waiting")
        for life in (1, 2):
            with Cable("nic0") as cable:
                agent.wait_for_interfaces("nic0")
                exchange(cable, qpn=life + 20)
                agent.wait_for_packets(10 * life)
            command("ip link delete nic0")
            agent.wait_for_interfaces()
        agent.finish(signal.SIGTERM)


def test_a_reload_moves_the_hooks(tmp_path, cable, other_cable):
    config = tmp_path / "conf"
    config.write_text("interface = nic0\n")
    with Agent(tmp_path, "--config", config) as agent:
        exchange(cable)
        config.write_text("interface = nic1\n")
        agent.process.send_signal(signal.SIGHUP)
        agent.wait_for_interfaces("nic1")
        assert cable.near.hooks() == {}
        exchange(other_cable, qpn=18)
        agent.wait_for_packets(20)
        agent.finish(signal.SIGTERM)
    assert other_cable.near.hooks() == {}


@pytest.mark.parametrize("removal", ["qdisc del dev nic0 clsact", "filter del dev nic0 egress"])
def test_filters_that_somebody_removes_are_put_back(tmp_path, cable, removal):
    with Agent(tmp_path, "-i", "nic0", *AS_FILTERS) as agent:
        command(f"tc {removal}")
        agent.wait_for_log("nic0 is watched from now on")
        exchange(cable)
        agent.wait_for_packets(10)
        agent.finish(signal.SIGTERM)
    assert cable.near.hooks() == {}
