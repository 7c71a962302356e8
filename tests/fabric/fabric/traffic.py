# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Real RDMA traffic between guests.

Each function starts the servers, waits until they listen, starts the client and returns.
Call wait() on what it returns to run the traffic in the foreground, or use it in a `with` block
to run it in the background. All traffic ends by itself, after `limit` seconds at the latest.
"""

import contextlib
import itertools
import math
import re
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from . import cache, host
from .errors import FabricError, Timeout
from .guest import Guest
from .node import wait_until
from .process import Process, Result

DEFAULT_LIMIT = 120.0

# Never the same twice running, so that no server waits for an old connection to time out.
_ports = itertools.cycle(range(18515, 28515))

_Argv = Sequence[str | int]


def free_port() -> int:
    return next(_ports)


def _ends_soon(process: Process) -> bool:
    with contextlib.suppress(Timeout):
        wait_until(lambda: not process.running, "its end", 10)
    return not process.running


@dataclass(frozen=True)
class Traffic:
    client: Process
    servers: Sequence[Process]
    limit: float
    server_may_linger: bool = False

    def wait(self, check: bool = True) -> Result:
        """Waits for all ends and returns the client's result. With `check`, all must succeed."""
        with self:
            deadline = time.monotonic() + self.limit + 10
            results: list[Result] = []
            for process in (self.client, *self.servers):
                if results and self.server_may_linger and not _ends_soon(process):
                    break
                results.append(process.wait(deadline - time.monotonic()))
                if check:
                    results[-1].check()
                elif results[-1].status != 0:
                    break
            return results[0]

    def stop(self) -> None:
        for process in (self.client, *self.servers):
            if process.running:
                process.stop()

    def __enter__(self) -> "Traffic":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def perftest(operation: Literal["write", "read", "send"], client: Guest, server: Guest, *,
             size: int = 4096, count: int = 200, seconds: int | None = None, depth: int = 16,
             ack_timeout: int = 20, ipv6: bool = False, cm: bool = False,
             options: _Argv = (), under: _Argv = (), limit: float = DEFAULT_LIMIT) -> Traffic:
    """ib_write_bw, ib_read_bw or ib_send_bw: `count` messages, or as many as fit in `seconds`.

    The ACK timeout is 4.096 us * 2 ** ack_timeout. The default, 4.3 s, outlasts the pauses of an
    emulated CPU; under loss use about 16 (268 ms), or each lost tail stalls for that long.
    `cm` connects through the RDMA CM (-R), as siw always does. `options` go to both ends, and
    `under` in front of both.
    """
    cm = cm or server.driver == "siw"
    if cm and ipv6:
        raise ValueError("perftest's -R speaks only IPv4; rping does the CM over IPv6")
    port = free_port()
    limit += seconds or 0

    def command(guest: Guest) -> _Argv:
        addressing: _Argv = (["-R"] if cm else
                             ["-x", guest.gid_index(guest.ip6), "--ipv6"] if ipv6 else
                             ["-x", guest.gid_index(guest.ip)])
        amount: _Argv = ["-D", seconds] if seconds else ["-n", count]
        # Without -Q 1, perftest miscounts completions on several QPs, and can wait for ever.
        return [*under, f"ib_{operation}_bw", "-d", guest.device, "-p", port, "-s", size,
                "-t", depth, "-u", ack_timeout, "-Q", 1, "-F", "--noPeak", *amount, *addressing,
                *options]

    client_command = [*(_preloading("dawdle") if cm else []), *command(client), server.ip]
    return _client_and_server(client, client_command, server, command(server),
                              _cm_listens(port) if cm else _tcp_listens(port), limit)


def rping(client: Guest, server: Guest, *, size: int = 64, count: int = 10, ipv6: bool = False,
          limit: float = DEFAULT_LIMIT) -> Traffic:
    """`count` rounds of SEND, READ and WRITE over an RDMA CM connection, with the data checked."""
    port = free_port()
    common: _Argv = ["-a", server.ip6 if ipv6 else server.ip, "-p", port, "-S", size, "-C", count,
                     "-V"]
    started = _client_and_server(client, ["rping", "-c", *common], server, ["rping", "-s", *common],
                                 _cm_listens(port), limit)
    # The server sometimes outlives its client for good. It is the client that checks the data.
    return replace(started, server_may_linger=True)


def mckey(sender: Guest, receivers: Sequence[Guest], *, group: str = "239.1.1.1", size: int = 256,
          count: int = 20, limit: float = DEFAULT_LIMIT) -> Traffic:
    """`count` UD datagrams to a multicast group. A receiver ends once it has them all."""
    def command(guest: Guest) -> _Argv:
        return ["stdbuf", "-oL", "mckey", "-m", group, "-b", guest.ip, "-S", size, "-C", count]

    with _stopped_on_failure() as servers:
        servers += [_start(receiver, command(receiver), limit) for receiver in receivers]
        for process in servers:
            process.wait_for_output("joined dgid")
        client = _start(sender, [*_preloading("linger"), *command(sender), "-s"], limit)
        return Traffic(client, servers, limit)


def misuse(scenario: Literal["rnr", "deaf", "bad-rkey", "write"], client: Guest, server: Guest, *,
           size: int = 4096, count: int = 10, ack_timeout: int = 16, retries: int = 3,
           linger: int = 0, ipv6: bool = False, options: _Argv = (), under: _Argv = (),
           limit: float = DEFAULT_LIMIT) -> Traffic:
    """Provokes an error; see misuse.c. Pass the result of wait() to outcome().

    `options` go to the client alone, and `under` in front of it.
    """
    program = str(host.program("tests/misuse"))
    port = free_port()

    def command(guest: Guest) -> _Argv:
        return [program, "-x", guest.gid_index(guest.ip6 if ipv6 else guest.ip), "-p", port,
                "-s", size, "-n", count, "-u", ack_timeout, "-r", retries, "-w", linger,
                *(["-c"] if guest.driver == "siw" else []), scenario]

    return _client_and_server(client, [*under, *command(client), *options, server.ip], server,
                              command(server), _tcp_listens(port), limit)


def outcome(result: Result) -> tuple[int, str]:
    """How many of misuse's requests succeeded, and the status of its last completion."""
    found = re.search(r"^completed (\d+), status: (.*)$", result.stdout, re.MULTILINE)
    if not found:
        raise FabricError(f"{result.description} reported no outcome: {result.stderr}")
    return int(found[1]), found[2]


def queue_pairs(output: str) -> list[tuple[int, int]]:
    """The local and the remote number of each QP, from what perftest printed."""
    local, remote = (
        [int(qpn, 16) for qpn in re.findall(rf"{end} address: LID \w+ QPN (\w+)", output)]
        for end in ("local", "remote"))
    if not local or len(local) != len(remote):
        raise FabricError(f"perftest named no QPs: {output}")
    return list(zip(local, remote))


def _preloading(name: str) -> _Argv:
    # Relative, because LD_PRELOAD would split a checkout's path at a space.
    library = cache.compiled(name, "-shared", "-fPIC").relative_to(host.CHECKOUT)
    return ["env", f"LD_PRELOAD={library}"]


def _tcp_listens(port: int) -> Callable[[Guest], bool]:
    listener = re.compile(rf":{port:04X} 0+:0000 0A ")
    return lambda guest: bool(
        listener.search(guest.run(["cat", "/proc/net/tcp", "/proc/net/tcp6"]).stdout))


def _cm_listens(port: int) -> Callable[[Guest], bool]:
    listener = re.compile(rf"state LISTEN .*:{port} ")
    return lambda guest: bool(
        listener.search(guest.run(["rdma", "resource", "show", "cm_id"]).stdout))


def _start(guest: Guest, command: _Argv, limit: float) -> Process:
    return guest.start(["timeout", "--foreground", "--kill-after=5", math.ceil(limit), *command])


@contextlib.contextmanager
def _stopped_on_failure() -> Iterator[list[Process]]:
    processes: list[Process] = []
    try:
        yield processes
    except BaseException:
        for process in processes:
            if process.running:
                process.stop()
        raise


def _client_and_server(client: Guest, client_command: _Argv, server: Guest, server_command: _Argv,
                       listens: Callable[[Guest], bool], limit: float) -> Traffic:
    with _stopped_on_failure() as servers:
        process = _start(server, server_command, limit)
        servers.append(process)
        wait_until(lambda: listens(server) or not process.running,
                   f"{process.description} to listen")
        if not process.running:
            process.wait().check()
        return Traffic(_start(client, client_command, limit), servers, limit)
