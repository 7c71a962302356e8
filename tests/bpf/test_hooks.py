# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Every exit removes our hooks, and leaves other people's alone."""

import signal
import subprocess

import pytest

import frames
import tcx
from namespace import command
from product import REFUSED, assert_refused, output, run
from watching import AS_FILTERS, Watch, each_kind_of_hook, exchange, requests_and_responses

pytestmark = pytest.mark.slow

CLASSIFIERS = {"u32": ["u32", "match", "u32", "0", "0"], "bpf": ["bpf", "bytecode", "1,6 0 0 -1"]}
XDP_SOURCE = """
__attribute__((section("xdp"))) int drop_runts(unsigned int *xdp)
{
    char *data = (char *)(long)xdp[0], *end = (char *)(long)xdp[1];

    return data + 40 > end ? 1 /* XDP_DROP */ : 2 /* XDP_PASS */;
}
"""


def add_mirror(direction, priority, classifier):
    """Somebody else's filter. It copies nic0's frames to nic1, and ends their classification."""
    command(
        f"tc filter add dev nic0 {direction} prio {priority} protocol all",
        *CLASSIFIERS[classifier], *"action mirred egress mirror dev nic1".split(),
    )


def assert_mirrors_run(cable, other_cable, qpn):
    exchange(cable, 1, qpn)
    assert [other_cable.far.receive() for _ in range(2)] == frames.Connection(qpn).exchanges(1)


def our_filters(end):
    return (end.filters("ingress") + end.filters("egress")).count(" handle ")


@each_kind_of_hook
@pytest.mark.parametrize(
    "ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda ending: ending.name
)
def test_signal_gives_the_report_and_leaves_nothing(hook, ending, cable):
    # Tests that run under nohup would hand down an ignored SIGHUP.
    with Watch("-i", "nic0", "--hook", hook, under=["env", "--default-signal"]) as watch:
        qdiscs = {"qdiscs"} if hook == "clsact" or not tcx.is_supported() else set()
        assert set(cable.near.hooks()) == {*qdiscs, "egress", "xdp" if hook == "xdp" else "ingress"}
        exchange(cable)
        assert requests_and_responses(watch.report(ending)) == (5, 5)
    assert cable.near.hooks() == {}


@each_kind_of_hook
def test_duration_leaves_nothing(hook, cable):
    assert "0 RDMA packets" in output("watch", "-i", "nic0", "--hook", hook, "--duration", "0.05")
    assert cable.near.hooks() == {}


def test_unwritable_report_leaves_nothing(cable):
    with open("/dev/full", "w") as full:
        assert run("watch", "-i", "nic0", "--duration", "0.05", stdout=full).returncode == REFUSED
    assert cable.near.hooks() == {}


def test_ingress_qdisc_on_the_second_interface(cable, other_cable):
    command("tc qdisc add dev nic1 ingress")
    result = run("watch", "-i", "nic0", "nic1", *AS_FILTERS, "--promiscuous")
    assert_refused(result, REFUSED, "nic1 has an 'ingress' qdisc", "clsact")
    assert (cable.near.hooks(), other_cable.near.hooks()) == ({}, {"qdiscs": ["ingress"]})
    assert cable.near.link()["promiscuity"] == 0


def test_shared_block_is_refused(cable):
    command("tc qdisc add dev nic0 egress_block 7 clsact")
    assert_refused(run("watch", "-i", "nic0", *AS_FILTERS), REFUSED, "shares a block", "tcpdump")
    assert cable.near.hooks() == {"qdiscs": ["clsact"]}


@pytest.mark.parametrize("removal", ["qdisc del dev nic0 clsact", "filter del dev nic0 ingress"])
def test_removal_of_our_filters_is_reported(removal, cable):
    with Watch("-i", "nic0", *AS_FILTERS) as watch:
        command(f"tc {removal}")
        removed, restored = watch.report()["warnings"]
    assert "nic0 has had our tc hooks removed" in removed
    assert "nic0 is watched from now on" in restored
    assert cable.near.hooks() == {}


def test_empty_clsact_of_another_stays(cable):
    command("tc qdisc add dev nic0 clsact")
    output("watch", "-i", "nic0", *AS_FILTERS, "--duration", "0.05")
    assert cable.near.hooks() == {"qdiscs": ["clsact"]}


@pytest.mark.parametrize(
    "classifier, ingress, egress, hidden",
    [("u32", 100, 100, False), ("bpf", 1, 3, False), ("u32", 1, 3, True), ("bpf", 9, 1, True)],
    ids=["later", "sharing our priorities", "taking our priorities", "earlier"],
)
@pytest.mark.parametrize("hook", ["tc", "clsact"])
def test_filters_of_others_run_and_stay(hook, classifier, ingress, egress, hidden, cable,
                                        other_cable):
    command("tc qdisc add dev nic0 clsact")
    add_mirror("ingress", ingress, classifier)
    add_mirror("egress", egress, classifier)
    before = cable.near.hooks()
    with Watch("-i", "nic0", "--hook", hook) as watch:
        assert_mirrors_run(cable, other_cable, 17)
        report = watch.report()
    assert cable.near.hooks() == before
    assert_mirrors_run(cable, other_cable, 18)
    if hidden and (hook == "clsact" or not tcx.is_supported()):
        (warning,) = report["warnings"]
        assert "nic0 has tc filters that run before ours" in warning
    else:
        assert (requests_and_responses(report), report["warnings"]) == ((1, 1), [])


def test_filters_added_meanwhile_keep_the_clsact(cable, other_cable):
    with Watch("-i", "nic0", *AS_FILTERS) as watch:
        add_mirror("ingress", 100, "u32")
        add_mirror("egress", 100, "u32")
        assert_mirrors_run(cable, other_cable, 17)
        assert requests_and_responses(watch.report()) == (1, 1)
    assert "rdmascope" not in str(cable.near.hooks())
    assert_mirrors_run(cable, other_cable, 18)


@pytest.mark.parametrize("mode", ["xdpdrv", "xdpgeneric"])
def test_xdp_program_of_another_runs_and_stays(mode, cable, tmp_path):
    program = tmp_path / "theirs.o"
    compiler = ["clang", "-target", "bpf", "-O2", "-c", "-x", "c", "-", "-o", program]
    subprocess.run(compiler, input=XDP_SOURCE, text=True, check=True)
    command(f"ip link set nic0 {mode} object", program, "section", "xdp")
    before = cable.near.hooks()
    with Watch("-i", "nic0", "--hook", "xdp") as watch:
        # Were it not dropped, it would arrive in the place of the first ACK.
        cable.far.send(frames.ethernet(frames.EXPERIMENTAL, bytes(10)))
        exchange(cable)
        assert "nic0 has an XDP program already; using tc" in watch.log()
        report = watch.report()
    assert report["source"]["interfaces"] == [{"name": "nic0", "hook": "tc"}]
    assert requests_and_responses(report) == (5, 5)
    assert cable.near.hooks() == before


@each_kind_of_hook
@pytest.mark.parametrize("first_to_leave", [0, 1], ids=["older leaves", "newer leaves"])
def test_two_at_once(hook, first_to_leave, cable):
    options = ["-i", "nic0", "--hook", hook]
    with Watch(*options) as older, Watch(*options) as newer:
        both = [older, newer]
        exchange(cable, qpn=17)
        assert requests_and_responses(both.pop(first_to_leave).report()) == (5, 5)
        exchange(cable, qpn=18)
        assert requests_and_responses(both.pop().report()) == (10, 10)
    assert cable.near.hooks() == {}


@each_kind_of_hook
@pytest.mark.parametrize("their_clsact", [False, True], ids=["our clsact", "their clsact"])
def test_next_start_removes_orphans(hook, their_clsact, cable):
    if their_clsact:
        command("tc qdisc add dev nic0 clsact")
    before = cable.near.hooks()
    with Watch("-i", "nic0", *AS_FILTERS) as killed:
        killed.finish(signal.SIGKILL, status=-signal.SIGKILL)
    assert our_filters(cable.near) == 2
    exchange(cable)
    with Watch("-i", "nic0", "--hook", hook) as watch:
        assert cable.near.programs("egress") == ["rdmascope_out"]
        assert watch.report()["warnings"] == []
    assert cable.near.hooks() == before


@pytest.mark.parametrize("ending, status", [(signal.SIGINT, 0), (signal.SIGKILL, -signal.SIGKILL)])
def test_promiscuous_is_undone(ending, status, cable):
    with Watch("-i", "nic0", "--promiscuous") as watch:
        assert cable.near.link()["promiscuity"] == 1
        watch.finish(ending, status)
    assert cable.near.link()["promiscuity"] == 0
