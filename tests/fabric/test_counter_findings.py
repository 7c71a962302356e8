# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What a user of a hardware NIC is told: the agents here have counters and QPs, and no hooks."""

import contextlib
import re
import signal

import kernels
import storage
from fabric import faults, traffic
from host_agent import NOBODY, RDMASCOPE, Agent, pid_of, process

pytestmark = kernels.on_either("6.12")


@contextlib.contextmanager
def unhooked(*guests, options=()):
    with contextlib.ExitStack() as stack:
        agents = [stack.enter_context(Agent(guest, *options, prefix=NOBODY)) for guest in guests]
        for agent in agents:
            agent.wait_until_started()
            assert not agent.snapshots()[-1]["ports"][0]["watched"]
        yield agents


def finding(agent, wanted):
    return agent.wait_for(wanted, lambda snapshot: next(
        (each for each in snapshot["findings"] if each["id"] == wanted), None))


def ever_found(agent):
    return {each["id"] for snapshot in agent.snapshots() for each in snapshot["findings"]}


def test_a_killed_peer_is_an_error_even_under_a_loss_warning(fabric):
    client, server = fabric.guests[:2]
    with (unhooked(client) as [agent],
          traffic.perftest("write", client, server, seconds=100, ack_timeout=16) as writes):
        with faults.drop_every(fabric, client, server, 50):
            finding(agent, "packet-loss")
        writes.servers[0].stop(signal.SIGKILL)
        assert finding(agent, "no-response")["figures"]["unanswered_packets"] > 0
        agent.process.wait_for_output("error: no-response began")


@kernels.on_both("rxe moves a QP to the error state by other code in each")
def test_a_qp_left_in_error_names_its_owner_at_both_ends(fabric):
    guests = fabric.guests[:2]
    with unhooked(*guests) as agents, traffic.misuse("bad-rkey", *guests, linger=100):
        for guest, agent in zip(guests, agents):
            found = finding(agent, "qp-error")
            assert found["severity"] == "error"
            assert [qp["owner"]["pid"] for qp in found["qps"]] == [pid_of(guest, "misuse")]

        # That QP had failed of something else, and is no part of this.
        with unhooked(guests[0]) as [later]:
            traffic.misuse("rnr", *guests, size=64, count=3).wait()
            rnr = finding(later, "receiver-not-ready")
            assert (rnr["qps"], rnr["suspects"]) == ([], []) and "QP" not in rnr["evidence"]
            assert finding(later, "qp-error")["qps"][0]["owner"]["command"] == "misuse"


def test_jobs_that_end_in_order_raise_nothing(fabric):
    client, server = fabric.guests[:2]
    with unhooked(client, server) as agents:
        traffic.perftest("write", client, server, count=100).wait()
        with traffic.rping(client, server, count=1000000) as pings:
            agents[1].wait_for("rping", lambda snapshot: snapshot["processes"][1:])
            # The server's QP goes to the error state by its disconnecting, and it lingers.
            pings.client.stop(signal.SIGTERM)
            server.run("sleep 5")
        assert [ever_found(agent) for agent in agents] == [set(), set()]


def test_a_job_that_only_left_at_the_same_time_is_not_blamed(fabric):
    client, server, bystander = fabric.guests[:3]
    with (unhooked(client, options=["--prometheus", "/tmp/blame.prom"]) as [agent],
          faults.black_hole(fabric, client, server),
          traffic.misuse("write", client, bystander, linger=100) as idle):
        idle.client.wait_for_output("completed")
        pid = pid_of(client, "misuse")
        agent.wait_for("the idle job", lambda snapshot: process(snapshot, pid))
        # Held, so that the job which fails comes and goes unseen.
        agent.process.signal(signal.SIGSTOP)
        assert "retry" in traffic.outcome(traffic.misuse("write", client, server).wait())[1]
        idle.stop()
        agent.process.signal(signal.SIGCONT)
        found = agent.wait_for("the finding", lambda snapshot: next(
            (each for each in snapshot["findings"] if each["suspects"]), None))
        assert (found["id"], found["qps"]) == ("retries-exceeded", [])
        assert [qp["owner"]["pid"] for qp in found["suspects"]] == [pid]
        assert "misuse" not in agent.process.stderr
        (info,) = [line for line in client.run("cat /tmp/blame.prom").stdout.splitlines()
                   if line.startswith("rdmascope_finding_info{")]
        assert 'id="retries-exceeded"' in info and 'command=""' in info


def test_a_qp_that_stays_in_error_is_the_evidence_for_used_up_retries(fabric):
    client, server = fabric.guests[:2]
    with (unhooked(client) as [agent], faults.black_hole(fabric, client, server),
          traffic.misuse("write", client, server, linger=100)):
        agent.process.wait_for_output(r"retries-exceeded was traced to its owner .* misuse\[")
        assert not ever_found(agent) & {"qp-error", "packet-loss"}


def test_a_kernel_qp_has_its_real_module_and_its_peer(fabric):
    initiator, target = fabric.guests[:2]
    with (storage.target(target), unhooked(initiator, target) as agents,
          storage.connected(initiator, target)):
        for agent, module, peer in ((agents[0], "nvme_rdma", target),
                                    (agents[1], "nvmet_rdma", initiator)):
            (owner,) = agent.wait_for(module, lambda snapshot: [
                each for each in snapshot["processes"] if each["owner"]["command"] == module])
            assert (owner["peer"], owner["service_port"]) == (peer.ip, storage.PORT)
        screen = initiator.run([*NOBODY, RDMASCOPE, "top", "-n", 1, "--no-agent"]).stdout
        assert re.search(rf"\[nvme_rdma\] .* {target.ip}:{storage.PORT} ", screen)
