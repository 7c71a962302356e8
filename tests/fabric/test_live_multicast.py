# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""UD multicast from one sender to three receivers, watched on all the switch's ports."""

import pytest

import kernels
from fabric import Fabric, faults, traffic
from observer import HOOKS, Watch, counting, findings

pytestmark = kernels.on_either("6.12")

GROUP = "239.1.1.1"
COUNT = 20


@pytest.mark.parametrize("hook", HOOKS)
def test_three_receivers_make_a_fan_out_of_three(fabric: Fabric, hook: str) -> None:
    sender, *receivers = fabric.guests
    before = {receiver: receiver.counters() for receiver in receivers}
    with counting(Watch(fabric, *fabric.guests, hook=hook)) as [watch]:
        traffic.mckey(sender, receivers, group=GROUP, count=COUNT).wait()
        report = watch.finish()
    for receiver in receivers:
        assert receiver.growth(before[receiver])["rdma_recvs"] == COUNT

    [group] = report["groups"]
    assert (group["group"], group["senders"]) == (GROUP, [sender.ip])
    assert (group["packets_in"], group["copies_out"], group["fan_out"]) == (COUNT, 3 * COUNT, 3)
    members = {member["address"]: member for member in group["members"]}
    # mckey's sender joins too.
    assert set(members) == {guest.ip for guest in fabric.guests}
    for receiver in receivers:
        member = members[receiver.ip]
        assert (member["interface"], member["copies"]) == (fabric.switch.port(receiver), COUNT)
    assert not any(member["stalled"] for member in members.values())
    assert report["findings"] == []


def test_a_member_that_gets_no_copies_is_stalled(fabric: Fabric) -> None:
    sender, *served, cut_off = fabric.guests
    with (counting(Watch(fabric, *fabric.guests)) as [watch],
          faults.black_hole(fabric, sender, cut_off),
          traffic.mckey(sender, [*served, cut_off], group=GROUP, count=COUNT) as running):
        # The last receiver is still waiting, and so is still a member.
        for process in (running.client, *running.servers[:-1]):
            process.wait().check()
        report = watch.finish()

    [group] = report["groups"]
    assert group["fan_out"] == 2
    [stalled] = [member for member in group["members"] if member["stalled"]]
    assert stalled.pop("since") < group["last_seen"]
    assert stalled == {"address": cut_off.ip, "interface": fabric.switch.port(cut_off),
                       "joined": True, "copies": 0, "missed": COUNT, "stalled": True}
    [finding] = findings(report).values()
    assert finding["id"] == "multicast-member-stalled"
    assert cut_off.ip in (finding["dst"] or "") + finding["evidence"]
