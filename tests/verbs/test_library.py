# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""librdmascope's calls, against a mock agent."""

import errno
import re
import signal
import subprocess
from pathlib import Path

import pytest

from mock_agent import (
    ACCOUNTS, ENROL, HOLDS_POSTS, RECEIVES, RECEIVES_WRITES, SHARE_ACCOUNTS,
)
from product import CHECKOUT, RDMASCOPE, wait_until
from puppet import (
    ERROR, FOR_RECEIVING, FOR_SENDING, FOR_WRITES, NOWAIT, RC, READ, SEND, UC, WRITE,
    WRITE_WITH_IMM,
)

LIBRARY = RDMASCOPE.parent / "librdmascope.so.1"


@pytest.fixture
def puppet(start):
    started = start()
    started.qpns = started.pair(0, 1)
    assert started.open_agent() == 0
    return started


@pytest.fixture
def sender(puppet, agent):
    assert puppet.open_credits(0, FOR_SENDING) == 0
    return agent.enrolled[puppet.qpns[0]]


def test_it_exports_the_header_and_needs_only_rdma_core():
    header = (CHECKOUT / "include/rdmascope.h").read_text()
    dump = subprocess.check_output(["objdump", "-pT", LIBRARY], text=True)
    exported = re.findall(r"DF \.text.* (\w+)$", dump, re.M)
    assert set(exported) == set(re.findall(r"^(?:\w.*\b)?(rscope_\w+)\(", header, re.M))
    needed = set(re.findall(r"NEEDED +(\w+)", dump))
    assert needed - {"libasan", "libubsan", "libc", "ld"} == {"libibverbs", "librdmacm"}


@pytest.mark.parametrize("flags, roles", [
    (FOR_RECEIVING, RECEIVES),
    (FOR_WRITES, RECEIVES | RECEIVES_WRITES),
    (FOR_SENDING | FOR_RECEIVING, HOLDS_POSTS | RECEIVES),
])
def test_a_qp_is_enrolled_and_withdrawn(puppet, agent, flags, roles):
    assert puppet.open_credits(1, flags) == 0
    (got,) = agent.enrolled.values()
    assert (got.device, got.port, got.gid_index, got.qpn, got.peer, got.roles) == (
        "fake0", 1, 1, puppet.qpns[1], "::ffff:192.0.2.1", roles
    )
    puppet.return_credits(1, 5)
    puppet.return_credits(1, 1 << 33)
    assert got.processed == 5 + (1 << 33)
    assert puppet.close_agent() == errno.EBUSY
    assert (puppet.close_credits(1), agent.enrolled) == (0, {})
    assert (puppet.close_agent(), puppet.finish()) == (0, "")


def test_no_agent(start, agent):
    agent.stop()
    puppet = start()
    assert puppet.open_agent() == errno.ENOENT
    assert agent.path in puppet.complaint and "agent --control" in puppet.complaint
    assert puppet.finish() == ""


def test_the_agents_refusals_are_passed_on(start, agent):
    puppet = start()
    puppet.pair(0, 1)
    agent.refusals = {SHARE_ACCOUNTS: (errno.EDQUOT, "too many")}
    assert (puppet.open_agent(), puppet.complaint) == (errno.EDQUOT, "too many")
    agent.refusals = {ENROL: (errno.EPERM, "not yours")}
    assert puppet.open_agent() == 0
    assert (puppet.open_credits(0, FOR_RECEIVING), puppet.complaint) == (errno.EPERM, "not yours")
    assert (puppet.close_agent(), puppet.finish()) == (0, "")


def test_unfit_qps_and_flags_are_refused(puppet, agent):
    puppet.create(2, UC)
    puppet.create(3, RC)
    puppet.modify(1, ERROR)
    for slot, flags, code, remedy in [
        (2, FOR_RECEIVING, errno.EOPNOTSUPP, "IBV_QPT_RC"),
        (3, FOR_RECEIVING, errno.ENOTCONN, "RTR"),
        (1, FOR_RECEIVING, errno.ENOTCONN, "RTR"),
        (0, 0, errno.EINVAL, "RSCOPE_CREDITS_"),
        (0, 9, errno.EINVAL, "RSCOPE_CREDITS_"),
    ]:
        assert puppet.open_credits(slot, flags) == code
        assert remedy in puppet.complaint
    assert agent.enrolled == {}


@pytest.mark.parametrize("how, code, words", [
    ({"gid_index": 0}, errno.EOPNOTSUPP, "RoCE v2"),
    ({"device": "infiniband"}, errno.EOPNOTSUPP, "is on InfiniBand"),
    ({"device": "irdma"}, errno.EDESTADDRREQ, "RDMA CM"),
], ids=["roce-v1", "infiniband", "no-path"])
def test_a_qp_with_no_known_roce_v2_path_is_refused(start, how, code, words):
    puppet = start(**how)
    puppet.pair(0, 1)
    assert (puppet.open_agent(), puppet.open_credits(0, FOR_RECEIVING)) == (0, code)
    assert words in puppet.complaint


def test_the_caller_gives_a_path_that_the_driver_does_not(start, agent):
    puppet = start(device="irdma", gid_index=3)
    qpn, _ = puppet.pair(0, 1)
    assert (puppet.open_agent(), puppet.open_credits_on(0, FOR_RECEIVING)) == (0, 0)
    assert (agent.enrolled[qpn].gid_index, agent.enrolled[qpn].peer) == (3, "::ffff:192.0.2.1")


def test_a_driver_that_tells_no_port(start, agent):
    puppet = start(device="bnxt_re")
    qpn, _ = puppet.pair(0, 1)
    assert (puppet.open_agent(), puppet.open_credits(0, FOR_RECEIVING)) == (0, 0)
    assert agent.enrolled[qpn].port == 1


def test_accounts_run_out_and_are_reused_from_zero(puppet, agent):
    for slot in range(2, ACCOUNTS + 2, 2):
        puppet.pair(slot, slot + 1)
    for slot in range(1, ACCOUNTS + 1):
        assert puppet.open_credits(slot, FOR_RECEIVING) == 0
    assert {each.account for each in agent.enrolled.values()} == set(range(ACCOUNTS))
    assert puppet.open_credits(0, FOR_RECEIVING) == errno.ENOSPC
    puppet.return_credits(9, 100)
    assert (puppet.close_credits(9), puppet.open_credits(0, FOR_RECEIVING)) == (0, 0)
    assert agent.enrolled[puppet.qpns[0]].processed == 0


def test_a_new_agent_gets_what_is_open_with_its_counts(puppet, agent):
    refused, kept = puppet.qpns
    closed, late = puppet.pair(2, 3)
    for slot in 0, 1, 2:
        assert puppet.open_credits(slot, FOR_RECEIVING) == 0
    puppet.return_credits(1, 100)
    agent.stop()
    puppet.return_credits(1, 20)
    assert (puppet.close_credits(2), puppet.open_credits(3, FOR_SENDING)) == (0, 0)
    agent.refusals = {(ENROL, refused): (errno.EPERM, "gone")}
    agent.start()
    wait_until(lambda: late in agent.enrolled, "the enrolments")
    assert (set(agent.enrolled), agent.enrolled[kept].processed) == ({kept, late}, 120)
    assert (puppet.close_credits(1), set(agent.enrolled)) == (0, {late})


def test_a_child_cannot_disturb_its_parent(puppet, agent, sender):
    assert puppet.close_in_child(0) == errno.EBADF
    assert puppet.open_credits(1, FOR_RECEIVING) == 0
    assert agent.enrolled[sender.qpn] is sender and len(agent.enrolled) == 2


def test_its_thread_takes_no_signals(puppet):
    tasks = Path(f"/proc/{puppet.process.pid}/task")
    (keeper,) = (task for task in tasks.iterdir() if task.name != str(puppet.process.pid))

    def blocked():
        return int(re.search(r"SigBlk:\s(\w+)", (keeper / "status").read_text())[1], 16)

    assert all(blocked() >> (number - 1) & 1 for number in (signal.SIGINT, signal.SIGRTMAX))


def test_posts_are_counted_and_not_held_without_a_grant(puppet, sender):
    for opcode, size in (SEND, 1), (WRITE_WITH_IMM, 20), (WRITE, 300), (READ, 4000):
        assert puppet.take_credits(0, opcode, size, 0, 1000) == 0
    sender.grant(seconds=0)
    assert puppet.take_credits(0, SEND, 1, NOWAIT, 1000) == 0
    assert sender.counts() == {
        "processed": 0, "completing": 22000, "silent": 300000, "held_ns": 0, "held_posts": 0,
    }


def test_a_grant_admits_its_credit_and_then_holds(puppet, sender):
    for times in 1, 2:
        sender.grant(credit=10000)
        assert puppet.take_credits(0, SEND, 1000, NOWAIT, 10) == 0
        assert puppet.take_credits(0, WRITE, 1000, NOWAIT, 1000) == errno.EAGAIN
        assert (sender.completing, sender.held_posts) == (times * 10000, 0)
    assert puppet.take_credits(0, READ, 1000, NOWAIT, 1000) == 0


def test_plain_writes_are_free_unless_the_grant_covers_them(puppet, sender):
    sender.grant(credit=2000, covers_writes=False)
    assert puppet.take_credits(0, WRITE, 1000, NOWAIT, 1000) == 0
    assert puppet.take_credits(0, WRITE_WITH_IMM, 1000, NOWAIT, 3) == 0
    assert puppet.take_credits(0, WRITE, 1000, NOWAIT, 1000) == 0
    assert (sender.completing, sender.silent) == (3000, 2000000)


def test_posts_go_at_a_floor_rate_with_no_credit_at_all(puppet, sender):
    sender.grant()
    assert puppet.take_credits(0, SEND, 1 << 30, 0, 5) == 0
    assert sender.completing == 5 << 30 and 0 < sender.held_posts < 5 and sender.held_ns > 0


def test_taking_needs_the_role_and_known_flags(puppet, sender):
    assert puppet.open_credits(1, FOR_RECEIVING) == 0
    assert puppet.take_credits(1, SEND, 1, 0, 1) == errno.EINVAL
    assert "RSCOPE_CREDITS_SEND" in puppet.complaint
    assert (puppet.take_credits(0, SEND, 1, 2, 1), sender.completing) == (errno.EINVAL, 0)


@pytest.mark.parametrize("topic", ["indirect", "multicast"])
def test_on_scripted_qps(topic):
    cases = subprocess.run([RDMASCOPE.parent / f"tests/{topic}-cases"], timeout=60)
    assert cases.returncode == 0
