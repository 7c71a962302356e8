# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Whatever descriptors a client passes, the agent goes on answering the others."""

import contextlib
import errno
import fcntl
import os
import signal
import socket
from pathlib import Path

import pytest

from controlling import (CREATE_GROUP, NOBODY, OFFER_TABLE, SHARE_ACCOUNTS, WITHDRAW, ask,
                         connection, controlling, hear, memory, request)
from product import wait_until
from stuck_files import Sink, silent_file


@pytest.fixture
def agent(folder):
    with controlling(folder, "--socket", folder / "snapshot") as started:
        yield started


@pytest.fixture
def sink(network):
    with Sink() as made:
        yield made


def threads(agent, name):
    """That file of each."""
    texts = []
    for thread in Path(f"/proc/{agent.process.pid}/task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            texts.append((thread / name).read_text())
    return texts


def closers(agent):
    return threads(agent, "comm").count("closer\n")


@contextlib.contextmanager
def paused(agent):
    """So that the test's own copies are closed first, and the agent's are the last."""
    agent.process.send_signal(signal.SIGSTOP)
    wait_until(lambda: all("\nState:\tT" in status for status in threads(agent, "status")),
               "the agent to stop")
    yield
    agent.process.send_signal(signal.SIGCONT)


def send(client, message, *files):
    socket.send_fds(client, [message], [file.fileno() for file in files])
    for file in files:
        file.close()


def is_taken(folder, uid):
    with connection(folder, uid) as client, memory() as passed:
        return ask(client, SHARE_ACCOUNTS, passed=passed) == (0, "")


def assert_answers(folder):
    """Twice, since the first may be heard ahead of what was to block it."""
    for _ in range(2):
        assert is_taken(folder, 1)
        with connection(folder, 0, "snapshot", socket.SOCK_STREAM) as reader:
            reader.send(b"snapshot\n")
            assert reader.recv(1) == b"{"


def passed_alone(folder, sink):
    with connection(folder, NOBODY) as client:
        send(client, request(SHARE_ACCOUNTS), sink.lingering())


def passed_as_surplus(folder, sink):
    with connection(folder, NOBODY) as client:
        send(client, request(SHARE_ACCOUNTS), open(os.devnull), sink.lingering(), sink.lingering())


def queued_behind_the_end(folder, sink):
    with connection(folder, NOBODY) as client:
        client.send(b"")
        for _ in range(3):
            send(client, request(WITHDRAW), sink.lingering())


def queued_on_a_socket_that_is_passed(folder, sink):
    near, far = socket.socketpair()
    with connection(folder, NOBODY) as client, near:
        send(near, b"x", sink.lingering())
        send(client, request(SHARE_ACCOUNTS), far)


def passed_by_a_stranger_to_the_snapshot_socket(folder, sink, uid=NOBODY):
    with connection(folder, uid, "snapshot", socket.SOCK_STREAM) as client:
        send(client, b"snapshot\n", sink.lingering())


def passed_by_a_reader_to_the_snapshot_socket(folder, sink):
    passed_by_a_stranger_to_the_snapshot_socket(folder, sink, 0)


@pytest.mark.parametrize("how", [
    passed_alone, passed_as_surplus, queued_behind_the_end, queued_on_a_socket_that_is_passed,
    passed_by_a_stranger_to_the_snapshot_socket, passed_by_a_reader_to_the_snapshot_socket,
])
def test_a_socket_that_lingers_holds_up_nobody(folder, agent, sink, how):
    assert_answers(folder)
    descriptors = agent.descriptors()
    with paused(agent):
        how(folder, sink)
    assert_answers(folder)
    wait_until(lambda: not closers(agent) and agent.descriptors() <= descriptors,
               "all to be closed")
    agent.finish(signal.SIGTERM)


def test_a_socket_that_lingers_does_not_hold_up_the_exit(folder, agent, sink):
    with paused(agent):
        for _ in range(20):
            passed_alone(folder, sink)
            passed_by_a_stranger_to_the_snapshot_socket(folder, sink)
        agent.process.send_signal(signal.SIGTERM)
    agent.finish()


def test_surplus_descriptors_are_refused(folder, agent):
    with connection(folder, NOBODY) as client, memory() as passed:
        error, text = ask(client, SHARE_ACCOUNTS, passed=passed * 2)
        assert error == errno.ETOOMANYREFS and "one at most" in text


def test_a_silent_file_system_holds_up_only_its_user(folder, agent):
    with silent_file(folder) as fd, connection(folder, NOBODY) as client:
        errors = [ask(client, kind, passed=[fd])[0]
                  for kind in (SHARE_ACCOUNTS, CREATE_GROUP, OFFER_TABLE, WITHDRAW) * 2]
        assert errors == [errno.EINVAL, errno.EINVAL, errno.EPERM, 0] * 2
        error, text = ask(client, SHARE_ACCOUNTS, passed=[fd])
        assert error == errno.EDQUOT and "do not close" in text
        for _ in range(50):
            with connection(folder, NOBODY) as again:
                socket.send_fds(again, [request(SHARE_ACCOUNTS)], [fd])
                assert hear(again)[0] == errno.EDQUOT
        assert_answers(folder)
        wait_until(lambda: closers(agent) == 8, "no more threads than are stuck")
    wait_until(lambda: is_taken(folder, NOBODY), "the user to be forgiven")


@pytest.mark.parametrize("how", [{"size": 1 << 30}, {"seals": fcntl.F_SEAL_SHRINK}],
                         ids=["large", "growing"])
def test_memory_that_could_take_long_to_free_is_not_kept(folder, agent, how):
    with connection(folder, NOBODY) as client, memory(**how) as passed:
        assert ask(client, SHARE_ACCOUNTS, passed=passed)[0] == errno.EINVAL
