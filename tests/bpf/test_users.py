# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What one user of the control socket may see, and how much they may hold."""

import contextlib
import ctypes
import errno
import grp
import mmap
import os
import shutil
import socket
import struct

import pytest

from controlling import (GET_GROUP, GET_MEMBER, MAKE_TABLE, NOBODY, ask, connection, controlling,
                         outcome, request)
from namespace import check, libc
from product import RDMASCOPE, REFUSED, assert_refused, run, wait_until
from replicating import Site

TABLES_FOR_A_USER = 128
READERS = grp.getgrgid(1)
# What the packaged service has, which is not enough to look up a map by its id.
AS_THE_SERVICE = ["setpriv", "--bounding-set=-all,+bpf,+net_admin,+perfmon"]


@pytest.fixture
def site(folder, cable):
    with Site(cable, 4, folder / "control") as made, \
            controlling(folder, "-i", "nic0", "--group", READERS.gr_name):
        yield made


@pytest.mark.parametrize("groups, may_see", [
    (f"--regid={NOBODY} --clear-groups", False),
    (f"--regid={READERS.gr_gid} --clear-groups", True),
    (f"--regid={NOBODY} --groups={READERS.gr_gid}", True),
], ids=["stranger", "primary", "supplementary"])
def test_only_the_agents_group_sees_groups_and_limits(folder, site, groups, may_see):
    group = site.create(site.members(1))
    program = shutil.copy(RDMASCOPE, folder)
    for subject, expected in (("group", f"qp {group.qpn}"), ("limit", "No limits")):
        result = run(subject, "list", *site.through, program=program,
                     under=["setpriv", f"--reuid={NOBODY}", *groups.split()])
        if may_see:
            assert (result.returncode, result.stderr) == (0, "") and expected in result.stdout
        else:
            assert_refused(result, REFUSED, "only root and members of the agent's group")


def test_a_list_is_its_askers_alone(folder, site):
    site.create(site.members(1))
    with connection(folder) as root, connection(folder, NOBODY) as stranger:
        assert ask(root, GET_GROUP)[0] == 0
        assert ask(stranger, GET_MEMBER)[0] == errno.ENOENT
        site.create(site.members(2), qpn=18)
        site.listed()
        errors = [ask(root, GET_MEMBER, struct.pack("I", index))[0] for index in range(2)]
        assert errors == [0, errno.ENOENT]


def make_table(folder, uid):
    """On a connection of its own. Returns the errno, and the table's descriptor or None."""
    with connection(folder, uid) as client:
        client.send(request(MAKE_TABLE, struct.pack("100xI", 1)))
        reply, passed, _, _ = socket.recv_fds(client, 2048, 1)
    return outcome(reply)[0], passed[0] if passed else None


@contextlib.contextmanager
def only_mapped(fd):
    """Python's own mmap would keep a descriptor."""
    libc.mmap.restype = ctypes.c_void_p
    address = libc.mmap(None, ctypes.c_size_t(mmap.PAGESIZE), mmap.PROT_READ, mmap.MAP_SHARED, fd,
                        ctypes.c_long(0))
    os.close(fd)
    yield
    check(libc.munmap(ctypes.c_void_p(address), ctypes.c_size_t(mmap.PAGESIZE)))


def test_tables_count_for_as_long_as_they_are_open_or_mapped(folder, cable):
    with controlling(folder, "-i", "nic0", under=AS_THE_SERVICE), contextlib.ExitStack() as held:
        def take(uid):
            error, fd = make_table(folder, uid)
            if not error:
                held.callback(os.close, fd)
            return error

        _, first = make_table(folder, NOBODY)
        with only_mapped(first):
            assert [take(NOBODY) for _ in range(TABLES_FOR_A_USER)] == [
                *[0] * (TABLES_FOR_A_USER - 1), errno.EDQUOT]
            assert take(1) == 0
            assert not any(take(0) for _ in range(TABLES_FOR_A_USER + 1))
        wait_until(lambda: take(NOBODY) == 0, "the unmapped table's place")
        assert take(NOBODY) == errno.EDQUOT
