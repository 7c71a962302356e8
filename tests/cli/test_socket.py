# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The agent's socket, and top on the other end of it."""

import contextlib
import grp
import json
import os
import signal
import socket
import tempfile
from pathlib import Path

import pytest

import frames
from product import LOSSY, PATIENCE_SECONDS, REFUSED, assert_refused, output, run, wait_until
from recorder import PipeRecorder, whole_lines

NOBODY = 65534
GROUP = grp.getgrnam("daemon")


@pytest.fixture
def path():
    """In a folder that other users can enter, and short enough for a socket."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Path(folder, "agent.sock")


@pytest.fixture
def agent(path, tmp_path):
    with PipeRecorder(tmp_path / "rdma.jsonl", "--socket", path, "--group", GROUP.gr_name) as made:
        made.play(frames.Connection(17).exchanges(5), 0)
        yield made


def connect(path):
    client = socket.socket(socket.AF_UNIX)
    client.settimeout(PATIENCE_SECONDS)
    client.connect(str(path))
    return client


def ask(path, request=b"snapshot\n"):
    with connect(path) as client, client.makefile("rb") as reply:
        with contextlib.suppress(BrokenPipeError):
            client.sendall(request)
        return json.loads(reply.readline())


def test_top_shows_the_agents_flows(agent, path):
    screen = output("top", "--socket", path, "--count", 1, "--interval", 0.01)
    assert "the agent" in screen
    assert any(line.split()[:4] == ["192.0.2.1", "17", "192.0.2.2", "4113"]
               for line in screen.splitlines())


def test_an_unknown_request_is_refused(agent, path):
    assert "snapshot" in ask(path, b"shutdown\n")["error"]


def ask_as(path, gid, groups):
    """In a child that has given up root. Returns whether it got a report."""
    child = os.fork()
    if not child:
        status = 2
        try:
            os.setgroups(groups)
            os.setgid(gid)
            os.setuid(NOBODY)
            reply = ask(path)
            status = 0 if "flows" in reply else 1 if "group" in reply["error"] else 2
        finally:
            os._exit(status)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, 1)
    return not status


@pytest.mark.skipif(os.geteuid(), reason="changing user needs root")
def test_only_the_group_may_ask(agent, path):
    assert not ask_as(path, NOBODY, [])
    assert ask_as(path, GROUP.gr_gid, [])
    assert ask_as(path, NOBODY, [NOBODY, GROUP.gr_gid])


def test_stuck_clients_stall_neither_the_agent_nor_other_clients(agent, path):
    # A report that is far larger than a socket's buffer.
    for batch in range(6):
        qpns = range(100 + 100 * batch, 200 + 100 * batch)
        agent.play([frame for qpn in qpns for frame in frames.Connection(qpn).exchanges(1)], 1)
    with contextlib.ExitStack() as stack:
        for request in [b"", b"snap", b"snapshot\n"] * 20:
            with contextlib.suppress(BrokenPipeError):
                stack.enter_context(connect(path)).sendall(request)
        agent.play(frames.Connection(18).exchanges(1), 2)
        wait_until(lambda: len(ask(path)["flows"]) == 602, "the new flow")
        agent.finish()


def test_a_live_agents_socket_is_not_taken_and_a_dead_ones_is(agent, path, tmp_path):
    second = ("agent", "-r", LOSSY, "--socket", path, "--jsonl", tmp_path / "second")
    assert_refused(run(*second), REFUSED, "another agent")
    assert ask(path)["totals"]["rdma_packets"] == 10
    agent.finish(signal.SIGKILL, -signal.SIGKILL)
    assert path.exists()
    output(*second)
    assert whole_lines(tmp_path / "second") and not path.exists()


def test_a_file_in_the_sockets_place_is_left_alone(path):
    path.write_text("precious")
    assert_refused(run("agent", "-r", LOSSY, "--socket", path), REFUSED, "cannot serve")
    assert path.read_text() == "precious"


def test_top_says_when_no_agent_answers(path):
    assert_refused(run("top", "--batch", "--socket", path), REFUSED, "no agent", "rdmascope agent")
