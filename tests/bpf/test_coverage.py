# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""A made-up Soft-RoCE device on a real interface: its counters against what the hooks see."""

import signal
import time

import pytest

import frames
from namespace import Cable, command
from product import finding_ids
from recorder import whole_lines
from sysfs_tree import Device
from watching import Agent, Watch, exchange

MISSED = "rxe0 counted {} packets that the hooks on nic0 did not see"
# How long a surplus can last, and so also a shortfall that has not been reported.
SKEW_SECONDS = 2.2


@pytest.fixture
def rxe(folder):
    """Its GID is the address of the client in frames.py."""
    return Device(folder / "sys", "rxe0", "rxe", netdev="nic0", sent_pkts=1000, rcvd_pkts=1000)


def count(rxe, each_way, **others):
    rxe.set(sent_pkts=1000 + each_way, rcvd_pkts=1000 + each_way, **others)


class OneInterval(Agent):
    def __init__(self, folder, *options):
        super().__init__(folder, "-i", "nic0", "--sysfs", folder / "sys", "--interval", 100,
                         *options)

    def report(self):
        self.finish(signal.SIGTERM)
        return whole_lines(self.path)[-1]


def carry(cable, client, server):
    cable.carry(frames.Connection(30, client, server).exchanges(5))


def is_watched(report):
    return report["ports"][0]["watched"]


def misses(report):
    return [text.split(",")[0] for text in report["warnings"] if "did not see" in text]


@pytest.mark.parametrize("seen", [0, 3])
def test_packets_that_the_hooks_miss_are_left_to_the_counters(folder, cable, rxe, seen):
    with OneInterval(folder) as running:
        exchange(cable, seen)
        count(rxe, 5, rcvd_rnr_err=4)
        report = running.report()
    assert misses(report) == [MISSED.format(10 - 2 * seen)]
    assert not is_watched(report) and finding_ids(report) == {"receiver-not-ready"}


@pytest.mark.parametrize("options", [(), ("--host", "203.0.113.9"), ("--max-flows", 1)],
                         ids=["plain", "filtered", "full table"])
def test_packets_that_they_see_are_not(folder, cable, rxe, options):
    with OneInterval(folder, *options) as running:
        for qpn in (17, 18):
            exchange(cable, 5, qpn)
        cable.carry([frames.Connection(19).ack(), frames.datagram("192.0.2.9", "239.1.1.1", 1)])
        count(rxe, 11, rcvd_rnr_err=4)
        report = running.report()
    assert report["warnings"] == [] and is_watched(report)
    assert "receiver-not-ready" not in finding_ids(report)


def test_through_traffic_neither_alarms_nor_stands_in_for_the_ports(folder, cable, rxe):
    for own, expected in ((0, []), (5, [MISSED.format(10)])):
        with OneInterval(folder) as running:
            carry(cable, "198.51.100.1", "198.51.100.2")
            count(rxe, own)
            assert misses(running.report()) == expected


def test_an_address_counts_before_its_gid_is_read_and_after_it_goes(folder, cable, rxe):
    with OneInterval(folder) as running:
        command("ip address add 198.51.100.1/24 dev nic0")
        carry(cable, "198.51.100.1", "198.51.100.2")
        count(rxe, 5)
        assert misses(running.report()) == []
    with OneInterval(folder) as running:
        exchange(cable)
        count(rxe, 10)
        rxe.set_gid(1, "::")
        assert misses(running.report()) == []


def test_skew_is_forgiven_but_an_old_surplus_hides_nothing(folder, cable, rxe):
    def wait_for_counters(each_way):
        return agent.wait_for(lambda line: line["ports"][0]["counters"]["rx_packets"]
                              ["total"] == 1000 + each_way, "the counters")

    with Agent(folder, "-i", "nic0", "--sysfs", folder / "sys", "--idle-timeout", 0.1) as agent:
        # The hooks are ahead, then the device is, and the flow is retired in between.
        exchange(cable)
        agent.wait_for(lambda line: line["table"]["retired_flows"], "retirement")
        count(rxe, 5)
        assert is_watched(wait_for_counters(5))
        count(rxe, 10)
        assert not is_watched(wait_for_counters(10))
        exchange(cable, 50)
        agent.wait_for(is_watched, "the hooks to catch up")
        time.sleep(SKEW_SECONDS)
        assert "did not see" not in agent.log()

        count(rxe, 15)
        agent.wait_for_log(MISSED.format(10))
        agent.wait_for(is_watched, "the end of the misses")
        count(rxe, 20)
        wait_for_counters(20)
        agent.finish(signal.SIGTERM)
        assert agent.log().count("did not see") == 1


def test_packets_from_before_the_hooks_are_no_miss(folder, rxe):
    (folder / "conf").write_text("interface = nic0\n")
    with Agent(folder, "--config", folder / "conf", "--sysfs", folder / "sys") as agent:
        count(rxe, 500)
        with Cable("nic0"):
            agent.wait_for(is_watched, "the hooks")
            agent.finish(signal.SIGTERM)
        assert "did not see" not in agent.log()


def test_watch_judges_its_first_interval(folder, cable, rxe):
    with Watch("-i", "nic0", "--sysfs", folder / "sys") as watch:
        rxe.set(sent_pkts=1001)
        assert "rxe0 counted 1 packet that" in watch.report()["warnings"][0]
