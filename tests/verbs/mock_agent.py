# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The agent's side of the control socket, with the shared accounts open to a test.

As a program, `mock_agent.py SOCKET RATE` grants each QP RATE bytes a second, and prints its counts
as a line of JSON when it goes. Guests run this, so it imports little.
"""

import fcntl
import json
import mmap
import os
import select
import socket
import struct
import sys
import threading
import time

SHARE_ACCOUNTS, ENROL, WITHDRAW = 1, 2, 3
RECEIVES, RECEIVES_WRITES, HOLDS_POSTS = 1, 2, 4
NO_ACTUATOR, BY_TC, BY_POSTS, BY_ACKS = range(4)
ACCOUNTS, ACCOUNT_BYTES = 1024, 192
SEALS = fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW | fcntl.F_SEAL_SEAL


class Enrolment:
    def __init__(self, request, memory):
        device, self.port, self.gid_index, self.qpn, self.account, self.roles, peer = (
            struct.unpack_from("64s5I16s", request, 8)
        )
        self.device = device.rstrip(b"\0").decode()
        self.peer = socket.inet_ntop(socket.AF_INET6, peer)
        self._memory, self._at = memory, self.account * ACCOUNT_BYTES

    def counts(self):
        names = ("processed", "completing", "silent", "held_ns", "held_posts")
        return dict(zip(names, struct.unpack_from("Q56x4Q", self._memory, self._at)))

    def __getattr__(self, name):
        return self.counts()[name]

    @property
    def stuck(self):
        return struct.unpack_from("I", self._memory, self._at + 40)[0]

    def tell(self, arrived, actuator=BY_POSTS, throttled_ns=0, dry_run=False):
        """Writes the receiver's statement."""
        struct.pack_into("2Q3I", self._memory, self._at + 8, arrived, throttled_ns, actuator,
                         bool(arrived) << actuator, dry_run)

    def grant(self, credit=0, rate=0, seconds=600, covers_writes=True):
        """The sender must be idle, since this is not atomic."""
        now = time.monotonic_ns()
        struct.pack_into("7Q", self._memory, self._at + 128,
                         2, now, credit, rate, 0, now + seconds * 10**9, covers_writes)


class MockAgent:
    def __init__(self, path):
        self.path = str(path)
        self.enrolled = {}  # by QP number
        self.gone = {}  # the last counts, by QP number
        self.refusals = {}  # an errno and a text, by kind of request or by (kind, QP number)
        self.on_enrol = self.on_gone = lambda enrolment: None
        self._thread = None

    def start(self):
        self._listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._listener.bind(self.path)
        self._listener.listen()
        self.clients = {}  # each one's memory
        self._thread = threading.Thread(target=self._serve)
        self._thread.start()
        return self

    def stop(self, *_):
        if self._thread:
            self._listener.shutdown(socket.SHUT_RDWR)
            self._thread.join()
            self._thread = None
            for client in list(self.clients):
                self._drop(client)
            self._listener.close()
            os.unlink(self.path)

    __enter__, __exit__ = start, stop

    def _serve(self):
        while True:
            for ready in select.select([self._listener, *self.clients], [], [])[0]:
                if ready is not self._listener:
                    self._answer(ready)
                    continue
                try:
                    self.clients[ready.accept()[0]] = None
                except OSError:
                    return

    def _withdraw(self, client, account=None):
        for each in list(self.enrolled.values()):
            if each.client is client and account in (None, each.account):
                self.gone[each.qpn] = each.counts()
                del self.enrolled[each.qpn]
                self.on_gone(each)

    def _drop(self, client):
        self._withdraw(client)
        del self.clients[client]
        client.close()

    def _answer(self, client):
        request, passed, _, _ = socket.recv_fds(client, 1024, 1)
        if not request:
            return self._drop(client)
        version, kind = struct.unpack_from("II", request)
        assert (version, len(request)) == (1, 256)
        about = Enrolment(request, self.clients[client])
        error, text = self.refusals.get((kind, about.qpn), self.refusals.get(kind, (0, "")))
        if error:
            pass
        elif kind == SHARE_ACCOUNTS:
            assert fcntl.fcntl(passed[0], fcntl.F_GET_SEALS) & SEALS == SEALS
            self.clients[client] = mmap.mmap(passed[0], ACCOUNTS * ACCOUNT_BYTES)
        elif kind == ENROL:
            assert self.clients[client] is not None
            about.client = client
            self.enrolled[about.qpn] = about
            self.on_enrol(about)
        elif kind == WITHDRAW:
            self._withdraw(client, about.account)
        for descriptor in passed:
            os.close(descriptor)
        client.send(struct.pack("i4x1016s", error, text.encode()))


if __name__ == "__main__":
    agent = MockAgent(sys.argv[1])
    agent.on_enrol = lambda enrolment: enrolment.grant(rate=int(sys.argv[2]))
    agent.on_gone = lambda enrolment: print(
        json.dumps({"peer": enrolment.peer, **enrolment.counts()}), flush=True
    )
    agent.start()
    print("listening", flush=True)
    threading.Event().wait()
