# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What a user of a hardware NIC is told of a job: the agents here hook no RDMA interface."""

import contextlib
import json
import re
import signal

import kernels
import storage
from fabric import faults, traffic, wait_until
from host_agent import NOBODY, RDMASCOPE, Agent

pytestmark = kernels.on_both("the verbs layer, and how rxe fails a QP, differ between them")

FOR_EVER = 7
MTU_256 = 1


class Job:
    """misuse's client under a name of its own, so that a finding can be told to be about it."""

    def __init__(self, fabric, name, server, scenario, traced=True, prefix=(), **settings):
        client = fabric.guests[0]
        self.name, self.peer = name, server.ip
        trace = [RDMASCOPE, "trace", "--json", "--output", f"/tmp/{name}.json", "--"]
        rename = ["sh", "-c", f'ln -sf "$1" /tmp/{name}; shift; exec /tmp/{name} "$@"', "-"]
        self.traffic = traffic.misuse(
            scenario, client, server, limit=300, **settings,
            under=[*prefix, *NOBODY, *(trace if traced else []), *rename])

    def finding(self, snapshot, wanted):
        return next((each for each in snapshot["findings"]
                     if each["id"] == wanted and self.name in named(each)), None)

    def check(self, finding, cause):
        qp = finding["qps"][0]
        assert (qp["owner"]["command"], qp["peer"]) == (self.name, self.peer)
        assert re.search(rf"QP {qp['qpn']} of {self.name}\[{qp['owner']['pid']}\]"
                         rf".* {re.escape(self.peer)}\b", finding["evidence"])
        assert cause in finding["evidence"]


def named(finding):
    return {each["owner"]["command"] for each in [finding, *finding["qps"]] if each["owner"]}


def all_findings(agent):
    return [each for snapshot in agent.snapshots() for each in snapshot["findings"]]


def found(agent, select, what):
    """The latest finding, in any snapshot so far or to come, that `select` gives."""
    def latest():
        return next(filter(None, map(select, reversed(agent.snapshots()))), None)

    wait_until(latest, what)
    return latest()


def expect(agent, job, wanted, cause):
    def select(snapshot):
        finding = job.finding(snapshot, wanted)
        return finding if finding and cause in finding["evidence"] else None

    job.check(found(agent, select, f"{wanted} of {job.name}, saying '{cause}'"), cause)


def own_report(guest, job):
    job.traffic.client.wait()
    return json.loads(guest.run(["cat", f"/tmp/{job.name}.json"]).stdout)


@contextlib.contextmanager
def unhooked(guest):
    with Agent(guest, "-i", "lo") as agent:
        agent.wait_until_started()
        snapshot = agent.snapshots()[-1]
        assert not snapshot["ports"][0]["watched"] and not snapshot["host"]["tracing_missing"]
        yield agent


def test_each_fault_names_its_job_and_no_other(fabric):
    client, server, cut_off, narrow = fabric.guests
    with contextlib.ExitStack() as stack:
        agent = stack.enter_context(unhooked(client))

        def start(*arguments, **settings):
            job = Job(fabric, *arguments, **settings)
            stack.enter_context(job.traffic)
            return job

        steady = dict(count=100000, size=64, options=["-i", 200])
        innocents = [start(name, server, "write", traced=name == "innocent", ack_timeout=22,
                           **steady) for name in ("innocent", "bystander")]
        orphan = start("orphan", server, "write", ack_timeout=18, **steady)
        patient = start("patient", cut_off, "write", retries=FOR_EVER, ack_timeout=18, **steady)
        for job in (*innocents, orphan, patient):
            job.traffic.client.wait_for_output("under way")

        stack.enter_context(faults.drop_over(fabric, client, narrow, 700))
        with faults.black_hole(fabric, client, cut_off):
            orphan.traffic.servers[0].stop(signal.SIGKILL)
            deaf = start("deaf", server, "deaf", size=64, ack_timeout=22)
            ended = [
                (orphan, "retries-exceeded", "It had worked until then"),
                (start("lost", cut_off, "write"), "retries-exceeded", "Nothing has ever completed"),
                (start("wrongkey", server, "bad-rkey", ack_timeout=22), "remote-access-error",
                 "IBV_WC_REM_ACCESS_ERR"),
                (start("impatient", server, "deaf", size=64, ack_timeout=22, options=["-R", 2]),
                 "rnr-retries-exceeded", "no receive posted"),
                (start("mismatch", server, "write", ack_timeout=22, options=["-m", MTU_256]),
                 "invalid-request", "path MTU is 256"),
                (start("toolarge", narrow, "write", ack_timeout=18, options=["-g"]),
                 "retries-exceeded", "an MTU on the way"),
            ]
            expect(agent, patient, "qp-stalled", "is still polling")
            expect(agent, deaf, "qp-stalled", "the peer has no receive posted")
            patient.traffic.client.wait_for_output("qp-stalled")
            for job, wanted, cause in ended:
                report = own_report(client, job)
                assert [each["id"] for each in report["findings"]] == [wanted]
                job.check(report["findings"][0], cause)
                expect(agent, job, wanted, cause)
        expect(agent, patient, "qp-stalled", "the work then went on")

        # These need no tracing of the program.
        untraced = start("untraced", server, "bad-rkey", traced=False, ack_timeout=22, linger=100)
        no_gid = start("nogid", server, "write", traced=False, options=["-X", 9])
        start("pinned", server, "write", traced=False, size=1 << 20,
              prefix=["prlimit", "--memlock=65536"])
        client.run([*NOBODY, "rping", "-c", "-a", server.ip, "-p", 7], check=False)
        expect(agent, untraced, "qp-error", "error state")
        expect(agent, no_gid, "verb-failed", "GID index 9 is empty")
        agent.process.wait_for_output(r"verb-failed began .* ibv_reg_mr failed .* pinned\[\d+\]\. "
                                      r"It asked to pin 102\d KiB.* is 64 KiB")
        agent.process.wait_for_output(rf"connection-rejected began .* QP \d+ of rping\[\d+\] to "
                                      rf"{server.ip}:7 .* nothing listens")

        innocents[0].traffic.client.signal(signal.SIGTERM)
        assert own_report(client, innocents[0])["findings"] == []
        told = json.dumps(all_findings(agent)) + agent.process.stderr
        assert not [job.name for job in innocents if job.name in told]


def test_healthy_jobs_raise_nothing_and_a_cut_storage_link_is_named(fabric):
    initiator, target = fabric.guests[:2]
    trace = [RDMASCOPE, "trace", "--"]
    with storage.target(target), unhooked(initiator) as agent:
        with storage.connected(initiator, target):
            initiator.run("dd if=/dev/nvme0n1 of=/dev/null bs=64k count=16 iflag=direct")
        for run in (traffic.perftest("write", initiator, target, under=trace, options=["-q", 8]),
                    traffic.perftest("send", initiator, target, cm=True),
                    traffic.rping(initiator, target)):
            run.wait()
        agent.wait_for("one more update")
        assert all_findings(agent) == []

        with storage.connected(initiator, target, "keep_alive_tmo=5", "reconnect_delay=1"):
            with faults.black_hole(fabric, initiator, target):
                finding = found(agent, lambda snapshot: next(
                    (each for each in snapshot["findings"] if each["id"] == "connection-lost"),
                    None), "the storage link to be missed")
        assert re.match(rf"QP \d+ of \[nvme_rdma\] with {target.ip}:{storage.PORT} ",
                        finding["evidence"])
