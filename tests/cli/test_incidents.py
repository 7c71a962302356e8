# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Several hosts' recordings: each host stays apart, and the verdict rests on evidence."""

import gzip
import json

import pytest

from product import CAPTURES, LOSSY, REFUSED, assert_refused, output, read, run
from qp_report import Json, at, qp, work
from top_recordings import counters_only, port, reading

STORED = CAPTURES.parent / "stored"
RING = sorted(STORED.glob("ring-1-*.jsonl.gz"))
EMPTY = counters_only()


class Host:
    """A made-up host with a line every five seconds. Its clock may be ahead by `skew`."""

    def __init__(self, number: int, skew: float = 0) -> None:
        self.number, self.skew = number, skew
        self.name, self.address = f"node{number}", f"192.0.2.{number}"
        self.owner = {"pid": 1000 + number, "command": "trainer", "job": "4711"}
        self.qps: list[Json] = []
        self.findings: list[Json] = []
        self.seconds, self.ended, self.run = range(40, 71, 5), True, number

    def at(self, second: float) -> str:
        return at(second + self.skew)

    def open(self, peer: "Host", qpn: int, remote: int) -> Json:
        self.qps.append(qp(qpn, peer.address, source=self.address, remote_qpn=remote,
                           owner=self.owner, work=work(completed=self.at(49)),
                           times={"created": self.at(1), "rtr": self.at(1)}))
        return self.qps[-1]

    def find(self, kind: str, second: float, **fields: object) -> None:
        self.findings.append({"id": kind, "severity": "error", "port": "mlx5_0/1",
                              "began": self.at(second), "evidence": "It failed.", **fields})

    def fail(self, end: Json, second: float, status: int = 12) -> None:
        """Its retries take half a second, and the program then closes the QP."""
        end["work"]["error"] = {"time": self.at(second), "status": status, "opcode": "WRITE"}
        end["gone"] = self.at(second + 0.1)
        self.find("retries-exceeded" if status == 12 else "local-error", second,
                  owner=end["owner"], dst=end["peer"], qp_count=1, qps=[end])

    def lines(self) -> str:
        gids = [{"index": 0, "address": f"fe80::{self.number}"},
                {"index": 3, "address": self.address}]
        return "".join(json.dumps({
            **EMPTY, "run": self.run, "start": self.at(self.seconds[0] - 5),
            "time": self.at(second), "qps": self.qps,
            "source": {**EMPTY["source"], "host": self.name,
                       "ended": self.ended and second == self.seconds[-1]},
            "ports": [port("mlx5_0", {"tx_packets": reading(1, self.number * (i + 1))}, gids=gids)],
            "findings": [each for each in self.findings if each["began"] <= self.at(second)],
        }, separators=(",", ":")) + "\n" for i, second in enumerate(self.seconds))


def connect(one: Host, other: Host) -> tuple[Json, Json]:
    """The hosts all use the same few numbers, as real ones do."""
    here, there = 17 + len(one.qps), 17 + len(other.qps)
    return one.open(other, here, there), other.open(one, there, here)


def ring(skew: float = 0):
    a, b, c = Host(1), Host(2), Host(3, skew)
    return (a, b, c), (connect(a, b), connect(b, c), connect(c, a))


@pytest.fixture
def save(tmp_path):
    def write(*hosts):
        paths = [tmp_path / f"{host.number}.jsonl" for host in hosts]
        for path, host in zip(paths, hosts):
            path.write_text(host.lines())
        return paths

    return write


def assert_first(paths, host, *words):
    timeline = read(*paths)["timeline"]
    assert timeline["first_host"] == host, timeline["verdict"]
    for word in words:
        assert word in timeline["verdict"]
    return timeline


@pytest.mark.parametrize("skew", [0, 3600, -3600])
def test_a_host_that_is_cut_off_is_named_though_another_failed_earlier(save, skew):
    (a, b, c), (ab, bc, ca) = ring(skew)
    b.fail(bc[0], 50.5)
    c.fail(ca[0], 50.7)
    ab[1]["gone"] = b.at(50.6)
    ca[1]["gone"] = a.at(50.69)  # told of the failure, by a clock that is a little behind
    a.fail(ab[0], 54)
    assert_first(save(a, b, c), "node3", "cut off", "node2 waited for it", "1 later wait")


@pytest.mark.parametrize("skew", [0, 3600, -3600])
def test_a_process_that_died_is_named_and_not_the_host_between_two_errors(save, skew):
    (a, b, c), (ab, bc, ca) = ring(skew)
    bc[1]["gone"] = ca[0]["gone"] = c.at(50)
    b.fail(bc[0], 50.5)
    ab[1]["gone"] = b.at(50.6)
    a.fail(ab[0], 54)
    timeline = assert_first(save(a, b, c), "node3", "trainer[1003]", "The order rests on 232 ms")
    assert ("node3", "process-ended") in [(e["host"], e["kind"]) for e in timeline["entries"]]


def test_a_recording_that_breaks_off_counts_even_before_the_window(save):
    (a, b, c), (_, bc, _) = ring()
    c.seconds, c.ended = range(40, 46, 5), False
    b.fail(bc[0], 52)
    assert_first(save(a, b, c), "node3", "breaks off")
    assert_first([*save(a, b, c), "--since", at(47)], "node3", "breaks off")
    c.ended = True
    assert_first(save(a, b, c), None, "Cannot tell")


def test_one_silent_pair_names_nobody_unless_a_link_went_down(save):
    (a, b, c), (_, bc, _) = ring()
    b.fail(bc[0], 50.5)
    c.fail(bc[1], 50.6)
    assert_first(save(a, b, c), None, "Cannot tell", "path between them")
    c.find("link-down", 51)
    assert_first(save(a, b, c), "node3", "link went down")


def test_a_fault_of_the_whole_network_names_nobody(save):
    hosts, links = ring()
    for host, link in zip(hosts, links):
        host.fail(link[0], 50 + host.number / 100)
    assert_first(save(*hosts), None, "Cannot tell", "3 pairs")


def test_a_local_error_and_a_deaf_program_are_their_own_hosts_doing(save):
    (a, b, c), (_, bc, _) = ring()
    c.fail(bc[1], 50, status=4)
    b.fail(bc[0], 53)
    assert_first(save(a, b, c), "node3", "error of its own")
    (a, b, c), (ab, bc, _) = ring()
    a.fail(ab[0], 50, status=13)
    b.fail(bc[0], 51, status=13)
    assert_first(save(a, b, c), "node3", "no receives")


def test_63_hosts_findings_do_not_bury_the_one_with_no_recording(save):
    dead, hosts = Host(64), [Host(number) for number in range(1, 64)]
    for host in hosts:
        host.fail(connect(host, dead)[0], 50 + host.number / 100)
    assert len(assert_first(save(*hosts), dead.address, "60 more waited")["entries"]) == 63
    text = output("read", *save(*hosts))
    assert text.splitlines()[2].startswith("192.0.2.64 failed first")
    assert text.count("error: retries-exceeded, on node") == 3
    assert_first(save(hosts[0]), None, "Add the recording of 192.0.2.64")


def test_healthy_hosts_have_no_verdict_and_their_qps_are_joined(save):
    hosts, _ = ring()
    report = read(*save(*hosts))
    assert report["timeline"]["verdict"] is None
    assert [(each["host"], each["counters"]["tx_packets"]["gained"]) for each in report["ports"]] \
        == [("node1", 7), ("node2", 14), ("node3", 21)]
    assert len(report["qps"]) == 6
    for each in report["qps"]:
        number = int(each["peer"].rpartition(".")[2])
        assert (each["peer_host"], each["peer_owner"]["pid"]) == (f"node{number}", 1000 + number)
    assert "with trainer[1002] job 4711 on node2" in output("read", *save(*hosts))
    assert_refused(run("top", "--batch", "-r", *save(*hosts)), REFUSED, "3 hosts", "rdmascope read")


def test_infiniband_ends_are_joined_by_their_numbers(save):
    a, b = Host(1), Host(2)
    a.open(b, 70, 90).update(peer="lid:2", source=None)
    b.open(a, 90, 70).update(peer="lid:1", source=None)
    assert [each["peer_host"] for each in read(*save(a, b))["qps"]] == ["node2", "node1"]


def test_namesakes_stay_apart_and_a_restart_under_a_new_name_does_not(tmp_path):
    one, two, again = Host(1), Host(2), Host(1)
    one.name = two.name = "localhost"
    again.name, again.run, again.seconds = "localhost", 9, range(100, 111, 5)
    (tmp_path / "a").write_text(one.lines())
    (tmp_path / "b").write_text(two.lines())
    (tmp_path / "all.gz").write_bytes(gzip.compress(
        (again.lines() + two.lines() + one.lines()).encode()))

    def gains(*names):
        return {each["host"]: each["counters"]["tx_packets"]["gained"]
                for each in read(*(tmp_path / name for name in names))["ports"]}

    assert gains("a", "b") == {"localhost(a)": 7, "localhost(b)": 14}
    assert gains("all.gz") == {"localhost(fe80::1)": 10, "localhost(fe80::2)": 14}
    again.name = "renamed"
    (tmp_path / "c").write_text(again.lines())
    assert gains("a", "b", "c") == {"renamed": 10, "localhost": 14}


def test_a_flow_that_two_older_recordings_have_is_counted_once(tmp_path):
    stored = STORED / "recording-1.jsonl.gz"
    lines = [json.loads(line) for line in gzip.decompress(stored.read_bytes()).splitlines()]
    for line in lines:
        line["run"] = 5
        line["ports"][0]["gids"] = [{"index": 0, "address": "fe80::99"}]
        for flow in line["flows"]:
            flow.update(rtt_vantage="responder", owner={"pid": 9, "command": "server"})
    other = tmp_path / "other.jsonl"
    other.write_text("".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines))
    alone, both = read(stored), read(other, stored)
    assert both["totals"] == alone["totals"]
    ends = [(each["host"], each["peer_host"], each["peer_owner"]["pid"]) for each in both["flows"]]
    assert ends == [(stored.name, other.name, 9)] * len(alone["flows"])
    assert len(read(other, stored, "--pid", 9)["flows"]) == len(alone["flows"])


@pytest.mark.parametrize("option", [
    ["--job", "8"], ["--pid", "8"], ["--pod", "abc-123"], ["--pod", "ml/worker-0"], ["--qp", "18"],
    ["--host", "192.0.2.3"]], ids=" ".join)
def test_a_selection_also_selects_findings(save, option):
    a = Host(1)
    a.fail(a.open(Host(2), 17, 30), 50)
    a.owner = {"pid": 8, "command": "other", "job": "8", "pod": "abc-123", "pod_namespace": "ml",
               "pod_name": "worker-0"}
    a.fail(a.open(Host(3), 18, 31), 51)
    a.find("link-flap", 60)
    report = read(*save(a), *option)
    assert [each["qpn"] for each in report["qps"]] == [18]
    assert [each["dst"] for each in report["findings"]] == ["192.0.2.3", None]
    assert [each["time"] for each in report["timeline"]["entries"]] == [at(51), at(60)]
    assert any("cannot apply to ports' counters" in each for each in report["warnings"])


def test_a_filter_that_cannot_apply_says_so(save):
    assert_refused(run("read", LOSSY, "--job", 7), REFUSED, "cannot apply to a capture")
    hosts, _ = ring()
    for option in (["--job", 7], ["--pod", "ml/absent"]):
        assert "no QP belongs to" in read(*save(*hosts), *option)["warnings"][-1]
    assert "no QP belongs to" not in str(read(*save(*hosts), "--job", 4711)["warnings"])


def test_guests_recordings_of_a_ring_name_the_one_that_was_cut_off():
    assert len(RING) == 3
    assert_first(RING, "guest2", "cut off")
    assert_first(RING[::-1], "guest2", "cut off")
