# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What the shim must make of a program's calls, on any provider.

Each scenario takes a puppet that runs under 'rdmascope run --hold', and the mock agent. As a
program, `shim_scenarios.py RDMASCOPE PUPPET GID_INDEX` plays them all on the real device.
"""

import sys

from mock_agent import HOLDS_POSTS, RECEIVES, MockAgent
from puppet import ERROR, READ, RESET, SEND, WRITE, WRITE_WITH_IMM, Puppet

STYLES = ([], ["extended"], ["srq"], ["extended", "srq"])


def enrolled_pair(puppet, agent, first=0):
    return [agent.enrolled[qpn] for qpn in puppet.pair(first, first + 1)]


def each_repost_returns_the_oldest_message(puppet, agent, style):
    _, receiver = enrolled_pair(puppet, agent)
    assert receiver.roles == RECEIVES | HOLDS_POSTS
    puppet.receive(1, 1, 1, 1, 1)
    assert puppet.send(0, SEND, 1, 20, 300) == 3
    assert puppet.send(0, WRITE, 7) == puppet.send(0, WRITE_WITH_IMM, 4000) == 1
    assert (puppet.poll(4), receiver.processed) == (4, 0)
    assert (puppet.receive(1, 1), receiver.processed) == (1, 1)
    assert (puppet.receive(1, 2), receiver.processed) == (0, 1)
    assert (puppet.receive(1, 1, 1, 2, 1), receiver.processed) == (2, 321)
    assert (puppet.receive(1, 1, 1), receiver.processed) == (2, 4321)


def a_poll_returns_what_was_polled_before(puppet, agent, style):
    """Whether the program re-posts each buffer, has stopped, or is saving up a batch."""
    _, receiver = enrolled_pair(puppet, agent)
    puppet.receive(1, *[1] * 5)
    puppet.send(0, SEND, 1, 20, 300)
    assert (puppet.poll(2), receiver.processed) == (2, 0)
    assert (puppet.receive(1, 1), receiver.processed) == (1, 1)
    assert (puppet.poll(1), receiver.processed) == (1, 21)
    assert (puppet.poll(1), receiver.processed) == (0, 321)
    puppet.send(0, SEND, 4000)
    assert (puppet.poll(1), puppet.poll(1), receiver.processed) == (1, 0, 4321)


def credits_go_back_to_the_qp_that_used_them(puppet, agent, style):
    (_, one), (_, other) = enrolled_pair(puppet, agent), enrolled_pair(puppet, agent, 2)
    puppet.receive(1, 1, 1)
    puppet.receive(3, 1, 1)
    for slot, size in (0, 1), (2, 20), (0, 300), (2, 4000):
        puppet.send(slot, SEND, size)
    assert puppet.poll(4) == 4
    puppet.receive(3, 1)
    assert (one.processed, other.processed) == ((1, 0) if "srq" in style else (0, 20))
    assert (puppet.destroy(1), agent.gone[one.qpn]["processed"]) == (0, 301)
    puppet.receive(3, 1, 1)
    assert other.processed == (20 if "srq" in style else 4020)


def posts_are_counted_if_they_went(puppet, agent, style):
    sender, _ = enrolled_pair(puppet, agent)
    puppet.receive(1, *[1] * 8)
    went = 0 if "extended" in style else 1
    # With no grant a list goes whole, and without credit one request at a time.
    for times in 1, 2:
        assert puppet.send(0, SEND, 1, 20) == puppet.send(0, WRITE, 5, 60) == 2
        assert puppet.send(0, WRITE_WITH_IMM, 300) == puppet.send(0, READ, 999) == 1
        assert puppet.send(0, SEND, 4000, -999, 999) == went
        assert (sender.completing, sender.silent) == (times * (321 + went * 4000), times * 65)
        sender.grant(rate=10**9)
    assert puppet.poll(6 + 2 * went) == 6 + 2 * went


def a_qp_is_withdrawn_when_it_stops(puppet, agent, style):
    first, second = puppet.pair(0, 1)
    assert (puppet.modify(0, ERROR), puppet.modify(1, RESET)) == (0, 0)
    assert not {first, second} & set(agent.enrolled)
    assert (puppet.modify(0, RESET), puppet.connect(0, 1), puppet.connect(1, 0)) == (0, 0, 0)
    puppet.receive(1, 1)
    assert (puppet.send(0, SEND, 50), puppet.poll(1), puppet.receive(1, 1)) == (1, 1, 1)
    assert (agent.enrolled[first].completing, agent.enrolled[second].processed) == (50, 50)


SCENARIOS = (
    each_repost_returns_the_oldest_message, a_poll_returns_what_was_polled_before,
    credits_go_back_to_the_qp_that_used_them, posts_are_counted_if_they_went,
    a_qp_is_withdrawn_when_it_stops,
)

# Starting a program is slow in a guest, so each scenario is played in one or two styles.
ON_A_REAL_DEVICE = (
    (each_repost_returns_the_oldest_message, []),
    (a_poll_returns_what_was_polled_before, ["extended"]),
    (credits_go_back_to_the_qp_that_used_them, ["extended", "srq"]),
    (posts_are_counted_if_they_went, ["extended"]),
    (a_qp_is_withdrawn_when_it_stops, []),
)

if __name__ == "__main__":
    rdmascope, *program = sys.argv[1:]
    with MockAgent("/tmp/scenarios.sock") as mock:
        for scenario, how in ON_A_REAL_DEVICE:
            with Puppet([rdmascope, "run", "--hold", "--", *program, *how], mock.path) as played:
                scenario(played, mock, how)
                assert played.finish() == ""
            print("passed", scenario.__name__, *how)
