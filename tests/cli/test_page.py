# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The page that --html writes, and its file."""

import json
import os
import re
import signal
import subprocess

import pytest

import frames
import pages
import pcaps
import qp_report
from pages import charts, height_at, keys, rows, text_of
from product import (CAPTURES, FINDINGS, LOSSY, PATIENCE_SECONDS, RDMASCOPE, REFUSED, Running,
                     assert_refused, output, read, run)
from sysfs_tree import Device
from test_incidents import Host, connect
from top_recordings import counters_only, owner, port, reading, save

MARKUP = "<img src=x onerror=a()>\"'&lt;"
SECOND = pcaps.SECOND


def page_of(folder, *arguments, name="page.html", **options):
    output("read", *arguments, "--html", folder / name, **options)
    return (folder / name).read_text()


def page_of_packets(folder, packets, *arguments):
    return page_of(folder, "-", *arguments, input=pcaps.pcap(packets))


def test_findings_come_first_and_the_report_is_unchanged(tmp_path):
    for form in [], ["--json"]:
        assert output("read", LOSSY, *form, "--html", tmp_path / "page.html") == output(
            "read", LOSSY, *form)
    page = (tmp_path / "page.html").read_text()
    (finding,) = read(LOSSY)["findings"]
    parts = ["packet-loss", finding["evidence"], finding["advice"][:80], "Over time",
             "Host by host", "Flows"]
    assert re.search(".*".join(map(re.escape, parts)), text_of(page))
    assert keys(charts(page)["Loss from packets"]) == {
        "resent packets": "124", "gaps": "0", "sequence NAKs": "8", "RNR NAKs": "0"}
    assert "Pause not measured" in charts(page)
    assert os.listdir(tmp_path) == ["page.html"]


@pytest.mark.parametrize("name", [
    "faults/loss-write.responder.pcap.gz", "faults/loss-read-response.requester.pcap.gz",
    "faults/reorder.responder.pcap.gz", "faults/rnr.requester.pcap.gz",
    "faults/ecn.responder.pcap.gz", "situations/qp-reused.pcap.gz", "soft/siw-write-64k.pcap.gz",
    "situations/selective-repeat.pcap.gz", "situations/spray-wide.pcap.gz",
    "situations/pfc-storm.pcap.gz", "forms/lockstep-one-port.pcap"])
def test_the_plots_add_up_to_the_report(tmp_path, name):
    report = read(CAPTURES / name, "--html", tmp_path / "page.html")
    totals, plots = report["totals"], charts((tmp_path / "page.html").read_text())
    wanted = {
        "resent packets": totals["retransmitted"], "sequence NAKs": totals["naks_sequence"],
        "gaps": totals["psn_gaps"] + totals["tcp_gaps"], "RNR NAKs": totals["naks_rnr"],
        "CE marks": totals["ecn_ce"], "CNPs": totals["cnps"]} if report["flows"] else {}
    if report["pauses"]:
        wanted["frames that stop traffic"] = sum(pause["stops"] for pause in report["pauses"])
    assert wanted and wanted == {
        name: int(value) for title, plot in plots.items() for name, value in keys(plot).items()
        if title.startswith(("Loss", "Congestion", "Pause"))}


def test_psn_against_time(tmp_path):
    whole, close_up = re.findall("<figure class=sequence>.*?</figure>", page_of(tmp_path, LOSSY),
                                 re.S)
    assert keys(whole) == {"ACKs": "162", "requests": "648", "resends": "124",
                           "sequence NAKs": "8"}
    assert keys(close_up)["sequence NAKs"] == "1"
    (nak,), resends, requests = (pages.dots(close_up, kind)
                                 for kind in ("nak", "resend", "request"))
    # The requester had gone on past the loss, and goes back to the PSN that the NAK names.
    assert resends[0][0] > nak[0] and resends[0][1] == nak[1]
    assert max(height for time, height in requests if time < resends[0][0]) > nak[1]


def test_captures_at_two_points(tmp_path):
    names = LOSSY.name, "loss-write.responder.pcap.gz"
    page = page_of(tmp_path, *names, cwd=LOSSY.parent)
    assert f"8 of 772 packets from 192.0.2.2 passed {names[0]} and never reached" in page
    assert [row[2:5] for row in rows(page, "segments")] == [["772", "764", "8"],
                                                            ["170", "170", "0"]]
    assert keys(charts(page)["Loss from packets"])["resent packets"] == "124"


def two_spells():
    """A second with RTTs of 1 ms, a silent one, and one with half the data and RTTs of 2 ms."""
    connection, packets = frames.Connection(17), []
    for start, size, rtt_ns in (0, 1000, 1_000_000), (2, 500, 2_000_000):
        for i in range(250):
            packets += pcaps.timed(connection.exchanges(1, size=size), rtt_ns,
                                   pcaps.START_NS + start * SECOND + i * 4_096_000)
    return packets


def test_each_thing_is_drawn_at_its_time(tmp_path):
    plots = charts(page_of_packets(tmp_path, two_spells()))
    throughput, rtt = plots["Throughput from packets"], plots["RTT from packets"]
    assert keys(throughput) == {"payload": "375 kB"} and ">300 kB/s<" in throughput
    assert [height_at(throughput, 0, at) for at in (0.2, 0.5, 0.8)] == pytest.approx(
        [244 / 300, 0, 122 / 300], abs=0.01)
    assert height_at(rtt, 0, 0.5) is None
    assert height_at(rtt, 0, 0.8) == pytest.approx(2 * height_at(rtt, 0, 0.2), rel=0.06)


def test_filters_apply_to_the_plots(tmp_path):
    other = frames.Connection(18, client="192.0.2.9").exchanges(5, size=100)
    packets = two_spells() + pcaps.timed(other, start_ns=pcaps.START_NS + 4 * SECOND)
    for options, payload in (["--host", "192.0.2.9"], "500 B"), (["--until", "1.5"], "250 kB"):
        plots = charts(page_of_packets(tmp_path, packets, *options))
        assert keys(plots["Throughput from packets"]) == {"payload": payload}


def test_times_that_go_back_or_leap(tmp_path):
    connection = frames.Connection(17)
    packets = [packet for second in (1_700_000_000, 0, 4_000_000_000, 5) for packet in
               pcaps.timed(connection.exchanges(1, size=100), start_ns=second * SECOND)]
    page = page_of_packets(tmp_path, packets)
    assert keys(charts(page)["Throughput from packets"]) == {"payload": "400 B"}


def test_nothing_seen_is_not_an_all_clear(tmp_path):
    page = page_of_packets(tmp_path, [])
    assert "Nothing could be judged" in page and "<svg" not in page
    assert list(charts(page)) == [f"{topic} not measured"
                                  for topic in ("Throughput", "RTT", "Loss", "Pause")]


def test_samples_show_no_loss(tmp_path):
    page = page_of(tmp_path, CAPTURES / "field" / "sflow.pcap.gz")
    assert "Loss not measured" in charts(page) and "not scaled up" in page


def hardware_recording(folder):
    """No packets. The agent sends 1 MB a second, is away for 20 s, and then resends too."""
    def line(run, start, second):
        sent, resends = (second - start) * 10**6, (second - start) * (run - 1)
        counters = {"tx_bytes": reading(sent, sent), "resends": reading(resends, resends)}
        work = qp_report.work(writes=1000 * (second - start))
        return counters_only(
            run=run, start=qp_report.at(start), second=second, ports=[port(MARKUP, counters)],
            qps=[qp_report.qp(17, created=start, work=work, owner=owner(MARKUP, 7))],
            warnings=[MARKUP])

    return save(folder, *(line(1, 0, second) for second in range(1, 21)),
                *(line(2, 40, second) for second in range(41, 61)))


def test_a_recording_with_no_packets(tmp_path):
    recording = hardware_recording(tmp_path)
    plots = charts(page_of(tmp_path, recording))
    assert list(plots) == [
        "Throughput from ports' counters", "Throughput from traced work", "RTT not measured",
        "Completion latency from traced work", "Loss from ports' counters", "Pause not measured"]
    sent, _, _, latency, loss, _ = plots.values()
    assert keys(sent) == {"sent": "40.0 MB", "received": "not measured"}
    assert keys(latency) == {"mean": "up to 20.0 us"}
    assert [height_at(loss, 1, at) for at in (0.2, 0.5, 0.8)] == [0, None, 1]
    assert "class=unmeasured" in loss
    window = charts(page_of(tmp_path, recording, "--since", qp_report.at(50.5)))
    assert keys(window["Throughput from ports' counters"])["sent"] == "10.0 MB"


def test_several_hosts_stay_apart_and_the_verdict_leads(tmp_path):
    *others, dead = hosts = [Host(number) for number in range(1, 10)]
    for other in others:
        ours, theirs = connect(other, dead)
        theirs["gone"] = dead.at(50)
        other.fail(ours, 50.5)
    for each in hosts:
        (tmp_path / f"{each.number}.jsonl").write_text(each.lines())
    page = page_of(tmp_path, *sorted(tmp_path.iterdir()))
    verdict = read(*tmp_path.glob("*.jsonl"))["timeline"]["verdict"]
    assert re.search(f"{re.escape(verdict)} Timeline .* Findings .* Over time", text_of(page))
    assert re.search(r"node\d", text_of(page))[0] == dead.name
    assert len(rows(page, "entries")) < len(rows(page, "all-entries"))
    throughput = keys(charts(page)["Throughput from traced work"])
    assert list(throughput.items())[:2] == [("node9", "8.00 MB"), ("node1", "1.00 MB")]
    assert "3 more hosts" in page and "node1 192.0.2.1 → node9 192.0.2.9" in page
    assert rows(page, "troubled-hosts")[0] == ["node9 192.0.2.9", "8", "16"]
    assert rows(page, "qps")[0][0].endswith(" on node1")


def test_watch_draws_the_ports_counters(tmp_path):
    device = Device(tmp_path / "sys", "mlx5_0", "mlx5", local_ack_timeout_err=1000)
    with Running("watch", "--sysfs", tmp_path / "sys", "--html", tmp_path / "page.html") as watch:
        watch.wait_for_log("watching")
        device.set(local_ack_timeout_err=1007, port_xmit_data=250_000)
        assert "counters of 1 port" in watch.finish(signal.SIGINT)
    plots = charts((tmp_path / "page.html").read_text())
    assert keys(plots["Loss from ports' counters"])["timeouts or resends"] == "7"
    assert keys(plots["Throughput from ports' counters"])["sent"] == "1.00 MB"


def host(number):
    return f"10.0.{number // 256}.{number % 256}"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The page of 100,000 flows among 512 hosts. Host 300 refuses the writes of its 196 peers."""
    folder, traffic = tmp_path_factory.mktemp("cluster"), []
    hosts = [host(number) for number in range(512)]
    for flow in range(100_000):
        src, step = flow % 512, 1 + flow // 512
        connection = frames.Connection(17 + step, hosts[src], hosts[(src + step) % 512])
        traffic.append(connection.write(size=4))
        if connection.server == hosts[300]:
            traffic.append(connection.ack(0x62))
    page_of(folder, "-", input=pcaps.pcap(pcaps.timed(traffic, 10_000)), timeout=120)
    return folder / "page.html"


@pytest.mark.slow
def test_a_cluster_fits_and_its_bad_host_shows(cluster):
    page = cluster.read_text()
    assert "100000 flows" in page and cluster.stat().st_size < 5_000_000
    assert "193 more findings. In all, 196 are remote-access-error." in page
    assert "16 neighbours by address" in page
    assert rows(page, "troubled-hosts")[0][:2] == [host(300), "196"]
    assert all(row[1].startswith(f"{host(300)} qp") for row in rows(page, "flows"))
    matrix = [row.split("<td")[1:] for row in page.split("<th scope=row>")[1:]]
    assert {column for row in matrix for column, cell in enumerate(row[:32])
            if cell.startswith(' class="failed')} == {300 // 16}


@pytest.mark.slow
def test_in_a_browser(tmp_path, cluster):
    capture = tmp_path / f"{MARKUP}.pcap.gz"
    capture.write_bytes(LOSSY.read_bytes())
    page_of(tmp_path, capture.name, name="lossy.html", cwd=tmp_path)
    page_of(tmp_path, hardware_recording(tmp_path), name="host.html")
    paths = tmp_path / "lossy.html", tmp_path / "host.html", cluster
    views = [(path, *how) for path in paths for how in ((1100, "light"), (360, "dark"))]
    seen = pages.inspect(tmp_path, views)
    for (path, width, scheme), view in zip(views, seen, strict=True):
        assert not {"script", "img", "link", "iframe"} & set(view["tags"])
        assert not {"src", "onerror"} & set(view["attributes"])
        assert (view["overflow"], view["unseen_paths"], view["colliding_ticks"]) == (0, 0, 0), path
        assert min(view["plots"]) > 200 and view["cell"] >= 16 and view["matrix"][0] < 800
        assert (int(re.findall(r"\d+", view["background"])[0]) < 128) == (scheme == "dark")
    assert seen[0]["text"].count(MARKUP) == 1
    assert f"{MARKUP}[7]" in seen[2]["text"] and f"warned: {MARKUP}" in seen[2]["text"]


def test_a_bad_path_is_refused_before_the_work(tmp_path):
    capture = tmp_path / "precious.pcap"
    capture.write_bytes(LOSSY.read_bytes())
    for path, words in [(tmp_path / "no" / "page.html", "No such file"), (tmp_path, "directory"),
                        (capture, "is not a page"), ("-", "standard output"),
                        ("/dev/stdout", "standard output"), ("/proc/page.html", "No such file")]:
        for command in ["read", LOSSY], ["watch", "--sysfs", tmp_path], ["trace"]:
            program = ["touch", tmp_path / "ran"] if command == ["trace"] else []
            assert_refused(run(*command, "--html", path, *program), REFUSED, words, "--html")
    assert os.listdir(tmp_path) == [capture.name] and capture.read_bytes() == LOSSY.read_bytes()


def test_a_page_is_replaced_whole_or_not_at_all(tmp_path):
    path = tmp_path / "page.html"
    old = page_of_packets(tmp_path, [])
    path.chmod(0o600)
    result = run("read", LOSSY, "--html", path, under=["prlimit", "--fsize=2000"])
    assert result.returncode == REFUSED and "File too large" in result.stderr
    assert "packet-loss" in result.stdout
    assert path.read_text() == old and os.listdir(tmp_path) == [path.name]
    assert run("read", LOSSY, "--html", path, "--fail-on", "warning").returncode == FINDINGS
    assert "packet-loss" in path.read_text() and path.stat().st_mode & 0o777 == 0o600


def test_ranks_that_share_a_page_each_keep_theirs(tmp_path, monkeypatch):
    # The inner env has no sanitizer, and is preloaded with a library that may have one.
    monkeypatch.setenv("ASAN_OPTIONS", os.environ["ASAN_OPTIONS"] + ":verify_asan_link_order=0")
    built = RDMASCOPE.parent / "tests"
    command = ["env", f"RDMASCOPE_TRACE_FOLDER={tmp_path}", RDMASCOPE, "trace", "--json",
               "--html", tmp_path / "job.html", "--",
               "env", f"LD_LIBRARY_PATH={built / 'fake-verbs'}", built / "worker", 1, "kinds"]
    ranks = [subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL,
                              stderr=subprocess.PIPE, text=True) for _ in range(4)]
    logs = [rank.communicate(timeout=PATIENCE_SECONDS)[1] for rank in ranks]
    assert [rank.returncode for rank in ranks] == [0] * 4
    written = {path.name: path.read_text() for path in tmp_path.iterdir()}
    assert len(written) == 4
    for log in logs:
        (name,) = [name for name in written if f"this page is {name}" in log] or ["job.html"]
        (report,) = [json.loads(line) for line in log.splitlines() if line.startswith("{")]
        plots = charts(written[name])
        assert f"worker[{report['qps'][0]['owner']['pid']}]" in written[name]
        assert keys(plots["Throughput from traced work"]) == {"posted or received": "151 kB"}
        assert "RTT not measured" in plots and "Completion latency from traced work" in plots
