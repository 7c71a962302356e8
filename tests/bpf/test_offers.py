# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Several users' offers, on QPs that they have connected to one QP of one peer."""

import errno
import struct
import subprocess

import pytest

import frames
from product import PATIENCE_SECONDS, TOOLS, wait_until

TAG = 0xFF000000
PEER_QPN = 300
RIVAL, OWNER = 1001, 1002


@pytest.fixture
def ask(folder, cable):
    with subprocess.Popen([TOOLS / "offerer", "nic0", folder / "control"], text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as offerer:
        def answer(*words):
            print(*words, file=offerer.stdin, flush=True)
            return int(offerer.stdout.readline())

        yield answer
        offerer.stdin.close()
        assert offerer.wait(PATIENCE_SECONDS) == 0


def assert_followed(ask, cable, qpn, psn):
    """A write to the QP is awaited until its ACK leaves."""
    cable.far.send(frames.roce(frames.CLIENT, frames.SERVER, frames.WRITE_ONLY, qpn, psn,
                               struct.pack("!QII", 0, TAG, 4) + b"data"))
    cable.near.receive()
    wait_until(lambda: ask("awaited", qpn), "the write to be let in")
    cable.near.send(frames.roce(frames.SERVER, frames.CLIENT, frames.ACKNOWLEDGE, PEER_QPN, psn,
                                struct.pack("!I", frames.ACK << 24)))
    cable.far.receive()
    assert ask("awaited", qpn) == 0


def test_another_users_qp_neither_locks_an_offer_out_nor_takes_its_acks(ask, cable):
    assert ask("offer", RIVAL, "rxe0", 17, PEER_QPN) == 0
    assert ask("offer", OWNER, "rxe0", 18, PEER_QPN) == 0
    assert_followed(ask, cable, 18, 100)
    ask("revoke", 17)
    assert_followed(ask, cable, 18, 101)
    assert ask("offer", RIVAL, "rxe0", 19, PEER_QPN) == 0
    assert_followed(ask, cable, 18, 102)


def test_a_user_has_one_place_among_them(ask, cable):
    assert [ask("offer", RIVAL, "rxe0", qpn, PEER_QPN) for qpn in range(20, 30)] == [
        0, *[errno.EBUSY] * 9]
    assert ask("offer", OWNER, "rxe0", 18, PEER_QPN) == 0
    assert_followed(ask, cable, 18, 100)


def test_a_qp_of_another_device_does_not_replace_an_offer(ask, cable):
    assert ask("offer", OWNER, "rxe0", 18, PEER_QPN) == 0
    assert ask("offer", RIVAL, "rxe1", 18, PEER_QPN + 1) == errno.EBUSY
    assert_followed(ask, cable, 18, 100)


def test_a_qp_number_that_is_used_again_does(ask, cable):
    assert ask("offer", RIVAL, "rxe0", 18, PEER_QPN + 1) == 0
    assert ask("offer", OWNER, "rxe0", 18, PEER_QPN) == 0
    assert_followed(ask, cable, 18, 100)
