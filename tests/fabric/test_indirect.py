# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Indirect writes on real QPs, as an unprivileged user. Their speed is for `make bench` to say.

The module has a fabric of its own, for jumbo frames and a server with two CPUs, and its tests share
that server's agent. The other guest has none, until the last tests give it some to stop.
"""

import contextlib
import itertools
import signal
from collections.abc import Iterator
from dataclasses import dataclass

import pytest

import kernels
from control import controller
from fabric import KERNELS, Fabric, Guest, Process, boot, faults, host, traffic, wait_until
from indirect_peers import (LOSSY_ACK_TIMEOUT, METHODS, MTUS, Pair, benchmark, churn_under_loss,
                            damage, peers, results)
from observer import Agent, Report, Watch, counting
from trickle import Trickle

pytestmark = kernels.on_either("6.1")

NAMED = METHODS[1:]
MOVABLE = ("offload", "read-write")  # a write by these may be under way when its pointer moves
M = 1 << 20
WRITE_LAST = 0x08
DISCONNECT = 1
RETIRE = "retire 0 30000 0"  # which also waits for a window to be bound
REFUSED = "remote access error"
FLUSHED = "Work Request Flushed Error"
BAD_RESPONSE = "bad response error"
# Three packets, of which a fault holds back the last.
HELD = 3000


@dataclass(frozen=True)
class Site:
    fabric: Fabric
    client: Guest
    server: Guest
    agent: Agent

    def peers(self, **options):
        return peers(self.fabric, self.client, self.server, **options)


def resolving_agent(fabric: Fabric, guest: Guest, *options: str):
    return counting(controller(fabric, guest, *options, manage_qdisc=False))


@pytest.fixture(scope="module", params=KERNELS, ids=lambda kernel: f"linux-{kernel}")
def site(request: pytest.FixtureRequest, fabric_host: None) -> Iterator[Site]:
    with boot(request.param, cpus=(1, 2), mtu=4200) as fabric:
        client, server = fabric.guests
        with resolving_agent(fabric, server) as [agent]:
            yield Site(fabric, client, server, agent)


def stop(guest: Guest, process: Process) -> None:
    process.signal(signal.SIGSTOP)
    wait_until(lambda: is_stopped(guest, process), "the server to stop")


def is_stopped(guest: Guest, process: Process) -> bool:
    """All its threads."""
    listing = guest.run(f"for task in /proc/{process.pid}/task/*; do "
                        "read -r _ _ state _ < $task/stat; echo $state; done")
    return set(listing.stdout.split()) == {"T"}


def offers(agent: Agent, holds, what: str) -> list[Report]:
    wait_until(lambda: holds(agent.latest()["control"]["offloaded"]), what)
    return agent.latest()["control"]["offloaded"]


@contextlib.contextmanager
def held_write(fabric: Fabric, client: Guest, server: Guest, pair: Pair) -> Iterator[None]:
    """A write of seed 7 has begun in the region's first bytes, and its pointer has moved on."""
    pair.owner.must(f"point 0 0 0 {HELD}")
    with faults.drop_opcode(fabric, client, server, WRITE_LAST):
        pair.writer.must(f"post 0 0 0 {HELD} 7 0")
        # With read-write, the writer has a step to take.
        wait_until(lambda: pair.writer("reap 20") == "none"
                   and pair.owner("look 0 2048 7") == "whole", "two packets to land")
        pair.owner.must(f"point 0 0 {M} {HELD}")
        yield


def test_the_example_is_offloaded(site: Site) -> None:
    example = [host.program("examples/indirect"), site.server.ip, traffic.free_port()]
    with site.server.start(example) as server:
        wait_until(lambda: "LISTEN" in site.server.run("rdma resource show cm_id").stdout,
                   "a listener")
        assert site.client.run([*example, "hello"]).stdout == "offload: success\n"
        assert server.wait().check().stdout == "hello\n"


class Store:
    """examples/store.c. Each value is its commit's own, and one in 16 takes three packets."""

    def __init__(self, fabric: Fabric, client: Guest, server: Guest, count: int, keys: int,
                 at_once: int) -> None:
        example, port = host.program("examples/store"), traffic.free_port()
        self.lines = [f"{n % keys} {f'v{n}.' * (1 if n % 16 else 3000 // len(f'v{n}.'))}"
                      for n in range(1, count + 1)]
        self.server = server.start([example, "serve", server.ip, port])
        wait_until(lambda: "LISTEN" in server.run("rdma resource show cm_id").stdout, "a listener")
        self.client = Trickle(fabric, client, self.lines, at_once,
                              [example, "commit", server.ip, port])

    def await_more(self, commits: int) -> None:
        wanted = self.server.stdout.count("\n") + commits
        wait_until(lambda: self.server.stdout.count("\n") >= wanted or not self.server.running,
                   "more commits", 120)
        assert self.server.running, self.server.stderr

    def finish(self, method: str) -> list[int]:
        """Checks each value that was published, and gives their commits' numbers."""
        self.client.release()
        assert self.client.process.wait(300).check().stdout == (
            f"{len(self.lines)} commits by {method}\n")
        published = [line.split(" ", 1) for line in self.server.wait().check().stdout.splitlines()]
        assert [number for number, line in published if line != self.lines[int(number) - 1]] == []
        return [int(number) for number, _ in published]


@pytest.mark.parametrize("method", ["offload", "rpc"])
def test_a_store_publishes_the_latest_of_commits_that_share_a_buffer(site: Site, method) -> None:
    ends = (site.client, site.server) if method == "offload" else (site.server, site.client)
    with faults.drop_every(site.fabric, *ends, 97, frame_bytes=1000):
        numbers = Store(site.fabric, *ends, 600, 2, 600).finish(method)
    for key in (0, 1):
        its = [number for number in numbers if number % 2 == key]
        assert its == sorted(set(its)) and its[-1] == 600 - key
    # rpc looks a pointer up only when its write is shown to the server.
    assert (len(numbers) < 600) == (method == "offload")


def test_the_benchmark_verifies_every_method(site: Site) -> None:
    report = results(*benchmark(site.client, site.server, "--method", "all", "--size", 1500,
                                "--count", 40, "--depth", 2, "--immediate"))
    assert [each["method"] for each in report["methods"]] == ["plain", *NAMED]
    for each in report["methods"]:
        assert (each["verified"], each["writes_checked"]) == (True, 40)
        assert 0 < each["p50_ns"] <= each["p99_ns"] and each["server_cpu_ns"] > 0


def test_the_benchmark_runs_with_its_server_stopped(site: Site) -> None:
    with faults.black_hole(site.fabric, site.client, site.server):
        client, server = benchmark(site.client, site.server, "--count", 50, "--delay", 0.3)
        server.wait_for_output("ready")
        stop(site.server, server)
    client.wait_for_output("the writes have completed")
    assert is_stopped(site.server, server)
    server.signal(signal.SIGCONT)
    report = results(client, server)
    assert (report["method"], report["writes_checked"]) == ("offload", 50)


def test_the_benchmark_with_no_agent(site: Site) -> None:
    client, server = benchmark(site.server, site.client, "--method", "auto,offload")
    for result in (client.wait(), server.wait()):
        assert result.status == 1 and "agent --control" in result.stderr


def test_packets_for_each_write_to_a_stopped_server(site: Site) -> None:
    count = 20
    with site.peers() as pair, counting(Watch(site.fabric, site.server)) as [watch]:
        pair.owner.must("point 0 2 4096 4096")
        qpns = {}
        for link, method in enumerate(MOVABLE):
            qpns[method] = pair.connect(link)
            pair.offer(link, method)
        stop(site.server, pair.owner.process)
        writes = list(enumerate([0] * count + [1] * count))
        assert set(pair.writer.each(*(
            f"write {link} 2 {64 * n} 64 {n} 0" for n, link in writes))) == {"success"}
        assert is_stopped(site.server, pair.owner.process)
        flows = watch.finish()["flows"]
        pair.owner.process.signal(signal.SIGCONT)
        assert set(pair.owner.each(*(
            f"take {4096 + 64 * n} 64 {n}" for n, _ in writes))) == {"whole"}
        assert pair.owner("sweep") == "untouched"
    packets = {method: [(each["request_packets"], each["response_packets"]) for each in flows
                        if (each["dst"], each["dst_qpn"]) == (site.server.ip, qpn)]
               for method, qpn in qpns.items()}
    # The one more is the writer's notice that it has become active.
    assert packets == {"offload": [(count, count)], "read-write": [(2 * count + 1,) * 2]}


def check_sizes(pair: Pair, method: str, mtu: int, sizes: list[int]) -> None:
    """Each size, with an immediate and without, at odd offsets and with a gap after each."""
    start = 13
    writes, offset = [], 0
    for seed, (size, immediate) in enumerate(itertools.product(sizes, (0, 1)), mtu):
        writes.append((offset, size, seed, immediate))
        offset += size + 3
    with pair.link(method, mtu):
        # The last write ends where the buffer does.
        pair.owner.must(f"point 0 3 {start} {offset - 3}", RETIRE,
                        *([] if method == "rpc" else [f"receive 0 {len(sizes)}"]))
        assert pair.writer.each(*("write 0 3 {} {} {} {}".format(*write) for write in writes),
                                "pause 0") == ["success"] * len(writes) + ["ok"], (method, mtu)
        *landed, immediates = pair.owner.each(
            *(f"take {start + offset} {size} {seed}" for offset, size, seed, _ in writes),
            "immediates")
    assert landed == ["whole"] * len(writes), (method, mtu)
    assert immediates.split() == [f"{seed}:{size}" for _, size, seed, sent in writes if sent]


@pytest.mark.parametrize("ipv6", [False, True], ids=["ipv4", "ipv6"])
def test_sizes_at_every_mtu(site: Site, ipv6: bool) -> None:
    with site.peers(ipv6=ipv6) as pair:
        for mtu in MTUS:
            check_sizes(pair, "offload", mtu, [1, 2, 3, 8, mtu - 1, mtu, mtu + 1, 2 * mtu,
                                               5 * mtu + 3, *([M] if mtu >= 2048 else [])])
        for method in NAMED[1:]:
            check_sizes(pair, method, 4096, [1, 4097, *([] if ipv6 else [M])])
        assert pair.owner("sweep") == "untouched"


def test_what_auto_chooses(site: Site) -> None:
    with site.peers() as pair:
        pair.owner.must("table 1 1 0")
        for link, method in enumerate(("offload", "rpc")):
            pair.connect(link)
            pair.owner.must(f"point {link} 0 0 8")
            assert pair.offer(link, "auto", table=link) == method
            assert pair.writer(f"write {link} 0 0 8 {link} 0") == "success"
            assert pair.owner(f"take 0 8 {link}") == "whole"


@kernels.on_both("it rests on how rxe flushes a failed QP")
def test_a_client_that_retiring_disconnects_is_named_and_told(site: Site) -> None:
    """With these QPs' 7 retries, Soft-RoCE would resend to a silent server for ever."""
    with site.peers() as pair, pair.link("read-write") as qpn:
        pair.owner.must("point 0 0 0 8")
        assert pair.writer("write 0 0 0 8 1 0") == "success"
        assert pair.owner.each("take 0 8 1", "point 0 0 8 8", f"retire 0 100 {DISCONNECT}",
                               "disconnected 0", "disconnected 0") == [
            "whole", "ok", "ok", f"{qpn} ", ""]
        assert pair.writer.each("post 0 0 0 8 2 0", "reap 30000") == ["ok", FLUSHED]
        assert pair.owner("sweep") == "untouched"


@kernels.on_both("it rests on how rxe flushes a failed QP")
def test_rpc_neither_misreads_a_reply_nor_waits_for_the_dead(site: Site) -> None:
    with site.peers(ack_timeout=LOSSY_ACK_TIMEOUT) as pair:
        pair.owner.must("point 0 1 0 8")
        with pair.link("rpc", depth=3):
            pair.writer.must("receive 0 1", *(f"post 0 {slot} 0 8 1 0" for slot in (0, 1, 1)))
            # The spare receive, and the three writes.
            assert pair.writer.each(*["reap 30000"] * 4) == [BAD_RESPONSE] * 2 + [FLUSHED] * 2

        pair.connect(0)
        pair.offer(0, "rpc")
        stop(site.server, pair.owner.process)
        pair.writer.must("post 0 1 0 8 2 0")
        # Neither end polls for longer than the library's patience, and the server is still alive.
        site.client.run("sleep 6.5")
        assert pair.writer("reap 100") == "none"
        pair.owner.process.stop(signal.SIGKILL)
        assert pair.writer("reap 60000") == "transport retry counter exceeded"


@kernels.on_both("it rests on how rxe resends")
def test_a_pointer_that_moves_under_loss(site: Site) -> None:
    counts = {"offload": 2000, "read-write": 150, "rpc": 150}
    for method, found in churn_under_loss(site.fabric, site.client, site.server, counts):
        print(method, found)
        assert (found["succeeded"], damage(found)) == (counts[method], 0), (method, found)
        if method == "offload":
            assert found["dropped_out"] and found["dropped_back"]


def test_the_churn_finds_damage_if_nothing_is_retired(site: Site) -> None:
    with site.peers(ack_timeout=LOSSY_ACK_TIMEOUT) as pair, pair.link("offload"):
        with faults.drop_opcode(site.fabric, site.client, site.server, WRITE_LAST) as fault:
            pair.start_churn(1, 1, retire=False)
            # By a resend, the owner has long since moved on from the half that landed.
            wait_until(lambda: fault.hits() >= 3, "the last packet to be sent again")
        found = pair.finish_churn()
    assert (found["succeeded"], found["lost"]) == (1, 1)
    # Each of its two parts counts as torn if its buffer was in use just then, and else as late.
    assert found["torn"] + found["late"] >= 2


@pytest.mark.parametrize("method", MOVABLE)
def test_retiring_waits_for_a_write_that_is_half_way(site: Site, method: str) -> None:
    with site.peers(ack_timeout=LOSSY_ACK_TIMEOUT) as pair, pair.link(method):
        with held_write(site.fabric, site.client, site.server, pair):
            assert pair.owner("retire 0 300 0") == "ETIMEDOUT"
        assert pair.writer.each("reap 30000", "pause 0") == ["success", "ok"]
        assert pair.owner.each(RETIRE, f"take 0 {HELD} 7", "sweep") == [
            "ok", "whole", "untouched"]

        with (held_write(site.fabric, site.client, site.server, pair),
              faults.black_hole(site.fabric, site.client, site.server)):
            assert pair.owner.each(f"retire 0 100 {DISCONNECT}", f"take 0 {HELD} 7") == [
                "ok", "torn"]
        assert pair.writer("reap 800") != "success"
        assert pair.owner("sweep") == "untouched"


def test_null_pointers_and_bounds(site: Site) -> None:
    # Slot, offset and length. Slot 0 is null, and slot 1 has 4096 bytes.
    cases = ["0 0 8", "1 4096 1", "1 1 4096", f"1 {2**32 - 4} 8"]
    before = site.agent.report()["control"]["writes_refused"]
    with site.peers() as pair:
        pair.owner.must("point 0 1 8192 4096")
        for method, case in itertools.product(NAMED, cases):
            with pair.link(method):
                pair.owner.must(RETIRE)
                assert pair.writer(f"write 0 {case} 1 0") == REFUSED, (method, case)
        # Slots that the library would not post to. The first word past them is the offer's own.
        for slot in (4, 2**32 - 1):
            with pair.link("offload"):
                tag = pair.writer("address 0 1 0").split()[0]
                assert pair.writer(f"raw 0 {tag} {slot << 32} 8 1") == REFUSED
        assert pair.owner.each("sweep", RETIRE) == ["untouched", "ok"]
    assert site.agent.report()["control"]["writes_refused"] - before == len(cases) + 2


def test_a_table_is_for_its_own_process_and_its_own_client(site: Site) -> None:
    with site.peers() as first, site.peers() as second:
        qpn = first.connect(0)
        own = second.connect(0)
        assert second.owner(f"claim 0 {qpn}").split()[0] == "EPERM"
        assert second.owner(f"claim 0 {own}").split()[0] == "ok"

        first.owner.must("point 0 0 0 64", "table 1 1 1", "point 1 0 64 64")
        first.offer(0, "offload")
        target = first.writer("address 0 0 0")
        # From a QP with another of the owner's tables, one with none, and one to another process.
        first.connect(1)
        first.offer(1, "offload", table=1)
        first.connect(2)
        assert first.writer.each(f"raw 1 {target} 8 1", f"raw 2 {target} 8 1") == [REFUSED] * 2
        assert second.writer(f"raw 0 {target} 8 1") == REFUSED
        assert first.owner("sweep") == second.owner("sweep") == "untouched"
        assert first.writer(f"raw 0 {target} 8 1") == "success"
        assert first.owner("take 0 8 1") == "whole"

        [offer] = [each for each in site.agent.report()["control"]["offloaded"]
                   if each["qpn"] == qpn]
        assert (offer["src"], offer["dst"]) == (site.client.ip, site.server.ip)
        assert (offer["slots"], offer["resolved"]) == (4, 1)
        assert offer["owner"]["pid"] == first.owner.process.pid
        first.owner.process.stop(signal.SIGKILL)
        offers(site.agent, lambda listed: not listed, "the tables to go")


def test_a_store_makes_10000_commits_under_loss_and_across_a_restart(site: Site) -> None:
    fabric, client, server = site.fabric, site.server, site.client

    def filters() -> str:
        return server.run(["tc", "filter", "show", "dev", server.interface, "ingress"]).stdout

    with contextlib.ExitStack() as running:
        [agent] = running.enter_context(resolving_agent(fabric, server))
        store = Store(fabric, client, server, 10000, 64, 3000)
        store.await_more(1)
        losses = [running.enter_context(faults.loss(fabric, *ends, 1))
                  for ends in ((client, server), (server, client))]
        store.await_more(500)
        agent.finish()
        assert "pref 4" in filters()
        store.await_more(30)
        [agent] = running.enter_context(resolving_agent(fabric, server))
        store.client.release()
        assert store.finish("offload") == list(range(1, 10001))
        assert agent.report()["control"]["writes_resolved"] > 1000
        assert "pref 4" not in filters()
    assert all(fault.hits() for fault in losses) and filters() == ""


@kernels.on_both("filters outlive a killed agent and see the ACK, and tcx links do not")
def test_a_write_that_lands_after_the_agent_is_killed_can_be_retired(site: Site) -> None:
    fabric, client, server = site.fabric, site.server, site.client
    with contextlib.ExitStack() as running:
        [agent] = running.enter_context(resolving_agent(fabric, server))
        pair = running.enter_context(peers(fabric, client, server, ack_timeout=LOSSY_ACK_TIMEOUT))
        pair.connect(0)
        pair.offer(0, "offload")
        with held_write(fabric, client, server, pair):
            agent.kill()
        assert pair.writer("reap 30000") == "success"
        assert pair.owner("retire 0 300 0") == (
            "ok" if fabric.kernel.series == "6.1" else "ETIMEDOUT")

        [agent] = running.enter_context(resolving_agent(fabric, server))
        offers(agent, lambda listed: len(listed) == 1, "the offer to be made again")
        assert pair.writer("write 0 0 0 8 9 0") == "success"
        assert pair.owner.each(RETIRE, f"take 0 {HELD} 7", f"take {M} 8 9", "sweep") == [
            "ok", "whole", "whole", "untouched"]


@kernels.ON_FILTERS
def test_the_deaths_of_the_agent_and_the_owner(site: Site) -> None:
    fabric, client, server = site.fabric, site.server, site.client

    def new_agent():
        return resolving_agent(fabric, server, "--hook", "clsact")

    with contextlib.ExitStack() as running:
        def new_pair() -> Pair:
            return running.enter_context(
                peers(fabric, client, server, ack_timeout=LOSSY_ACK_TIMEOUT))

        [agent] = running.enter_context(new_agent())
        doomed, survivor = new_pair(), new_pair()
        for pair in (doomed, survivor):
            pair.connect(0)
            pair.offer(0, "offload", depth=16)

        # The stream ends at the first write that is refused, once the agent's lease has lapsed.
        doomed.start_churn(10**6, 16)
        offers(agent, lambda listed: any(each["resolved"] > 50 for each in listed), "some writes")
        agent.kill()
        found = doomed.finish_churn()
        assert (found["status"], damage(found)) == (REFUSED, 0) and found["succeeded"] > 50
        doomed.close(0)

        [agent] = running.enter_context(new_agent())
        offers(agent, lambda listed: len(listed) == 1, "the survivor's offer to be made again")
        doomed.owner.must("table 1 1 1")
        doomed.connect(0)
        doomed.offer(0, "offload", after_restart=True)

        with (held_write(fabric, client, server, doomed),
              held_write(fabric, client, server, survivor)):
            agent.kill()
            for pair in (doomed, survivor):
                assert pair.owner("retire 0 300 0") == "ETIMEDOUT"
            doomed.owner.process.stop(signal.SIGKILL)
            [agent] = running.enter_context(new_agent())
            heir = new_pair()
            heir.owner.must(f"point 0 0 0 {HELD}")
            heir.connect(0)
            heir.offer(0, "offload")
            offers(agent, lambda listed: len(listed) == 2, "both offers")
            assert survivor.owner("retire 0 300 0") == "ETIMEDOUT"

        assert survivor.writer("reap 30000") == "success"
        assert survivor.owner.each(RETIRE, f"take 0 {HELD} 7") == ["ok", "whole"]
        assert doomed.writer("reap 800") != "success"
        for pair in (survivor, heir):
            assert pair.owner("sweep") == "untouched"
            pair.close(0)
            pair.owner.must("point 0 0 0 0")
            with pair.link("offload", depth=16):
                pair.start_churn(100, 16)
                found = pair.finish_churn()
            assert (found["succeeded"], damage(found)) == (100, 0)
