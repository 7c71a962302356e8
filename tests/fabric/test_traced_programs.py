# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Healthy programs under 'rdmascope trace' on Soft-RoCE, with no privilege, and in an agent."""

import json
import re

import kernels
import worker
from fabric import Fabric, host, traffic, wait_until
from host_agent import NOBODY, Agent
from observer import Report

pytestmark = kernels.on_both("their Soft-RoCE drivers differ in how they complete and flush work")

SIZE, COUNT, PINGS = 3000, 100, 10


def report_in(log: str) -> Report:
    report: Report = json.loads(log.splitlines()[-1])
    assert report["findings"] == [] and report["warnings"] == [], log
    return report


def test_real_programs_are_counted_exactly(fabric: Fabric) -> None:
    client, server, spare = *fabric.guests[:2], fabric.guests[-1]
    rdmascope = host.program("rdmascope")
    under = [*NOBODY, rdmascope, "trace", "--json", "--"]
    port = traffic.free_port()
    rping = [*under, "rping", "-a", server.ip, "-p", port, "-S", 64, "-C", PINGS]

    # Side by side, since most of the time goes on starting programs. As the packaged agent is, this
    # one is neither root nor the program's user.
    spare.run("install -d -o 4711 /tmp/traces")
    there = ["env", "RDMASCOPE_TRACE_FOLDER=/tmp/traces"]
    work = [*there, *under, host.program("tests/worker"), spare.gid_index(spare.ip), "kinds"]
    with Agent(spare, prefix=[*there, "setpriv", "--reuid=4711"]) as agent, \
            spare.start([*work, "pause"]) as job:
        runs = traffic.perftest("send", client, server, size=SIZE, count=COUNT, under=under,
                                options=["-r", 32, "--use-srq"])
        (sender,) = report_in(runs.wait().stderr)["qps"]
        (receiver,) = report_in(runs.servers[0].stderr)["qps"]
        assert worker.counts(sender) == {
            "sends": COUNT, "sent_bytes": SIZE * COUNT, "completions": COUNT}
        assert worker.counts(receiver) == {"receives": COUNT, "received_bytes": SIZE * COUNT}
        assert (sender["peer"], sender["source"], sender["remote_qpn"]) == (
            server.ip, client.ip, receiver["qpn"])

        refused = json.loads(client.run([*rping, "-c"], check=False).stderr.splitlines()[-1])
        assert [(each["outcome"], each["peer"], each["service_port"], each["reject_reason"])
                for each in refused["failed_connects"]] == [("rejected", server.ip, port, 8)]
        with server.start([*rping, "-s"]):
            wait_until(lambda: bool(re.search(rf"LISTEN.*:{port}\b", server.run(
                "rdma resource show cm_id").stdout)), "rping to listen")
            (pinger,) = report_in(client.run([*rping, "-c"]).stderr)["qps"]
        assert (pinger["peer"], pinger["service_port"]) == (server.ip, port)
        assert (pinger["work"]["sends"], pinger["work"]["receives"]) == (2 * PINGS, 2 * PINGS)

        job.wait_for_output("paused")
        qpn = int(re.findall(r"^plain (\d+)", job.stdout, re.M)[0])
        live = agent.wait_for("the worker's QP", lambda snapshot: [
            qp for qp in snapshot["qps"]
            if qp["qpn"] == qpn and qp["listed"] and (qp["work"] or {}).get("writes") == 202])
        assert [(qp["owner"]["command"], qp["gone"]) for qp in live] == [("worker", None)]
        result = job.stop()
    worker.check_kinds(worker.by_role(result.stdout, report_in(result.stderr)))

    # Here the call itself fails, with no event, and rping then hangs.
    client.use("siw")
    with client.start([*under, "rping", "-c", "-a", server.ip, "-p", port]) as caller:
        caller.wait_for_output("connect error")
        refused = json.loads(caller.stop().stderr.splitlines()[-1])
    assert [(each["outcome"], each["peer"], each["count"])
            for each in refused["failed_connects"]] == [("rejected", server.ip, 1)]
    assert refused["findings"]
