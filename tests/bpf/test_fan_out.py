# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""A bridge as the replicator, with its fan-out at tc or at XDP."""

import array
import contextlib
import fcntl
import json
import signal
import socket
import struct

import pytest

import frames
from controlling import controlling
from namespace import Cable, command
from product import output
from replicating import INVENTED_MAC, OWN_MAC, SEND_ONLY, SENDER_PSN, Member, sealed

SIOCETHTOOL, ETHTOOL_SGRO = 0x8946, 0x2C
SENDER, GROUP, SENDER_MAC = "192.0.2.1", "192.0.2.240", bytes.fromhex("020000000001")
READ_REQUEST = 0x0C


def take_xdp_frames(end):
    """A veth does so only with NAPI, which GRO turns on."""
    request = array.array("I", [ETHTOOL_SGRO, 1])
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SIOCETHTOOL,
                    struct.pack("16sP24x", end.name.encode(), request.buffer_info()[0]))


@pytest.fixture
def cables(network):
    command(f"ip link add br0 address {OWN_MAC.hex(':')} up type bridge mcast_snooping 0")
    command("ip address add 192.0.2.100/24 dev br0")
    with contextlib.ExitStack() as stack:
        made = [stack.enter_context(Cable(f"port{index}")) for index in range(4)]
        for cable in made:
            command(f"ip link set {cable.near.name} master br0")
            take_xdp_frames(cable.far)
        yield made


def members_at(ports):
    members = [Member(f"192.0.2.{2 + i}", bytes([2, 0, 0, 0, 1, i]), 100 + i, 0xFFFFFF - i,
                      0xA000 + i, 0x7F00 + i << 32) for i in range(2)]
    for member, port in zip(members, ports):
        command(f"ip neighbour replace {member.address} lladdr {member.mac.hex(':')} dev br0")
        command(f"bridge fdb add {member.mac.hex(':')} dev port{port} master static")
    return members


def create(folder, members):
    return json.loads(output(
        "group", "create", "--json", "--src", SENDER, "--dst", GROUP, "--qpn", 17,
        "--psn", SENDER_PSN, *(f"--member={member.option()}" for member in members),
        "--control-socket", folder / "control"))


def test_a_tags_priority_goes_on_with_the_copies(folder, cables):
    """A VLAN interface would make a tag of it again."""
    members = members_at((1, 2))
    command("nft", "table bridge test { chain out { type filter hook output priority 0; "
                   "meta priority 0:3 counter; }; }")
    with controlling(folder, "-i", "br0", "port0"):
        request = frames.roce(SENDER, GROUP, SEND_ONLY, create(folder, members)["qpn"], SENDER_PSN,
                              b"1234")
        cables[0].far.send(frames.tagged(sealed(request, INVENTED_MAC, SENDER_MAC), 3 << 13 | 10))
        assert [cables[port].far.receive()[:6] for port in (1, 2)] == [
            member.mac for member in members]
    assert "counter packets 2 " in command("nft list table bridge test")


@pytest.mark.parametrize("ports, at_xdp", [((1, 2), True), ((1, 1), False)])
def test_copies_are_the_same_and_bypass_tc_if_each_has_a_port(folder, cables, ports, at_xdp):
    members = members_at(ports)

    def check(index, opcode, body, copy_of):
        cables[0].far.send(sealed(frames.roce(SENDER, GROUP, opcode, group["qpn"],
                                              SENDER_PSN + index, body), INVENTED_MAC, SENDER_MAC))
        for member, port in zip(members, ports):
            opcode, index, body = copy_of(member)
            assert cables[port].far.receive() == sealed(
                frames.roce(SENDER, member.address, opcode, member.qpn, member.psn_at(index), body),
                member.mac, OWN_MAC)

    def reth(address, rkey):
        return struct.pack("!QII", address, rkey, 8)

    hooked = ["br0", *(cable.near.name for cable in cables)]
    with controlling(folder, "--xdp-fan-out", "-i", *hooked) as agent:
        group = create(folder, members)
        check(0, frames.WRITE_ONLY, reth(16, group["rkey"]) + b"12345678", lambda member: (
            frames.WRITE_ONLY, 0, reth(member.base + 16, member.rkey) + b"12345678"))
        check(1, SEND_ONLY, b"1234", lambda _: (SEND_ONLY, 1, b"1234"))
        # Refused, so it becomes a duplicate that only draws an ACK.
        check(2, READ_REQUEST, reth(0, 0), lambda _: (SEND_ONLY, -1, reth(0, 0)))
        report = json.loads(agent.finish(signal.SIGTERM).splitlines()[-1])
    assert (report["totals"]["rdma_packets"] == 0) == at_xdp
    assert [text[:15] for text in report["warnings"] if "XDP" in text] == ["br0 refuses XDP"]

    # The group goes on with no agent, and then with the next, which clears up.
    assert all(cable.near.hooks() for cable in cables)
    check(2, READ_REQUEST, reth(0, 0), lambda _: (SEND_ONLY, -1, reth(0, 0)))
    with controlling(folder, "--xdp-fan-out", "-i", *hooked) as agent:
        check(2, SEND_ONLY, b"5678", lambda _: (SEND_ONLY, 2, b"5678"))
        output("group", "delete", group["id"], "--control-socket", folder / "control")
        agent.finish(signal.SIGTERM)
    assert all(cable.near.hooks() == {} for cable in cables)


def test_detach_ends_what_a_stopped_agent_left_running(folder, cables):
    with controlling(folder, "-i", "br0", *(cable.near.name for cable in cables)) as agent:
        create(folder, members_at((1, 2)))
        agent.finish(signal.SIGTERM)
    assert output("detach").count("removed 2 hooks") == 1 + len(cables)
    assert all(cable.near.hooks() == {} for cable in cables)
