# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What 'rdmascope run' says at its end about a verbs program. test_run.py has other programs."""

import errno
import re
import signal

import pytest

from mock_agent import BY_ACKS, BY_TC, ENROL, NO_ACTUATOR
from product import wait_until
from puppet import SEND, UC, WRITE
from shim_scenarios import enrolled_pair


def closing_line(puppet, status=0):
    assert "enrolled" not in puppet.finish(status)
    return puppet.closing_line


def test_the_actuators_and_the_time_held(start, agent):
    puppet = start(run=[])
    one, other = enrolled_pair(puppet, agent)
    one.tell(1000, BY_TC, throttled_ns=1_250_000_000)
    other.tell(1000, BY_ACKS, throttled_ns=500_000_000)
    puppet.destroy(0)
    assert closing_line(puppet) == "2 QPs enrolled; senders held by tc and acks for 1.75 s"


def test_the_time_for_which_posts_were_held(start, agent):
    puppet = start(run=["--hold"])
    sender, _ = enrolled_pair(puppet, agent)
    sender.grant()
    puppet.send(0, SEND, 1, 1, 1)
    held_ns = sender.held_ns
    found = re.fullmatch(r"2 QPs enrolled; posts held for ([\d.]+) (m?s)", closing_line(puppet))
    assert float(found[1]) * {"ms": 1e6, "s": 1e9}[found[2]] == pytest.approx(held_ns, rel=0.01)


@pytest.mark.parametrize("options, act, words", [
    ([], lambda puppet, one, other: None, "no SEND or WRITE with an immediate arrived"),
    ([], lambda puppet, one, other: other.tell(1, NO_ACTUATOR), "there was no actuator: run an"),
    # On a hardware NIC the agent does not even see it arrive.
    ([], lambda puppet, one, other: (puppet.send(0, SEND, 1), puppet.poll(1)), "no actuator"),
    ([], lambda puppet, one, other: (one.tell(1, BY_TC), other.tell(1, NO_ACTUATOR)),
     "held by tc for 0 ns, but 1 QP had no actuator"),
    ([], lambda puppet, one, other: other.tell(1, NO_ACTUATOR, dry_run=True), "--dry-run"),
    (["--hold"], lambda puppet, one, other: puppet.send(0, SEND, 1), "no grant came"),
    (["--hold"], lambda puppet, one, other: (one.grant(covers_writes=False),
                                             puppet.send(0, WRITE, 1)), "plain WRITEs"),
], ids=["idle", "no-actuator", "unseen", "one-of-two", "dry-run", "no-grant", "writes"])
def test_why_nothing_was_held(start, agent, options, act, words):
    puppet = start(run=options)
    act(puppet, *enrolled_pair(puppet, agent))
    assert closing_line(puppet).startswith("2 QPs enrolled; ") and words in puppet.closing_line


def test_no_rc_qp(start):
    puppet = start(run=[])
    puppet.create(0, UC)
    puppet.connect(0, 0)
    assert closing_line(puppet).startswith("no QP was enrolled: the program connected no RC QP")


def test_infiniband(start):
    puppet = start(run=[], device="infiniband")
    puppet.pair(0, 1)
    assert closing_line(puppet).startswith("no QP was enrolled: QP 17 of fake0 is on InfiniBand")


def test_a_refusal_is_counted_and_stays_text(start, agent):
    agent.refusals = {(ENROL, 18): (errno.EPERM, "not\x1b[2J yours")}
    puppet = start(run=[])
    puppet.pair(0, 1)
    assert re.fullmatch(r"1 QP enrolled; .*; 1 QP not enrolled: not\?\[2J yours",
                        closing_line(puppet))


def test_children_are_counted_once(start, agent):
    puppet = start(run=[], through=["sh", "-c", '"$@"; exit 7', "sh"])
    _, parents = enrolled_pair(puppet, agent)
    parents.tell(1, BY_TC, throttled_ns=10**9)
    puppet.go_on_in_child()
    _, childs = enrolled_pair(puppet, agent, 2)
    childs.tell(1, BY_TC, throttled_ns=2 * 10**9)
    assert closing_line(puppet, 7) == "4 QPs enrolled; senders held by tc for 3.00 s"


def test_a_program_that_is_killed(start, agent):
    puppet = start(run=[])
    _, receiver = enrolled_pair(puppet, agent)
    receiver.tell(1, BY_TC, throttled_ns=10**9)
    # The review that asks for this loan is long after the first that saw the statement.
    wait_until(lambda: receiver.stuck, "a review")
    puppet.process.kill()
    assert closing_line(puppet, -signal.SIGKILL) == "2 QPs enrolled; senders held by tc for 1.00 s"
