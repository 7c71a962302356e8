# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What is said of hosts with hardware NICs, from their counters alone. See tests/hosts."""

import fnmatch
import json
import re
import resource
import signal

import pytest

from made_up_host import HOSTS, Host
from product import FINDINGS, finding_ids, output, read, run, wait_until

RANKS = {"fine": 0, "info": 0, "unavailable": 1, "warning": 2, "problem": 3, "error": 3}
BUSY = {"port_xmit_packets": "+1000000", "port_rcv_packets": "+1000000"}


def observe(case, folder):
    host = Host(folder, case["devices"])
    if case["run"] == "doctor":
        checks = json.loads(run("doctor", "--sysfs", host.sysfs, "--json").stdout)["checks"]
        return {"findings": [{**check, "severity": check["verdict"]} for check in checks]}
    with host.watched():
        for device, changes in case["after"].items():
            host.change(device, changes)
        return host.report()


@pytest.mark.parametrize("path", sorted((HOSTS / "cases").iterdir()), ids=lambda path: path.stem)
def test_known_answers(path, tmp_path):
    case = json.loads(path.read_text())
    report = observe(case, tmp_path)

    def named(pattern, least="fine"):
        pattern = pattern if " " in pattern else f"* {pattern}"
        return [each for each in report["findings"] if RANKS[each["severity"]] >= RANKS[least]
                and fnmatch.fnmatchcase(f"{each['port']} {each['id']}", pattern)]

    def text(pattern):
        return " ".join(each.get(key) or "" for each in named(pattern)
                        for key in ("evidence", "advice", "value", "text", "fix"))

    for pattern, least in case.get("findings", {}).items():
        assert named(pattern, least), report["findings"]
    banned = case.get("no_findings", [])
    for pattern in ["*"] if banned == "any" else banned:
        assert named(pattern, "warning") == []
    for pattern in case.get("fine", []):
        assert named(pattern, "unavailable") == []
    for pattern, words in case.get("words", {}).items():
        assert re.search(words, text(pattern))
    for pattern, words in case.get("no_words", {}).items():
        assert not re.search(words, text(pattern))
    for name, gains in case.get("gained", {}).items():
        (port,) = [each for each in report["ports"] if f"{each['device']}/{each['port']}" == name]
        assert {counter: port["counters"][counter]["gained"] for counter in gains} == gains
    assert named("unknown-counter") == []


@pytest.mark.parametrize("driver", "mlx5 mlx4 bnxt_re irdma efa ionic erdma erdma-vendor hns mana"
                         .split())
def test_every_counter_of_a_known_driver_is_known(driver, tmp_path):
    host = Host(tmp_path, {"dev0": {"like": f"roce {driver}"}})
    with host.watched():
        host.change("dev0", {"*counters/*": "+1"})
        ids = {finding["id"] for finding in host.report()["findings"]}
    assert ids and not ids & {"unknown-counter", "port-not-judged"}


def mlx5(folder, **files):
    return Host(folder, {"mlx5_0": {"like": "roce mlx5", "files": files}})


def test_a_counter_that_is_not_known_is_shown_as_that(tmp_path):
    host = mlx5(tmp_path, **{"ports/1/hw_counters/wqe_meltdowns": 3})
    with host.watched():
        host.change("mlx5_0", {"wqe_meltdowns": "+2"})
        (finding,) = host.report()["findings"]
    assert finding["id"] == "unknown-counter" and "wqe_meltdowns +2" in finding["evidence"]


@pytest.mark.parametrize("files, words", [
    ({"*counters/*": None}, "has no counter that can be read"),
    ({"device/driver": "-> bus/pci/drivers/novel"}, "of the driver 'novel'"),
])
def test_no_all_clear_for_a_port_that_cannot_be_judged(files, words, tmp_path):
    host = mlx5(tmp_path, **files)
    output("agent", "--sysfs", host.sysfs, "--until", 0.05, "--jsonl", tmp_path / "log")
    text = " ".join(output("read", tmp_path / "log").split())
    assert "port-not-judged" in text and words in text and "No findings" not in text


def test_an_all_clear_names_failures_that_came_before_it(tmp_path):
    host = mlx5(tmp_path, req_transport_retries_exceeded=2, req_remote_access_errors=1,
                out_of_sequence=900)
    output("agent", "--sysfs", host.sysfs, "--until", 0.05, "--jsonl", tmp_path / "log")
    assert ("QPs had failed before this time: retries_exceeded on mlx5_0/1 was 2, "
            "req_remote_access_errors on mlx5_0/1 was 1. Counters do not tell when."
            ) in " ".join(output("read", tmp_path / "log").split())


def test_an_all_clear_says_what_it_rests_on(tmp_path):
    host = Host(tmp_path, {"mlx5_0": {"like": "roce mlx5", "files": {"symbol_error": 65535}},
                           "hns_0": {"like": "roce hns"}})
    output("agent", "--sysfs", host.sysfs, "--until", 0.05, "--jsonl", tmp_path / "log")
    assert ("No findings in what 2 ports counted in this time. Most failed requests are not "
            "counted on hns_0/1. Loss is not counted on hns_0/1. Some counters are stuck at their "
            "maximum on mlx5_0/1.") in " ".join(output("read", tmp_path / "log").split())


def test_a_fatal_error_fails_a_run_that_asks_for_that(tmp_path):
    host = mlx5(tmp_path)
    with host.watched():
        host.change("mlx5_0", {"req_remote_access_errors": "+1", "req_cqe_error": "+1"})
        host.report()
    assert run("read", host.recording, "--fail-on", "error").returncode == FINDINGS


def test_a_port_that_falls_silent_under_a_loss_warning_is_logged_as_an_error(tmp_path):
    host = mlx5(tmp_path)
    with host.watched() as agent:
        host.change("mlx5_0", {**BUSY, "packet_seq_err": "+50"})
        assert finding_ids(host.report()) == {"packet-loss"}
        host.change("mlx5_0", {"port_xmit_packets": "+6016", "local_ack_timeout_err": "+47"})
        silence, loss = host.report()["findings"]
        agent.wait_for_log("error: no-response began")
    assert silence["figures"] == {"unanswered_packets": 6016, "resends": 47}
    assert loss["figures"] == {"sequence_naks": 50, "packets": 2000000}


def test_a_finding_that_gets_much_worse_is_logged_again(tmp_path):
    host = mlx5(tmp_path)
    with host.watched() as agent:
        for naks in (20, 30, 5000, 6000):
            host.change("mlx5_0", {**BUSY, "packet_seq_err": f"+{naks}"})
            host.report()
        agent.finish(signal.SIGTERM)
        assert re.findall(r"packet-loss (\w+) at", agent.log()) == ["began", "worsened"]


def test_evidence_is_of_the_episode(tmp_path):
    host = mlx5(tmp_path)
    with host.watched("--finding-timeout", "0.3") as agent:
        host.change("mlx5_0", {**BUSY, "rnr_nak_retry_err": "+126"})
        agent.wait_for_log("receiver-not-ready ended")
        host.change("mlx5_0", {**BUSY, "rnr_nak_retry_err": "+4"})
        wait_until(lambda: agent.log().count("began") == 2, "the second episode")
        assert "received 4 RNR NAKs" in agent.log().splitlines()[-1]


def test_evidence_is_of_the_window(tmp_path):
    host = mlx5(tmp_path)
    with host.watched():
        host.change("mlx5_0", {**BUSY, "packet_seq_err": "+10"})
        since = host.report()["time"]
        host.change("mlx5_0", {"port_xmit_packets": "+100", "port_rcv_packets": "+100",
                               "packet_seq_err": "+15"})
        host.report()
    (finding,) = read(host.recording, "--since", since)["findings"]
    assert finding["figures"] == {"sequence_naks": 15, "packets": 200}


def test_a_port_that_was_lost_before_watching_began_is_a_finding(tmp_path):
    used = {"like": "infiniband mlx5", "files": {"port_xmit_packets": 5}}
    host = Host(tmp_path, {
        "mlx5_0": used,
        "mlx5_1": {**used, "files": {"port_xmit_packets": 5, "state": "1: DOWN"}},
        "mlx5_2": {**used, "files": {"state": "1: DOWN"}},
    })
    with host.watched():
        findings = host.report()["findings"]
    assert [(each["id"], each["port"]) for each in findings] == [("link-down", "mlx5_1/1")]


def test_the_doctor_objects_to_a_tiny_memlock_limit(tmp_path):
    result = run("doctor", "--sysfs", mlx5(tmp_path).sysfs, preexec_fn=lambda: resource.setrlimit(
        resource.RLIMIT_MEMLOCK, (65536, 65536)))
    assert result.returncode == FINDINGS and re.search(r"PROBLEM +memlock", result.stdout)
