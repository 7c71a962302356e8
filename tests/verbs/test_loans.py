# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""A consumer that cannot return credits asks for a loan, and one that is only slow does not.

In each test QP 0 sends, and QP 1 receives. The mock agent says what has arrived.
"""

import time

import pytest

from product import wait_until
from puppet import FOR_RECEIVING, FOR_SENDING, NOWAIT, SEND, WRITE
from shim_scenarios import STYLES, enrolled_pair

ARRIVED = 1 << 30
# Several of the library's reviews.
WHILE_SECONDS = 0.4
# Bytes a second, at which a post of 1,000 bytes waits for 25 ms.
RATE = 40_000


@pytest.fixture
def library(start, agent):
    puppet = start()
    qpns = puppet.pair(0, 1)
    puppet.open_agent()
    assert (puppet.open_credits(0, FOR_SENDING), puppet.open_credits(1, FOR_RECEIVING)) == (0, 0)
    return puppet, *(agent.enrolled[qpn] for qpn in qpns)


def lends_during(receiver, step):
    """Each step must process something, so that the consumer never counts as stopped."""
    step()
    receiver.tell(ARRIVED)
    wait_until(lambda: step() and receiver.stuck, "a loan")


def lends_nothing_during(receiver, step, seconds=WHILE_SECONDS):
    step()
    receiver.tell(ARRIVED)
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        step()
        time.sleep(0.01)
        assert not receiver.stuck


@pytest.mark.parametrize("style", STYLES, ids=lambda style: "-".join(style) or "plain")
def test_a_thread_whose_posts_are_held_frees_its_own_sender(start, agent, style):
    puppet = start(*style, run=["--hold"])
    sender, receiver = enrolled_pair(puppet, agent)
    sender.grant(rate=RATE)
    lends_during(receiver, lambda: puppet.send(0, SEND, 1000) and puppet.poll(1))


def test_so_does_one_that_spins_on_a_sends_completion(start, agent):
    puppet = start(run=[])
    _, receiver = enrolled_pair(puppet, agent)
    lends_during(receiver, lambda: puppet.send(0, SEND, 1) and puppet.poll(1)
                 and not puppet.await_send(5_000_000))


def test_so_does_one_that_waits_for_credits_until_it_works_again(library):
    puppet, sender, receiver = library
    sender.grant(rate=RATE)
    lends_during(receiver, lambda: not puppet.return_credits(1, 1)
                 and not puppet.take_credits(0, SEND, 1000, 0, 2))
    wait_until(lambda: not puppet.return_credits(1, 1) and not receiver.stuck, "the loan to end")


def test_so_does_one_that_keeps_asking(library):
    puppet, sender, receiver = library
    sender.grant(rate=RATE)

    def step():
        while puppet.take_credits(0, WRITE, 1000, NOWAIT, 1):
            pass
        return not puppet.return_credits(1, 1)

    lends_during(receiver, step)


def test_a_thread_at_its_floor_may_be_holding_up_any_other(library):
    puppet, sender, receiver = library
    sender.grant()
    lends_during(receiver, lambda: not puppet.return_credits(1, 1)
                 and not puppet.take_credits_in_worker(0, SEND, 1000, 0, 1))


def test_a_consumer_that_processes_nothing_lets_go(start, agent):
    """It may be waiting for its sender some other way, or reading its CQ behind the shim's back."""
    puppet = start(run=[])
    _, receiver = enrolled_pair(puppet, agent)
    receiver.tell(ARRIVED)
    wait_until(lambda: receiver.stuck, "a loan")


def test_a_slow_consumer_lends_nothing(library):
    puppet, _, receiver = library
    lends_nothing_during(receiver, lambda: puppet.return_credits(1, 1), seconds=1.5)


def test_nor_does_one_whose_posts_are_held_only_briefly(library):
    puppet, sender, receiver = library
    sender.grant(rate=10 * RATE)
    lends_nothing_during(receiver, lambda: (puppet.return_credits(1, 1),
                                            puppet.take_credits(0, SEND, 100, 0, 2)))
