# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Local QPs in a recording's window, the report and Prometheus's file."""

import json
import subprocess

import pytest

from product import PATIENCE_SECONDS, TOOLS, output, read
from qp_report import (
    at, failed_connect, failed_verb, failed_work, listed_qp, qp, stalled_work, work,
)
from top_recordings import counters_only, port, reading, save
from top_screen import prose

EMPTY = counters_only()
JOB = 'command="trainer",slurm_job="4711",pod_uid=""'


def line(*qps, **fields):
    return {**EMPTY, "qps": list(qps), **fields}


def writes(report):
    return [(each["qpn"], each["work"]["writes"]) for each in report["qps"]]


@pytest.fixture
def night(tmp_path):
    """Lines at 60 s to 63 s, and at 200 s. QP 18's number is used twice."""
    def first(count, **fields):
        return qp(18, created=60.2, work=work(count), **fields)

    return save(
        tmp_path,
        line(qp(17, work=work(1000)), qp(16, work=work(9), gone=at(50)),
             failed_verbs=[failed_verb(3, 59)], failed_connects=[failed_connect(1, 2)]),
        line(qp(17, work=work(1500)), first(40), failed_verbs=[failed_verb(5, 60.5)]),
        line(qp(17, work=work(1700)), first(50, gone=at(61.1)), qp(18, created=61.2, work=work(7))),
        line(qp(17, work=work(2000))),
        line(qp(17, work=work(2400)), second=200),
    )


def test_a_window_has_the_gains_of_every_qp_that_was_in_it(night):
    report = read(night, "--since", at(60.5))
    assert sorted(writes(report)) == [(17, 1400), (18, 7), (18, 50)]
    assert {each["work"]["writes"]: each["gone"] for each in report["qps"]} == {
        1400: None, 50: at(61.1), 7: at(63)}
    assert [each["work"]["operations_per_second"] for each in report["qps"]][-1] == 10
    assert [each["count"] for each in report["failed_verbs"]] == [2]
    assert report["failed_connects"] == []


def test_a_whole_recording_has_every_count(night):
    report = read(night)
    assert sorted(writes(report)) == [(16, 9), (17, 2400), (18, 7), (18, 50)]
    assert [each["count"] for each in report["failed_verbs"] + report["failed_connects"]] == [5, 1]


def test_a_qp_that_a_line_left_out_has_not_gone_and_brings_no_old_counts(tmp_path):
    report = read(save(
        tmp_path, line(qp(17, work=work(10)), omitted_qps=5),
        line(qp(18, work=work(9000)), omitted_qps=5), line(qp(18, work=work(9100)), omitted_qps=5),
    ), "--since", at(60.5))
    assert writes(report) == [(17, 0), (18, 100)]
    assert [each["gone"] for each in report["qps"]] == [None, None]
    assert report["omitted_qps"] == 4


def test_a_qp_whose_birth_is_learnt_late_is_still_one(tmp_path):
    path = save(tmp_path, line(listed_qp(17)), line(qp(17, work=work(5))),
                line(qp(17, created=1.001, work=work(8))))
    assert writes(read(path)) == [(17, 8)]


def test_a_report_lists_every_qp_and_the_text_the_troubled_first(tmp_path):
    qps = [qp(qpn, work=work()) for qpn in range(2, 400)]
    path = save(tmp_path, line(listed_qp(1, type="GSI"), *qps, qp(500, work=stalled_work()),
                               qp(501, "192.0.2.8", work=failed_work())))
    assert len(read(path)["qps"]) == 401
    text = output("read", path)
    assert text.startswith(f"{path}: 400 QPs, over")
    table = [prose(each) for each in text[text.index("DEVICE"):].splitlines()]
    owner = "trainer[4242] job 4711"
    assert table[1:5] == [
        "mlx5_0 501 192.0.2.8 qp 601 RC failed 1.00k 1.00 MB 0 20.0 us 90.0 us " + owner,
        "first error: IBV_WC_RETRY_EXC_ERR on a WRITE, vendor code 0x81",
        "mlx5_0 500 192.0.2.7 qp 600 RC stalled 1.00k 1.00 MB 16 20.0 us 90.0 us " + owner,
        "16 requests waited for 12.0 s",
    ]
    assert "and 380 more; --all lists them" in table
    assert output("read", path, "--all").count("mlx5_0") == 400


@pytest.mark.parametrize("options, qpns, failures", [
    (["--host", "192.0.2.8"], [18], 0), (["--host", "192.0.2.7"], [17], 1),
    (["--host", "192.0.2.1"], [17, 18], 0), (["--qp", "119"], [19], 0),
    (["--protocol", "iwarp"], [], 0),
])
def test_filters_apply(tmp_path, options, qpns, failures):
    report = read(save(tmp_path, line(qp(17), qp(18, "192.0.2.8"), listed_qp(19),
                                      failed_connects=[failed_connect(1, 2)])), *options)
    assert [each["qpn"] for each in report["qps"]] == qpns
    assert len(report["failed_connects"]) == failures


def test_the_all_clear_says_whose_completions_were_seen(tmp_path):
    ports = [port("mlx5_0", {"resends": reading()})]
    text = prose(output("read", save(tmp_path, line(qp(17, work=work()), qp(18), ports=ports))))
    assert "the states of 2 QPs. Completions were seen on 1 QP." in text
    assert "A stall would not show on 1 QP" in text
    path = save(tmp_path, line(qp(17, work=failed_work())))
    assert "But 1 QP failed or stalled at some time." in prose(output("read", path))


def metrics(*lines, max_series=10000):
    text = subprocess.check_output(
        [TOOLS / "export", "prometheus", str(max_series)], text=True, timeout=PATIENCE_SECONDS,
        input="\n".join(json.dumps({**each, "time": at(60)}) for each in lines))
    samples = (each.rsplit(" ", 1) for each in text.splitlines() if each[0] != "#")
    return {name.removeprefix("rdmascope_verbs_"): float(value) for name, value in samples
            if name.startswith("rdmascope_verbs_")}


def test_counters_keep_what_qps_that_have_gone_did():
    found = metrics(
        line(qp(17, work=work(1000)), qp(18, work=work(100)), failed_verbs=[failed_verb(3, 5)]),
        line(qp(17, work=work(1200), gone=at(59)), qp(17, created=59.5, work=work(30)),
             failed_verbs=[failed_verb(4, 59)], failed_connects=[failed_connect(2, 59)]),
        line(qp(17, created=59.5, work=work(50)), qp(19, "192.0.2.8", work=stalled_work())),
    )
    assert found['peer_operations_total{operation="write",peer="192.0.2.7"}'] == 1350
    assert found[f'job_bytes_total{{operation="send_or_write",{JOB}}}'] == 2_350_000
    assert found['peer_qps{state="RTS",peer="192.0.2.7"}'] == 1
    assert found['peer_completion_latency_seconds_count{peer="192.0.2.7"}'] == 135
    assert found['peer_completion_latency_seconds_sum{peer="192.0.2.7"}'] == 0.0027
    assert found['peer_stalled_qps{peer="192.0.2.8"}'] == found["stalled_qps"] == 1
    assert found['peer_oldest_request_seconds{peer="192.0.2.8"}'] == 12
    assert found[f"job_failed_calls_total{{{JOB}}}"] == 4
    assert found['peer_failed_connects_total{peer="192.0.2.7"}'] == 2


def test_what_is_not_traced_has_no_series():
    found = metrics(line(listed_qp(17), listed_qp(1, type="GSI")))
    assert found['qps{state="RTS"}'] == 1
    assert not [name for name in found if "stalled" in name or "total" in name or "peer" in name]


def test_series_are_bounded_and_the_host_still_has_all():
    found = metrics(line(*(qp(i, f"192.0.2.{i}", work=work()) for i in range(2, 202))),
                    max_series=300)
    assert 200 < len([name for name in found if name.startswith(("peer", "job"))]) <= 300
    assert (found["unexported"], found['operations_total{operation="write"}']) == (190, 200_000)


def test_a_troubled_peer_has_series_however_late_it_came():
    healthy = [qp(i, f"192.0.2.{i}", work=work()) for i in range(10, 200)]
    found = metrics(line(*healthy), line(*healthy, qp(200, "192.0.2.200", work=stalled_work()),
                                         failed_connects=[failed_connect(2, 59)]), max_series=300)
    assert found['peer_stalled_qps{peer="192.0.2.200"}'] == 1
    assert found['peer_failed_connects_total{peer="192.0.2.7"}'] == 2


def test_a_connected_iwarp_qp_is_not_said_to_be_in_reset():
    connected = listed_qp(2, state="RESET", remote_qpn=None, peer="192.0.2.7", service_port=4420)
    found = metrics(line(connected, listed_qp(3, state="RESET", remote_qpn=None)))
    assert (found['qps{state="unknown"}'], found['qps{state="RESET"}']) == (1, 1)
