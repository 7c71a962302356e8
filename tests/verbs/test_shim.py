# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The preload shim, on the fake libibverbs."""

import errno
import socket

import pytest

from mock_agent import ENROL, HOLDS_POSTS, RECEIVES, RECEIVES_WRITES
from product import wait_until
from puppet import FOR_WRITES, SEND, UC, WRITE
from shim_scenarios import SCENARIOS, STYLES, enrolled_pair

each_style = pytest.mark.parametrize("style", STYLES, ids=lambda style: "-".join(style) or "plain")


@each_style
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_scenario(start, agent, scenario, style):
    puppet = start(*style, run=["--hold"])
    scenario(puppet, agent, style)
    assert (puppet.finish(), agent.enrolled) == ("", {})


def deliver(puppet, messages):
    """Of one byte each. The program has polled again after the last."""
    assert (puppet.send(0, SEND, *[1] * messages), puppet.poll(messages)) == (messages, messages)
    assert puppet.poll(1) == 0


@each_style
def test_workers_that_fall_behind_are_a_backlog_until_they_stop_reposting(start, agent, style):
    puppet = start(*style, run=[])
    _, receiver = enrolled_pair(puppet, agent)
    delivered = 0

    def fall_behind():
        """Each round puts them three further behind, of which the first shows only a habit."""
        nonlocal delivered
        puppet.receive_in_worker(1, *[1] * 14)
        for _ in range(3):
            deliver(puppet, 4)
            puppet.receive_in_worker(1, 1)
        deliver(puppet, 7)
        puppet.receive_in_worker(1, 1, 1)
        delivered += 19
        return delivered - receiver.processed == 6

    # The shim's patience can run out in the middle of a try, on a busy machine.
    wait_until(fall_behind, "a backlog of six")
    wait_until(lambda: puppet.poll(1) == 0 and receiver.processed == delivered, "the tail")


@pytest.mark.parametrize("repost", ["receive", "receive_in_worker"])
@pytest.mark.parametrize("never_reposted", [0, 5])
def test_reposting_in_batches_is_no_backlog(start, agent, repost, never_reposted):
    puppet = start(run=[])
    _, receiver = enrolled_pair(puppet, agent)
    deliver(puppet, 1 + never_reposted)
    getattr(puppet, repost)(1, 1)
    for batches in 1, 2, 3:
        deliver(puppet, 8)
        assert receiver.processed == 1 + never_reposted + 8 * batches
        getattr(puppet, repost)(1, *[1] * 8)


def test_more_messages_than_the_queue_holds_lose_no_credit(start, agent):
    puppet = start(run=[])
    _, receiver = enrolled_pair(puppet, agent)
    for _ in range(5):
        assert puppet.send(0, SEND, *[7] * 10) == 10
    assert (puppet.poll(50), receiver.processed) == (50, 7 * (50 - 16))
    assert (puppet.poll(1), receiver.processed) == (0, 7 * 50)


@each_style
def test_hold_keeps_posts_to_the_grant(start, agent, style):
    puppet = start(*style, run=["--hold"])
    sender, _ = enrolled_pair(puppet, agent)
    sender.grant(covers_writes=False)
    for _ in range(3):
        assert puppet.send(0, WRITE, 400, 400) == 2
    sender.grant(credit=1000)
    assert (puppet.send(0, WRITE, 400, 400), puppet.send(0, WRITE, 400)) == (2, 1)
    assert sender.held_posts == 0
    wait_until(lambda: puppet.send(0, WRITE, 400) and sender.held_posts, "a post to be held")


def test_without_hold_posts_are_left_alone(start, agent, monkeypatch):
    monkeypatch.setenv("RDMASCOPE_HOLD", "1")
    puppet = start(run=[])
    sender, _ = enrolled_pair(puppet, agent)
    sender.grant()
    assert puppet.send(0, WRITE, 400, 400, 400) == 3
    assert (sender.roles, sender.silent, sender.held_posts) == (RECEIVES, 0, 0)


@each_style
def test_qps_come_and_go_while_another_thread_polls(start, agent, style):
    puppet = start(*style, run=["--hold"])
    puppet.start_poller()
    for _ in range(50):
        sender, receiver = puppet.pair(0, 1)
        assert puppet.send(0, SEND, 10, 10, 10, 10) == 4
        assert (puppet.receive(1, 1), puppet.destroy(1), puppet.destroy(0)) == (1, 0, 0)
        assert agent.gone[sender]["completing"] == 40
        assert agent.gone[receiver]["processed"] in (0, 10, 20, 30, 40)
    assert (puppet.stop_poller(), puppet.finish()) == (0, "")


def test_other_kinds_of_qp_are_ignored(start, agent):
    puppet = start(run=[])
    puppet.create(0, UC)
    assert (puppet.connect(0, 0), agent.enrolled, puppet.finish()) == (0, {}, "")


@each_style
@pytest.mark.parametrize("trouble, cause", [
    (lambda agent: agent.stop(), "no agent"),
    (lambda agent: agent.refusals.update({ENROL: (errno.EPERM, "not yours")}), "not yours"),
], ids=["gone", "refusing"])
def test_a_failure_is_one_line_and_the_program_goes_on(start, agent, style, trouble, cause):
    puppet = start(*style, run=["--hold"])
    puppet.create(2, UC)
    trouble(agent)
    puppet.pair(0, 1)
    assert (puppet.send(0, SEND, 1, 2), puppet.poll(2), puppet.receive(1, 1)) == (2, 2, 1)
    (line,) = puppet.finish().splitlines()
    assert line.startswith("rdmascope: going on without rate control: ") and cause in line


def test_an_agent_that_hangs_is_not_tried_for_every_qp(start, agent):
    puppet = start(run=[])
    puppet.create(2, UC)
    agent.stop()
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(agent.path)
        listener.listen()
        puppet.pair(0, 1)
        listener.accept()[0].close()
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert "no answer" in puppet.finish()


@pytest.mark.parametrize("device", ["irdma", "bnxt_re"])
def test_drivers_that_do_not_tell_the_whole_path(start, agent, device):
    puppet = start(run=[], device=device, gid_index=3)
    puppet.pair(0, 1)
    assert [(qp.port, qp.gid_index, qp.peer) for qp in agent.enrolled.values()] == [
        (1, 3, "::ffff:192.0.2.1")] * 2
    assert puppet.finish() == ""


def test_a_qp_that_the_program_enrols_itself_is_left_to_it(start, agent):
    puppet = start(run=["--hold"])
    sender, receiver = puppet.pair(0, 1)
    assert (puppet.open_agent(), puppet.open_credits(1, FOR_WRITES)) == (0, 0)
    enrolments = []
    agent.stop()
    agent.on_enrol = enrolments.append
    agent.start()
    wait_until(lambda: len(agent.enrolled) == 2, "the new agent to hear of both")
    assert (puppet.close_credits(1), puppet.close_agent(), puppet.finish()) == (0, 0, "")
    assert sorted((qp.qpn, qp.roles) for qp in enrolments) == [
        (sender, RECEIVES | HOLDS_POSTS), (receiver, RECEIVES | RECEIVES_WRITES)]
    assert "1 QP left to the program's own calls" in puppet.closing_line
