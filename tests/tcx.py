# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Lists an interface's tcx programs, and plays somebody else's. Debian 12's tools can do neither.

    tcx.py list IFACE DIRECTION     prints the names, first to last
    tcx.py end-chains IFACE         runs chain_enders() until it is killed
"""

import contextlib
import ctypes
import errno
import os
import signal
import socket
import struct
import sys
from collections.abc import Iterator

ATTACH_TYPES = {"ingress": 46, "egress": 47}
SCHED_CLS, BEFORE = 3, 1 << 3
LONGEST_CHAIN = 63
NAME_OFFSET, NAME_BYTES = 64, 16
# r0 = TCX_PASS; exit
ACCEPT = struct.pack("BBhi" * 2, 0xB7, 0, 0, 0, 0x95, 0, 0, 0)

libbpf = ctypes.CDLL("libbpf.so.1")


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(-result, os.strerror(-result))
    return result


def _query(interface: str, direction: str) -> list[int] | None:
    ids, count = (ctypes.c_uint32 * LONGEST_CHAIN)(), ctypes.c_uint32(LONGEST_CHAIN)
    result = libbpf.bpf_prog_query(socket.if_nametoindex(interface), ATTACH_TYPES[direction], 0,
                                   None, ids, ctypes.byref(count))
    if result == -errno.EINVAL:
        return None
    _checked(result)
    return ids[:count.value]


def is_supported() -> bool:
    return _query("lo", "ingress") is not None


def chain(interface: str, direction: str) -> list[str]:
    names = []
    for number in _query(interface, direction) or []:
        program = libbpf.bpf_prog_get_fd_by_id(number)
        if program == -errno.ENOENT:
            continue
        info = ctypes.create_string_buffer(NAME_OFFSET + NAME_BYTES)
        _checked(libbpf.bpf_obj_get_info_by_fd(program, info,
                                               ctypes.byref(ctypes.c_uint32(len(info)))))
        os.close(program)
        names.append(info.raw[NAME_OFFSET:].rstrip(b"\0").decode())
    return names


@contextlib.contextmanager
def chain_enders(interface: str) -> Iterator[None]:
    """Puts "theirs" first both ways. It accepts each packet, so nothing after it runs."""
    first = struct.pack("NI4x", 16, BEFORE)
    with contextlib.ExitStack() as stack:
        program = _checked(libbpf.bpf_prog_load(SCHED_CLS, b"theirs", b"GPL", ACCEPT,
                                                ctypes.c_size_t(2), None))
        stack.callback(os.close, program)
        for attach_type in ATTACH_TYPES.values():
            stack.callback(os.close, _checked(libbpf.bpf_link_create(
                program, socket.if_nametoindex(interface), attach_type, first)))
        yield


if __name__ == "__main__":
    if sys.argv[1] == "list":
        print(*chain(*sys.argv[2:]))
    else:
        with chain_enders(sys.argv[2]):
            print("attached", flush=True)
            signal.pause()
