# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Starts `agent --control` with its socket and its sysfs in a test's folder, and asks it things."""

import contextlib
import fcntl
import os
import socket
import struct

from product import PATIENCE_SECONDS, Running

NOBODY = 65534
(SHARE_ACCOUNTS, ENROL, WITHDRAW, SET_LIMIT, CLEAR_LIMITS, GET_LIMIT, MAKE_TABLE, OFFER_TABLE,
 REVOKE_OFFER, CREATE_GROUP, DELETE_GROUP, GET_GROUP, GET_MEMBER) = range(1, 14)
ACCOUNTS_BYTES = 1024 * 192


def agent_line(folder, *options):
    return ("agent", "--control", "--control-socket", folder / "control", "--sysfs", folder / "sys",
            "--max-flows", 256, "--jsonl", "-", *options)


@contextlib.contextmanager
def controlling(folder, *options, **how):
    with Running(*agent_line(folder, *options), **how) as agent:
        agent.wait_for_log("controlling")
        yield agent


@contextlib.contextmanager
def connection(folder, uid=0, name="control", kind=socket.SOCK_SEQPACKET):
    with socket.socket(socket.AF_UNIX, kind) as client:
        client.settimeout(PATIENCE_SECONDS)
        os.seteuid(uid)
        try:
            client.connect(str(folder / name))
        finally:
            os.seteuid(0)
        yield client


def request(kind, body=b"", version=1):
    return struct.pack("2I248s", version, kind, body)


def outcome(reply):
    error, text = struct.unpack_from("i4x512s", reply)
    return error, text.rstrip(b"\0").decode()


def hear(client):
    try:
        return outcome(client.recv(2048))
    except ConnectionResetError:
        # A close with a request unread is reported first, ahead of the reply that it follows.
        return outcome(client.recv(2048))


def ask(client, kind, body=b"", passed=(), version=1):
    socket.send_fds(client, [request(kind, body, version)], list(passed))
    return hear(client)


@contextlib.contextmanager
def memory(size=ACCOUNTS_BYTES, seals=fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW):
    with open(os.memfd_create("accounts", os.MFD_ALLOW_SEALING), "wb") as file:
        file.truncate(size)
        fcntl.fcntl(file, fcntl.F_ADD_SEALS, seals)
        yield [file.fileno()]
