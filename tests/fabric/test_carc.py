# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""CARC on real QPs. How closely it keeps to the budget is for `make bench` to say."""

import signal
import sys
from collections.abc import Callable

import kernels
from control import controller, new_key, overload, runs
from fabric import Fabric, host, wait_until
from observer import Agent, Report, counting

BUDGET = 512 << 10
# Slow enough that the senders get ahead of it on a busy machine too.
SLOW = ("--carc", "on", "--speed", "300kbps", "--ring", "8M")
# Longer than all of a test's waits together, so that only the test or a failure moves it on.
ENDLESS = ("--phase", 1800, "--settle", 900)
BOUND = 3 * BUDGET


def await_control(agent: Agent, holds: Callable[[Report], object], what: str) -> Report:
    seen: list[Report] = []

    def look() -> bool:
        seen[:] = [agent.latest()["control"]]
        return bool(holds(seen[0]))

    try:
        wait_until(look, what, 60)
    finally:
        print(f"{what}: {seen}")
    return seen[0]


def throttled_by(actuator: str | None, count: int) -> Callable[[Report], bool]:
    return lambda control: count == sum(
        inflow["actuator"] == actuator and inflow["throttled_ns"] > 0
        for inflow in control["inflows"])


def processed(control: Report) -> int:
    return sum(inflow["processed_bytes"] for inflow in control["inflows"])


def is_paced(control: Report) -> bool:
    return any(outflow["actuator"] for outflow in control["outflows"])


@kernels.on("6.12", "its fq has a fast path, which held packets and ACKs must not upset")
def test_each_actuator_bounds_the_backlog(fabric: Fabric) -> None:
    consumer, *senders = fabric.guests[:3]
    key = ("--peer-key", new_key(fabric))

    def check(actuator: str, *options: str, hold: bool = False, depth: int = 16) -> None:
        """The measured stretch is marked out by work done, so no machine is too slow for it."""
        await_control(receiver, lambda control: not control["inflows"], "the last QPs to go")
        with overload(consumer, senders, *SLOW, *ENDLESS, *options,
                      hold=hold, depth=depth) as running:
            before = await_control(receiver, lambda control: throttled_by(actuator, 2)(control)
                                   and control["backlog_bytes"] < BUDGET, f"control by {actuator}")
            running.client.signal(signal.SIGUSR1)
            after = await_control(
                receiver, lambda control: processed(control) > processed(before) + BOUND, "work")
            running.client.signal(signal.SIGUSR1)
            [run] = runs(running)
        for earlier, later in zip(before["inflows"], after["inflows"], strict=True):
            assert later["actuator"] == actuator
            assert later["throttled_ns"] > earlier["throttled_ns"]
        assert BUDGET / 4 < run["backlog_p99_bytes"] < BOUND, run

    with counting(controller(fabric, consumer, "--budget", BUDGET, *key),
                  *(controller(fabric, sender, *key) for sender in senders)) as [receiver, *others]:
        check("tc")
        # A message goes each 100 ms whatever the grant, and at 16K that alone would be too fast.
        check("posts", "--write", "--size", "4K", hold=True)
        reports = [agent.finish() for agent in others]
        # Likewise, no ACK waits for over a second, so all that is in flight goes each second.
        check("acks", depth=4)
        reports.append(receiver.finish())
    for report in reports:
        counts = [report["control"][name] for name in
                  ("messages_forged", "messages_replayed", "unpaced_packets", "qdisc_drops")]
        assert counts == [0] * 4
    assert min(report["control"]["grants_received"] for report in reports[:2]) > 10


@kernels.ON_FILTERS
def test_forgery_replay_and_the_death_of_either_agent(fabric: Fabric) -> None:
    consumer, sender = fabric.guests[:2]
    key = ("--peer-key", new_key(fabric))
    # The ring is full whenever an agent is dead. With little in flight, the resends that RNR NAKs
    # then draw leave the guests enough CPU to start another.
    budget, light = 128 << 10, ("--speed", "100kbps", "--ring", "512K", "--size", "4K")

    def receiving_agent(*options: str) -> Agent:
        # With no fq it cannot turn to delaying ACKs, so the sender is free once its agent dies.
        return controller(fabric, consumer, "--budget", budget, *key, *options, manage_qdisc=False)

    with (counting(receiving_agent(), controller(fabric, sender, *key)) as [receiver, sending],
          overload(consumer, [sender], *SLOW, *light, *ENDLESS, depth=2) as running):
        await_control(receiver, throttled_by("tc", 1), "throttling")
        fabric.switch.run([sys.executable, host.CHECKOUT / "tests/fabric/replay_grant.py",
                           fabric.switch.port(sender)])
        refused = await_control(sending, lambda control: control["messages_forged"] == 2, "a count")
        assert refused["messages_replayed"] == 3

        sending.kill()
        await_control(receiver, lambda control: control["backlog_bytes"] > 3 * budget,
                      "the sender to run free")

        with counting(controller(fabric, sender, *key)) as [sending]:
            await_control(sending, is_paced, "the new agent to take grants")
            receiver.kill()
            await_control(sending, lambda control: not is_paced(control), "the grant to lapse")

            # The library finds the new agent. Its event stands in for a cache that always misses.
            with counting(receiving_agent("--llc-misses", "cpu-clock")) as [receiver]:
                resumed = await_control(receiver, lambda control: throttled_by("tc", 1)(control)
                                        and control["budget_bytes"] < budget, "a smaller budget")
        assert resumed["llc_misses"] > 0
        assert resumed["inflows"][0]["owner"]["pid"] == running.client.pid
        # Either would have exited if its QP had failed.
        assert running.client.running and running.servers[0].running


@kernels.on_either("6.1")
def test_a_dry_run_measures_and_changes_nothing(fabric: Fabric) -> None:
    consumer, sender = fabric.guests[:2]
    with (counting(controller(fabric, consumer, "--budget", BUDGET, "--dry-run")) as [agent],
          overload(consumer, [sender], *SLOW, *ENDLESS)):
        seen = await_control(agent, lambda control: control["backlog_bytes"] > BOUND, "a backlog")
    [inflow] = seen["inflows"]
    assert (inflow["actuator"], inflow["credit_bytes"], seen["dry_run"]) == (None, 0, True)
