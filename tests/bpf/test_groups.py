# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""`rdmascope group`, and hand-built frames through the groups that it makes."""

import json
import re
import signal
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest

import frames
from controlling import controlling
from namespace import command
from product import REFUSED, USAGE, assert_refused, output, run, wait_until
from replicating import SEND_ONLY, Site

WRITE_ONLY_IMMEDIATE = 0x0B

both_versions = pytest.mark.parametrize("site", [4, 6], indirect=True)


@pytest.fixture
def site(request, folder, cable):
    with Site(cable, getattr(request, "param", 4), folder / "control") as made:
        with controlling(folder, "-i", "nic0") as made.agent:
            yield made


@pytest.mark.parametrize("hook", ["tc", "clsact"])
def test_what_is_stolen_goes_no_further_and_is_no_error_to_its_sender(folder, cable, hook):
    with (Site(cable, 4, folder / "control") as site,
          controlling(folder, "-i", "nic0", "--hook", hook)):
        group = site.create(site.members(2))
        for index in range(2):
            group.write(index)
        group.ack(0, 1)
        group.ack(1, 0)
        group.expect_ack(1, 0)


def neighbours(site):
    return [entry["lladdr"] for entry in
            json.loads(command(f"ip -json neighbour show {site.group_address}"))]


@both_versions
def test_each_member_gets_its_own_valid_copy(site):
    group = site.create(site.members(3))
    for index, (offset, size) in enumerate([(0, 4), (16, 64), (3072, 1024)]):
        group.write(index, offset, size)
    group.post(3, SEND_ONLY, b"not a RETH, though as long as one...")
    for member in group.members:
        group.expect_copy(member, 3, SEND_ONLY, b"not a RETH, though as long as one...")


@pytest.mark.parametrize("opcode, rest", [(frames.WRITE_ONLY, b"data"),
                                          (WRITE_ONLY_IMMEDIATE, b"imm.")], ids=["data", "empty"])
def test_a_write_without_the_key_reaches_no_member(site, opcode, rest):
    other = site.create(site.members(1), qpn=2)
    size = len(rest) if opcode == frames.WRITE_ONLY else 0
    for qpn, rkey in enumerate((0xDEADBEEF, 0, other.rkey), start=17):
        group = site.create(site.members(2), qpn=qpn)
        group.write(0)
        group.post(1, opcode, struct.pack("!QII", 0, rkey, size) + rest)
        for member in group.members:
            group.expect_probe(member, -1)
        group.ack(0, 0)
        group.ack(1, 0)
        group.expect_nak(1, 1, frames.NAK_REMOTE_ACCESS)


def test_a_bad_request_out_of_turn_harms_nobody(site):
    group = site.create(site.members(2))
    for index in (-1000, 2):
        group.post(index, frames.WRITE_ONLY, struct.pack("!QII", 1 << 20, 0, 4) + b"data")
    for index in range(4):
        group.write(index)
    group.ack(0, 3)
    group.ack(1, 3)
    group.expect_ack(1, 3)


@both_versions
def test_an_ack_goes_on_only_when_all_have_answered(site):
    group = site.create(site.members(3))
    group.write(0)
    group.write(1)
    group.ack(0, 1)
    group.ack(2, 1)
    group.pass_cnp(0)
    for index in (0, 1):
        group.ack(1, index)
        group.expect_ack(1, index)


@both_versions
def test_an_ack_with_a_bad_icrc_counts_for_nothing(site):
    group = site.create(site.members(2))
    group.write(0)
    group.ack(0, 0, damaged=True)
    group.ack(1, 0)
    group.pass_cnp(1)
    group.ack(0, 0)
    group.expect_ack(0, 0)


@both_versions
def test_32_members(site):
    group = site.create(site.members(32))
    group.write(0)
    for which in range(31):
        group.ack(which, 0)
    group.pass_cnp(31)
    group.ack(31, 0)
    group.expect_ack(31, 0)


@pytest.mark.slow
def test_256_groups(site):
    members = site.members(2)
    with ThreadPoolExecutor(8) as pool:
        groups = list(pool.map(lambda qpn: site.create(members, qpn=qpn), range(2, 258)))
    for group in groups:
        group.write(0)
        group.ack(0, 0)
    for group in groups:
        group.ack(1, 0)
        group.expect_ack(1, 0)
    listed = site.listed()
    assert (len(listed["groups"]), len(listed["members"])) == (256, 512)


@pytest.mark.slow
def test_no_qp_number_stands_in_twice(site):
    """As many drawn with no check would have eight repeats."""
    members = site.members(32)
    with ThreadPoolExecutor(8) as pool:
        groups = list(pool.map(lambda qpn: site.create(members, qpn=qpn), range(2, 130)))
    assert len({qpn for group in groups for qpn in (group.qpn, *group.peer_qpns)}) == 128 * 33


def test_the_list_and_the_agent_name_the_member_that_holds_the_group_back(site):
    group = site.create(site.members(2), "--evict")
    for index in range(3):
        group.write(index)
    group.ack(0, 2)
    group.ack(1, 0)
    group.expect_ack(1, 0)
    wait_until(lambda: site.listed()["members"][1]["messages"], "the agent to look")
    assert site.ask("list").stdout == f"""\
Group {group.id}: 192.0.2.1 -> 192.0.2.240 qp {group.qpn}
  open, 2 members, evicts, packets 3, copies 6, fan-out 2.00
  MEMBER           QP  STANDING       LAG    MESSAGES     NAKS  RNR NAKS
  192.0.2.2       100  answering        0           3        0         0
  192.0.2.3       101  answering        2           1        0         0  holds the group back
"""
    listed = site.listed()
    control = json.loads(site.agent.finish(signal.SIGTERM).splitlines()[-1])["control"]
    assert control["groups"] == [{**each, "qpn": group.id} for each in listed["groups"]]
    assert control["members"] == [{**each, "group_qpn": group.id} for each in listed["members"]]


def test_no_export_has_the_key_or_what_to_connect_to(folder, cable):
    files = {option: folder / option[2:] for option in ("--prometheus", "--csv")}
    options = [word for pair in files.items() for word in pair]
    with Site(cable, 4, folder / "control") as site, \
            controlling(folder, "-i", "nic0", "--per-qp", *options) as agent:
        group = site.create(site.members(2))
        group.write(0)
        assert str(group.qpn) in site.ask("list").stdout
        listed = site.ask("list").stdout + json.dumps(site.listed())
        exports = [agent.finish(signal.SIGTERM), *(path.read_text() for path in files.values())]
        log = agent.log()

    def shows(text, number):
        return re.search(rf"\b({number}|(0x)?{number:x})\b", text)

    assert all(site.group_address in text for text in exports)
    for secret in (group.qpn, *group.peer_qpns, group.rkey):
        assert not any(shows(text, secret) for text in (*exports, log))
    assert not shows(listed, group.rkey)


def test_create_says_what_to_connect_to(site):
    text = output(*site.create_line(site.members(2)))
    [group] = site.listed()["groups"]
    assert re.fullmatch(
        rf"Group {group['id']} is open\.\nConnect the sender to 192.0.2.240 qp {group['qpn']}\.\n"
        r"Connect 192.0.2.2 qp 100 to the sender's address, qp \d{8}\.\n"
        r"Connect 192.0.2.3 qp 101 to the sender's address, qp \d{8}\.\n"
        r"Give each WRITE the rkey 0x[0-9a-f]+, which is not shown again\.\n", text)


@both_versions
def test_the_invented_neighbour_goes_with_the_last_group_that_has_its_address(site):
    first, second = (site.create(site.members(1), qpn=qpn) for qpn in (17, 18))
    assert site.ask("delete", first.id).returncode == 0
    assert neighbours(site) == ["02:72:64:6d:61:73"]
    second.write(0)
    assert site.ask("delete", second.id).returncode == 0
    assert neighbours(site) == []
    assert site.ask("list").stdout == "There are no groups.\n"
    assert_refused(site.ask("delete", second.id), REFUSED, f"no group {second.id}", "group list")


def test_what_the_agent_refuses_leaves_nothing(site):
    members = site.members(1)
    for options, words in [
        (["--member", "192.0.2.2,100,0,1,0,1K"], "named twice"),
        (["--member", "2001:db8::2,100,0,1,0,1K"], "one IP version"),
        (["--member", "198.51.100.2,100,0,1,0,1K"], "did not open: the replicator 192.0.2.1: it has"
                                                    " no route to 198.51.100.2"),
        (["--switch", "192.0.2.254"], "--peer-key"),
        (["--member", "192.0.2.3,100,0,1,0,1K@192.0.2.254"], "--peer-key"),
        (["--src", "192.0.2.2"], "nor the sender's"),
        (["--dst", "203.0.113.1"], "no route to 203.0.113.1"),
    ]:
        assert_refused(run(*site.create_line(members, *options)), REFUSED, words)
    assert site.listed() == {"groups": [], "members": []}
    assert neighbours(site) == []


CREATE = "create --qpn 17 --psn 0 --dst 192.0.2.240"


@pytest.mark.parametrize("line, words", [
    ("", "say create, list or delete"),
    ("list --evict", "list [--json]"),
    ("list 7", "list [--json]"),
    *((f"delete {rest}", "delete ID") for rest in ("", "0", "seven", "7 --psn 0")),
    ("delete 7 8", "what is '8'?"),
    (CREATE, "Usage: rdmascope group create"),
    ("create --qpn 17 --dst 192.0.2.240 --member 192.0.2.2,9,0", "--psn N"),
    ("create --qpn 17 --psn 0 --member 192.0.2.2,9,0", "--dst ADDR|--switch ADDR"),
    (f"{CREATE} --member 192.0.2.2,9,0 --member 192.0.2.3,9,0,1,0,1K", "all of them, or for none"),
    pytest.param(CREATE + 33 * " --member 192.0.2.2,9,0", "at most 32 times", id="33 members"),
    ("create --psn 0x1000000", "up to 0xffffff"),
    ("create --ack-timeout 32", "from 8 to 31"),
    *((f"create --member 192.0.2.2{rest}", "ADDR,QPN,PSN[") for rest in (
        "", ",9", ",1,0", ",9,0,", ",9,0,1,2", ",9,0,1,2,0", ",9,0,1,2,3,4", ",9,0@", "/24,9,0",
        ",9,0,1,0xffffffffffffffff,2")),
])
def test_mistakes(line, words):
    assert_refused(run("group", *line.split()), USAGE, words)


def test_with_no_agent(folder):
    assert_refused(run("group", "list", "--control-socket", folder / "control"), REFUSED,
                   "agent --control")
