# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Descriptors that are slow to close: a socket that lingers, and a file whose server is silent."""

import contextlib
import errno
import os
import socket
import struct
import subprocess
import sys

import pytest

from namespace import check, command, libc
from product import PATIENCE_SECONDS

LINGER_SECONDS = 2 * PATIENCE_SECONDS


class Sink(contextlib.AbstractContextManager):
    """A TCP server on loopback that never reads."""

    def __init__(self):
        command("ip link set lo up")
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=256)
        self._listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)

    def __exit__(self, *exception):
        self._listener.close()

    def lingering(self):
        """A socket whose last close waits for data that can never leave."""
        made = socket.create_connection(self._listener.getsockname())
        made.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1)
        made.setblocking(False)
        with contextlib.suppress(BlockingIOError):
            while True:
                made.send(bytes(65536))
        made.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("2i", 1, LINGER_SECONDS))
        return made


@contextlib.contextmanager
def silent_file(folder):
    """A FUSE file that can be opened, and after that gets no answer until the block ends."""
    if not os.path.exists("/dev/fuse"):
        pytest.skip("this kernel has no FUSE")
    (folder / "fuse").mkdir()
    with subprocess.Popen(["unshare", "--mount", sys.executable, __file__, folder / "fuse"],
                          stdout=subprocess.PIPE,
                          env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}) as server:
        try:
            assert server.stdout.readline() == b"mounted\n"
            fd = os.open(f"/proc/{server.pid}/root{folder}/fuse/file", os.O_RDONLY)
            try:
                yield fd
            finally:
                server.kill()
                with contextlib.suppress(OSError):
                    os.close(fd)
        finally:
            server.kill()


def serve(mount_point):
    """The layouts are those of linux/fuse.h."""
    lookup, getattr_, open_, init = 1, 3, 14, 26
    device = os.open("/dev/fuse", os.O_RDWR)
    check(libc.mount(b"silent", mount_point.encode(), b"fuse", 0,
                     f"fd={device},rootmode=40000,user_id=0,group_id=0,allow_other".encode()))
    print("mounted", flush=True)
    attributes = struct.pack("6Q10I", 2, *5 * [0], 0, 0, 0, 0o100444, 1, *5 * [0])
    replies = {init: struct.pack("4I2HI40x", 7, 31, 0, 0, 1, 1, 4096),
               lookup: struct.pack("4Q2I", 2, 0, 0, 0, 0, 0) + attributes,
               getattr_: bytes(16) + attributes,
               open_: bytes(16)}
    opcode = None
    while opcode != open_:
        opcode, unique = struct.unpack_from("4xIQ", os.read(device, 1 << 20))
        body = replies.get(opcode, b"")
        os.write(device, struct.pack("IiQ", 16 + len(body), 0 if body else -errno.ENOSYS, unique)
                 + body)
    while True:
        os.read(device, 1 << 20)


if __name__ == "__main__":
    serve(sys.argv[1])
