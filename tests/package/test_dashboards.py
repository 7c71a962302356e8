# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The dashboard and the rules, on what agents wrote, node_exporter served and Prometheus kept.

The fleet has an agent for each of some captures, and one on a sysfs tree. One more host has the
file that the exporter writes from a made-up report, with what takes a real NIC or real QPs: rate
control, pause, processes and work. Prometheus sees each before and after its traffic, so that
every rate has a known answer.
"""

import contextlib
import json
import os
import re
import subprocess

import pytest
import yaml

from control_report import control, export, group, inflow, limit, member
from deployment import FAULTS, RDMASCOPE, background, capture, need, run
from monitoring import (
    ALERTS, DASHBOARD, PANELS, RULES, Prometheus, as_grafana_sends, metric_names, node_exporter,
    program,
)
from qp_report import TRAINER, failed_connect, failed_verb, qp, stalled_work, work
from sysfs_tree import Device

EXPECTED = json.loads((FAULTS / "expected.json").read_text())
# How many packets of each come first: enough for an RTT sample, and none of the trouble.
OPENINGS = {"loss-write.requester": 20, "delay.requester": 4, "rnr.requester": 2,
            "ecn.responder": 5}
# What the mlx5 port gains, by the driver's names. Data is counted in words of four bytes.
GAINS = {
    "port_xmit_data": 250_000, "port_rcv_data": 500_000, "port_xmit_packets": 1000,
    "port_rcv_packets": 2000, "link_downed": 255, "out_of_sequence": 20, "packet_seq_err": 7,
    "local_ack_timeout_err": 5, "req_transport_retries_exceeded": 1, "out_of_buffer": 11,
    "rnr_nak_retry_err": 13, "np_ecn_marked_roce_packets": 17, "rp_cnp_handled": 19,
}

QUERIES = {
    **{f"{title} {target['refId']}": target["expr"]
       for title, panel in PANELS.items() for target in panel["targets"]},
    **{name: rule["expr"] for name, rule in ALERTS.items()},
}


def total(host, counter):
    return EXPECTED[f"{host}.pcap"]["totals"][counter]


def paused_host_with_a_job(gained):
    def reading(count):
        return {"state": "counting", "total": count * gained}

    pod = {"owner": {**TRAINER, "pod": "a" * 32, "pod_namespace": "ml", "pod_name": "trainer-0"}}
    return {
        "host": {},
        "ports": [{"device": "mlx5_1", "port": 1, "driver": "mlx5", "state": "ACTIVE", "pause": [
            {"priority": 3, "direction": "received", "frames": reading(40),
             "microseconds": reading(250_000)}]}],
        "processes": [{"owner": {"pid": 4242, "command": "trainer"}, "qps": 6,
                       "llc": {"references": reading(9000), "misses": reading(700)}}],
        "qps": [qp(17, work=work(1000 * gained), **pod),
                qp(18, "192.0.2.8", work=stalled_work(), **pod)],
        "failed_verbs": [failed_verb(3 * gained, 5) | pod],
        "failed_connects": [failed_connect(2 * gained, 5) | pod],
    }


class Fleet:
    def __init__(self, stack, folder):
        self._stack, self._folder, self._targets = stack, folder, {}
        sysfs = folder / "sysfs"
        device = Device(sysfs, "mlx5_0", "mlx5", netdev="none0")
        self._add("hardware", "--sysfs", sysfs, "--llc-references", "cpu-clock",
                  "--llc-misses", "context-switches")
        pipes = {host: self._add(host, "-r", "-").stdin for host in OPENINGS}
        self._serve("controlled")
        self._publish_control(0)
        self.prometheus = stack.enter_context(Prometheus.scraping(self._targets, folder))

        for host, opening in OPENINGS.items():
            header, records = capture(host)
            pipes[host].write(header + b"".join(records[:opening]))
        for host, opening in OPENINGS.items():
            self._wait_for("rdma_packets_total", host, opening)
        self._wait_for("port_tx_packets_total", "hardware", 0)
        self._wait_for("control_grants_issued_total", "controlled", 0)
        self._start = {host: self._last_scrape(host) for host in self._targets}

        for host, opening in OPENINGS.items():
            pipes[host].write(b"".join(capture(host)[1][opening:]))
        device.set(**GAINS)
        self._publish_control(1)
        self._wait_for("control_grants_issued_total", "controlled", 900)
        for host in OPENINGS:
            self._wait_for("rdma_packets_total", host, total(host, "rdma_packets"))
        # The agent may have read the tree while it was half written, but not twice.
        self._wait_for("port_cnps_handled_total", "hardware", GAINS["rp_cnp_handled"])
        updated = 'rdmascope_last_update_timestamp_seconds{instance="hardware"}'
        self.prometheus.wait_for(f"{updated} > {self.prometheus.values(updated)[0]}")

    def _serve(self, host):
        folder = self._folder / host
        folder.mkdir()
        self._targets[host] = self._stack.enter_context(node_exporter(folder))
        return folder

    def _publish_control(self, gained):
        state = control(
            grants_issued=900 * gained, messages_forged=2 * gained, llc_misses=123_000 * gained,
            writes_resolved=7400 * gained, writes_refused=9 * gained,
            limits=[limit(qpn=33, throttled_ns=2 * 10**9 * gained, bytes=3 * 10**6 * gained)],
            inflows=[inflow(throttled_ns=10**9 * (1 - gained))],
            groups=[group(packets=4000 * gained, copies=9000 * gained)],
            members=[member(holds_back=True, lag_packets=96, naks=7 * gained, rnr_naks=3 * gained)],
        )
        draft = self._folder / "draft"
        report = {"control": state, **paused_host_with_a_job(gained)}
        draft.write_text(export(report, "prometheus", 1000, "per-qp"))
        draft.replace(self._folder / "controlled/rdmascope.prom")

    def _add(self, host, *options):
        folder = self._serve(host)
        return self._stack.enter_context(background(
            RDMASCOPE, "agent", "--config", os.devnull, "--socket", self._folder / f"{host}.sock",
            "--interval", "0.2", "--prometheus", folder / "rdmascope.prom", *options,
            stdin=subprocess.PIPE, bufsize=0,
        ))

    def _wait_for(self, metric, host, value):
        self.prometheus.wait_for(f'rdmascope_{metric}{{instance="{host}"}} == {value}')

    def _last_scrape(self, host):
        return self.prometheus.values(f'timestamp(up{{instance="{host}"}})')[0]

    def ask(self, query, host):
        """A query's one value over the time of a host's traffic, and that time in seconds.

        The window ends just outside two scrapes, so rate() has nothing to extrapolate.
        """
        end = self._last_scrape(host)
        seconds = end - self._start[host]
        expression = as_grafana_sends(QUERIES[query], host, f"{round(seconds * 1000) + 2}ms")
        (value,) = self.prometheus.values(expression, time=f"{end + 0.001:.3f}")
        return value, seconds


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    need(os.geteuid() == 0, "counting events on every CPU needs root")
    with contextlib.ExitStack() as stack:
        yield Fleet(stack, tmp_path_factory.mktemp("fleet"))


def test_node_exporter_reads_every_file(fleet):
    errors = fleet.prometheus.values("max_over_time(node_textfile_scrape_error[1h])")
    assert errors == [0] * (len(OPENINGS) + 2)


@pytest.mark.parametrize("query", QUERIES)
def test_a_query_is_accepted_and_names_only_our_metrics(fleet, query):
    fleet.prometheus.query(as_grafana_sends(QUERIES[query]))
    exported = set(fleet.prometheus.get("label/__name__/values"))
    names = metric_names(QUERIES[query]) - {"up"}
    assert names and all(name.startswith("rdmascope_") for name in names)
    assert names <= exported


@pytest.mark.parametrize("title", [title for title in PANELS if title != "Stale hosts"])
def test_a_panel_has_data_with_the_labels_of_its_legend(fleet, title):
    for target in PANELS[title]["targets"]:
        result = fleet.prometheus.query(as_grafana_sends(target["expr"], window="10m"))
        assert result, target["expr"]
        for series in result:
            assert set(re.findall(r"{{(\w+)}}", target.get("legendFormat", ""))) <= set(
                series["metric"])


def test_the_host_variable_lists_every_agent(fleet):
    (variable,) = (each for each in DASHBOARD["templating"]["list"] if each["name"] == "host")
    metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
    hosts = fleet.prometheus.get(f"label/{label}/values", **{"match[]": metric})
    assert set(hosts) == {"hardware", "controlled", *OPENINGS}


@pytest.mark.parametrize("host", OPENINGS)
def test_packet_rates(fleet, host):
    rate, seconds = fleet.ask("Packets A", host)
    assert round(rate * seconds) == total(host, "rdma_packets") - OPENINGS[host]


@pytest.mark.parametrize("query, host, count", [
    ("NAKs and marks A", "loss-write.requester", total("loss-write.requester", "naks_sequence")),
    ("NAKs and marks B", "rnr.requester", total("rnr.requester", "naks_rnr")),
    ("NAKs and marks C", "ecn.responder", total("ecn.responder", "ecn_ce")),
    # 93 WRITEs of 512 bytes, two of them in the opening.
    ("Payload A", "delay.requester", 91 * 512 * 8),
    ("Throughput A", "hardware", 8_000_000),
    ("Throughput B", "hardware", 16_000_000),
    ("Port packets A", "hardware", 1000),
    ("Loss A", "hardware", 20),
    ("Loss B", "hardware", 7),
    ("Receiver not ready A", "hardware", 11),
    ("Congestion A", "hardware", 17),
    ("Grants A", "controlled", 900),
    ("Indirect writes A", "controlled", 7400),
    ("Indirect writes B", "controlled", 9),
    ("Members' NAKs A", "controlled", 7),
    ("Members' NAKs B", "controlled", 3),
    ("Refused messages A", "controlled", 2),
    ("LLC misses under control A", "controlled", 123_000),
    ("Time throttled A", "controlled", 2),
    # The sum over a peer's QPs fell, as when one of them goes.
    ("Time throttled B", "controlled", 0),
    ("Use of limits A", "controlled", 3),
    ("Time paused A", "controlled", 0.25),
    ("Worst hosts: pause A", "controlled", 0.25),
    ("LLC misses by process A", "controlled", 700),
])
def test_other_rates(fleet, query, host, count):
    rate, seconds = fleet.ask(query, host)
    assert rate * seconds == pytest.approx(count, rel=1e-3)


def test_a_process_has_its_qps(fleet):
    assert fleet.ask("QPs by process A", "controlled")[0] == 6


def test_shares(fleet):
    host = "loss-write.requester"
    resent = total(host, "retransmitted") / (total(host, "rdma_packets") - OPENINGS[host])
    assert fleet.ask("Resent A", host)[0] == pytest.approx(resent, rel=1e-3)
    assert fleet.ask("Worst hosts: loss A", "hardware")[0] == pytest.approx(20 / 2000, rel=1e-3)


def test_rtt_quantiles_show_the_injected_delay(fleet):
    expected = EXPECTED["delay.requester.pcap"]
    median, tail = (fleet.ask(query, "delay.requester")[0] * 1e9
                    for query in ("RTT, median A", "RTT, 99th percentile A"))
    assert expected["rtt_p50_ns"][0] <= median <= expected["rtt_p50_ns"][1]
    assert median < tail <= expected["rtt_max_ns"][1]


def test_open_findings_are_listed(fleet):
    rows = fleet.prometheus.query(as_grafana_sends(QUERIES["Open findings A"]))
    assert {(row["metric"]["instance"], row["metric"]["id"]) for row in rows} >= {
        ("loss-write.requester", "packet-loss"), ("rnr.requester", "receiver-not-ready"),
        ("hardware", "retries-exceeded"),
    }


def test_a_failed_request_raises_its_alert(fleet):
    (alert,) = fleet.prometheus.wait_for(
        'ALERTS{alertname="RdmaRetriesExceeded", alertstate="firing"}')
    assert (alert["metric"]["instance"], alert["metric"]["device"]) == ("hardware", "mlx5_0")


def test_every_rule_passes_a_promtool_test():
    tests = RULES.with_suffix(".test.yml")
    run(program("promtool"), "test", "rules", tests)
    assert set(ALERTS) == {
        check["alertname"] for test in yaml.safe_load(tests.read_text())["tests"]
        for check in test["alert_rule_test"] if check["exp_alerts"]
    }


def test_promtool_finds_no_fault_with_the_metrics_of_qps():
    text = export(paused_host_with_a_job(1), "prometheus", 1000)
    assert "rdmascope_verbs_peer_completion_latency_seconds_sum" in text
    run(program("promtool"), "check", "metrics", input=text)


def test_completion_latency_is_the_mean_of_what_was_timed(fleet):
    assert fleet.ask("Completion latency by peer A", "controlled")[0] == pytest.approx(20e-6)


def test_promtool_finds_no_fault_with_the_metrics_of_rate_control():
    text = export({"control": control()}, "prometheus", 1000, "per-qp")
    assert "rdmascope_outflow_qp_" in text
    run(program("promtool"), "check", "metrics", input=text)
