# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""`rdmascope probe` names each fault of the switch's, and nothing else.

PROBE_RUNS=20 in the environment repeats the clean run so often, and tries each fault alone too.
"""

import contextlib
import json
import os
import re
import signal

import pytest

import kernels
from control import new_key
from fabric import faults, traffic, wait_until
from host_agent import NOBODY, RDMASCOPE, Agent, pid_of
from observer import Watch, counting

RUNS = int(os.environ.get("PROBE_RUNS", 1))
PORTS = range(49153, 49153 + 64)
SLOW_PORT = 49160
PROBING_SECONDS = 300
# Ethernet, IPv4, UDP, BTH, RETH and the ICRC.
OVERHEAD = 74


@contextlib.contextmanager
def listening(*guests):
    with contextlib.ExitStack() as stack:
        listeners = [stack.enter_context(guest.start([*NOBODY, RDMASCOPE, "probe", "--listen"]))
                     for guest in guests]
        for listener in listeners:
            listener.wait_for_output("answering probes")
        yield listeners


def probe(guest, *arguments, prefix=NOBODY, status=0):
    result = guest.run([*prefix, RDMASCOPE, "probe", "--json", "--fail-on", "warning", *arguments],
                       timeout=PROBING_SECONDS, check=False)
    assert result.status == status, result.stdout + result.stderr
    return json.loads(result.stdout)


def named(report):
    figure = {"path-loss": "source_ports", "slow-path": "source_ports", "class-loss": "dscps",
              "large-packets-lost": "largest_payload"}
    return sorted((each["id"], each["src"], each["dst"],
                   each["figures"].get(figure.get(each["id"])))
                  for each in report["findings"])


def eighth(remainder):
    return [port for port in PORTS if port % 8 == remainder]


def all_faults(fabric):
    """Each with what it must be named as. The first port and DSCP that a probe tries are bad."""
    a, b = fabric.guests[:2]
    return {
        "dead": (faults.port_loss(fabric, a, b, PORTS[0] % 8),
                 ("path-loss", a.ip, b.ip, eighth(PORTS[0] % 8))),
        "lossy": (faults.port_loss(fabric, b, a, 3, 20), ("path-loss", b.ip, a.ip, eighth(3))),
        "dscp": (faults.drop_dscp(fabric, a, b, 26), ("class-loss", a.ip, b.ip, [26])),
        "dscp-0": (faults.drop_dscp(fabric, b, a, 0), ("class-loss", b.ip, a.ip, [0])),
        "mtu-there": (faults.drop_over(fabric, a, b, 640 + OVERHEAD, "all"),
                      ("large-packets-lost", a.ip, b.ip, 640)),
        "mtu-back": (faults.drop_over(fabric, b, a, 1020 + OVERHEAD, "all"),
                     ("large-packets-lost", b.ip, a.ip, 1020)),
        "slow": (faults.delay_port(a, SLOW_PORT, 40), ("slow-path", a.ip, b.ip, [SLOW_PORT])),
    }


ALONE = ["dead", "lossy", "dscp", "dscp-0", "mtu-there", "mtu-back", "slow"] if RUNS > 1 else []


@kernels.on_both("rxe takes its source port, and resets a QP, by other code in each")
@pytest.mark.parametrize("which", ["together", *ALONE])
def test_faults_are_named(fabric, which):
    client, server = fabric.guests[:2]
    chosen = [pair for name, pair in all_faults(fabric).items() if which in (name, "together")]
    with listening(server), contextlib.ExitStack() as stack:
        for fault, _ in chosen:
            stack.enter_context(fault)
        before = client.counters()
        assert named(probe(client, server.ip, status=3)) == sorted(name for _, name in chosen)
        # Nothing that an agent would take for a job's failure.
        grown = client.growth(before)
        assert not grown["retry_exceeded_err"] and not grown["completer_retry_err"]


@kernels.on_either("6.12")
def test_a_clean_path_raises_nothing_and_a_job_is_replayed_undisturbed(fabric):
    client, server = fabric.guests[:2]
    key = new_key(fabric)
    answering = Agent(server, "--answer-probes", "--peer-key", key)
    with (answering, traffic.misuse("write", client, server, count=1000000, ack_timeout=22,
                                    size=64, options=["-i", 100, "-m", 2],
                                    limit=RUNS * 300) as job):
        job.client.wait_for_output("under way")
        with counting(Watch(fabric, client)) as [watch]:
            wait_until(lambda before=server.counters(): server.growth(before)["rcvd_pkts"] > 2,
                       "the job's packets")
            (flow,) = watch.finish()["flows"]
        answering.wait_until_started()
        for _ in range(RUNS - 1):
            assert probe(client, server.ip, "--peer-key", key, prefix=())["findings"] == []
        report = probe(client, "--like", pid_of(client, "misuse"), "--peer-key", key, prefix=())
        assert report["findings"] == []
        (only,) = report["probes"]
        assert (only["target"], only["mtu"]) == (server.ip, 512)
        assert len(only["gid_pairs"]) >= 3 and all(pair["works"] for pair in only["gid_pairs"])
        for direction in only["directions"]:
            assert (len(direction["source_ports"]), len(direction["dscps"])) == (64, 64)
            assert all(each["latency_p50_ns"] for each in direction["source_ports"])
        assert [each["value"] for each in only["directions"][0]["source_ports"]
                if each["of_job"]] == [flow["src_port"]]
        assert job.client.running and not job.client.stdout
        assert not [each for line in answering.snapshots() for each in line["findings"]]


@kernels.on_either("6.1")
def test_a_matrix_names_the_host_and_a_listener_outlives_its_client(fabric):
    client, good, cut_off, absent = fabric.guests
    with listening(good, cut_off), faults.black_hole(fabric, cut_off, client):
        with client.start([RDMASCOPE, "probe", good.ip]) as vanishing:
            vanishing.wait_for_output("source ports")
            vanishing.stop(signal.SIGKILL)
        wait_until(lambda: "RC" not in good.run("rdma resource show qp").stdout, "its QPs to go")
        text = client.run([RDMASCOPE, "probe", "--ports", 4, good.ip, cut_off.ip],
                          timeout=PROBING_SECONDS).stdout
        assert re.search(rf"HOST +rxe0/1\n{good.ip} +ok\n{cut_off.ip} +dead\n", text)
        assert f"Every failure is with the host {cut_off.ip}" in text
        assert re.findall(r"^error: (.*), from", text, re.M) == [
            f"no-response, {cut_off.ip} -> {client.ip}"]
    refused = client.run([RDMASCOPE, "probe", absent.ip], check=False)
    assert refused.status == 1 and "start 'rdmascope probe --listen' there" in refused.stderr


@kernels.on_either("6.12")
def test_iwarp_gets_latency_and_sizes(fabric):
    client, server = fabric.guests[:2]
    client.use("siw")
    server.use("siw")
    with listening(server), faults.drop_over(fabric, server, client, 1000, "all"):
        report = probe(client, server.ip, status=3)
    assert named(report) == [("large-packets-lost", server.ip, client.ip, 768)]
    (only,) = report["probes"]
    assert "skipped" in only["notes"][0] and only["directions"][0]["largest_payload"] == only["mtu"]
