# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Debian's own fi_pingpong, Open MPI and NetPIPE over diwarp, on good paths and bad."""

import contextlib
import json
import os
import re
import signal
import subprocess

import pytest

import mpi
from namespace import command
from namespace_hosts import Hosts
from product import TOOLS, Running, finding_ids, wait_until

PATIENCE_SECONDS = 180
MIB = 1 << 20
WITH_THREE_FLAGS = ("mpirun --allow-run-as-root --mca pml cm --mca mtl ofi "
                    "--mca mtl_ofi_provider_include diwarp").split()

either_way = pytest.mark.parametrize("lossy", [False, True], ids=["loopback", "lossy"])


@contextlib.contextmanager
def started(arguments, **variables):
    with subprocess.Popen(
        arguments, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
        text=True, env={**os.environ, "FI_PROVIDER_PATH": str(TOOLS.parent), **variables},
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


def output_of(process):
    output = process.communicate(timeout=PATIENCE_SECONDS)[0]
    assert process.returncode == 0, output
    return output


def mpirun(ranks, program, hosts=None):
    where = hosts.mpirun_options() if hosts else []
    with started([*mpi.over("diwarp"), *mpi.ON_A_BUSY_MACHINE, *where, "-np", str(ranks),
                  *program]) as job:
        return output_of(job)


@pytest.fixture
def run_job(lossy, tmp_path):
    def run(ranks, program):
        if not lossy:
            return mpirun(ranks, program)
        with Hosts(tmp_path, ranks) as hosts:
            hosts.lose(2)
            hosts.repeat_and_reorder(2)
            output = mpirun(ranks, program, hosts)
            assert hosts.lost() > 0
            return output

    return run


@either_way
@pytest.mark.parametrize("ranks", [2, 4])
def test_collectives(run_job, ranks):
    assert f"{ranks} ranks, 0 wrong values" in run_job(ranks, [TOOLS / "collectives"])


@either_way
def test_one_sided_calls_probes_truncation_cancelling_and_an_incast(run_job):
    assert "4 ranks, 0 wrong values" in run_job(4, [TOOLS / "corners"])


def test_the_three_flags_start_a_job_too():
    with started([*WITH_THREE_FLAGS, *mpi.ON_A_BUSY_MACHINE, "-np", "2", TOOLS / "collectives"],
                 FI_LOG_LEVEL="info", FI_LOG_PROV="diwarp") as job:
        assert len(re.findall(r"datagrams_sent: [1-9]", output_of(job))) == 2


@pytest.mark.parametrize("start, refusals", [
    (mpi.over("diwarp"), 2), (WITH_THREE_FLAGS, 2), (mpi.over("tcp"), 0),
], ids=["tuned", "three-flags", "tcp"])
def test_a_persistent_send_has_the_right_bytes_or_is_refused(start, refusals):
    # Without `tuned`, two ranks make their all-to-alls of persistent sends, as more ranks would.
    with started([*start, "--mca", "coll", "^tuned", *mpi.ON_A_BUSY_MACHINE, "-np", "2",
                  TOOLS / "persistent"]) as job:
        output = output_of(job)
    assert "2 ranks, 0 wrong values" in output
    assert output.count("is refused") == output.count("Use MPI_Ibsend") == refusals


def test_a_job_that_cannot_have_the_provider_does_not_start(tmp_path):
    with started(["mpirun", "--allow-run-as-root", "--tune", mpi.TUNING, *mpi.ON_A_BUSY_MACHINE,
                  "-np", "2", TOOLS / "collectives"], FI_PROVIDER_PATH=str(tmp_path)) as job:
        output = job.communicate(timeout=PATIENCE_SECONDS)[0]
    assert job.returncode and "wrong values" not in output


def test_a_job_whose_datagrams_are_dropped_ends_and_says_why(tmp_path):
    with Hosts(tmp_path, 2) as hosts:
        hosts.lose(100)
        with started([*mpi.over("diwarp"), *mpi.ON_A_BUSY_MACHINE, *hosts.mpirun_options(),
                      "-x", "FI_DIWARP_TIMEOUT=1", "-np", "2", TOOLS / "collectives"]) as job:
            output = job.communicate(timeout=PATIENCE_SECONDS)[0]
    assert job.returncode and re.search(r"diwarp: \S+192.0.2.[12]:\d+ does not answer", output)


@either_way
def test_netpipe_finds_every_byte_intact(run_job):
    output = run_job(2, mpi.netpipe("-i", "-n", 2, "-u", MIB))
    assert output.count("Integrity check passed") >= 30 and "failed" not in output


@either_way
def test_netpipe_with_synchronous_sends(run_job):
    output = run_job(2, mpi.netpipe("-S", "-n", 1, "-l", 1024, "-u", MIB // 4))
    assert max(mpi.microseconds_by_size(output)) == MIB // 4


def pingpong(options, address, server=(), client=(), **variables):
    program = ["fi_pingpong", "-c", *options]
    with started([*server, *program], **variables) as listening:
        wait_until(lambda: listening.poll() is not None
                   or subprocess.check_output([*server, "ss", "-Hltn"]), "the server")
        with started([*client, *program, address], **variables) as asking:
            output = output_of(asking)
        output_of(listening)
    return re.findall(r"^(\w+) +(\d+) +=\2 ", output, re.M)


RELIABLY = ["-p", "diwarp", "-e", "rdm"]


@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
def test_pingpong(address):
    sizes = pingpong([*RELIABLY, "-I", "3"], "127.0.0.1", FI_DIWARP_IFACE=address)
    assert (sizes[0], sizes[-1]) == (("64", "3"), ("1m", "3"))


def test_pingpong_on_bare_datagrams():
    assert pingpong(["-p", "diwarp", "-e", "dgram", "-I", "5", "-S", "65536"], "127.0.0.1")


def test_a_program_that_stops_polling_strands_nobody(tmp_path):
    """fi_pingpong waits on a TCP socket after its last send. Each round has a last send."""
    with Hosts(tmp_path, 2) as hosts:
        hosts.lose(30)
        for _ in range(8):
            assert pingpong([*RELIABLY, "-I", "1", "-S", "4096"], hosts.addresses[0], hosts.on(0),
                            hosts.on(1)) == [("4k", "1")]
        assert hosts.lost() > 0


def test_watch_shows_the_job_and_its_loss(tmp_path):
    with Hosts(tmp_path, 2) as hosts:
        hosts.lose(1)
        with Running("watch", "-i", "eth0", "--json", "--max-flows", 256,
                     under=hosts.on(1)) as watch:
            watch.wait_for_log("watching")
            mpirun(2, [TOOLS / "collectives"], hosts)
            report = json.loads(watch.finish(signal.SIGINT))
        flows = {flow["src"]: flow for flow in report["flows"] if flow["protocol"] == "diwarp"}
        incoming, outgoing = (flows[address] for address in hosts.addresses)
        assert 0 < incoming["datagram_gaps"] <= hosts.lost()
        assert min(incoming["retransmitted"], outgoing["retransmitted"]) > 0
    assert min(incoming["payload_bytes"], outgoing["payload_bytes"]) > 3 * MIB
    assert incoming["datagram_messages"] > 20 and outgoing["datagram_gaps"] == 0
    assert min(incoming["rtt_ns"]["samples"], outgoing["rtt_ns"]["samples"]) > 10
    assert finding_ids(report) - {"reordering"} == {"datagram-loss"}


def test_the_interface_can_be_chosen():
    command("ip link add near up type veth peer name far")
    command("ip link set far up")
    command("ip address add 192.0.2.1/24 dev near")

    def offered(**variables):
        with started(["fi_info", "-p", "diwarp", "-t", "FI_EP_RDM"], **variables) as asking:
            return re.findall(r"domain: (\w+)", asking.communicate(timeout=PATIENCE_SECONDS)[0])

    wait_until(lambda: offered() == ["near"], "the link")
    assert offered(FI_DIWARP_IFACE="lo") == offered(FI_DIWARP_IFACE="127.0.0.1") == ["lo"]
    assert offered(FI_DIWARP_IFACE="far") == offered(FI_DIWARP_IFACE="192.0.2.2") == []
