# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""'rdmascope trace' and its library, with programs on the fake libibverbs."""

import contextlib
import json
import os
import pty
import select
import shutil
import signal
import subprocess
import tempfile
from datetime import datetime
from pathlib import Path

import pytest

import worker
from product import (PATIENCE_SECONDS, RDMASCOPE, TOOLS, UNPRIVILEGED, Running, assert_refused,
                     finding_ids, run, wait_until)

BUILT = RDMASCOPE.parent / "tests"
LIBRARY = RDMASCOPE.parent / "librdmascope-trace.so"
WORKER = [BUILT / "worker", 1]
TRACE = [RDMASCOPE, "trace"]


@pytest.fixture(autouse=True)
def folder(monkeypatch):
    """Where agents listen, so that no other test's sees these programs. Its path is short."""
    with tempfile.TemporaryDirectory() as path:
        monkeypatch.setenv("RDMASCOPE_TRACE_FOLDER", path)
        monkeypatch.setenv("LD_LIBRARY_PATH", str(BUILT / "fake-verbs"))
        yield Path(path)


def traced(*program, under=()):
    """The report, and its QPs by their roles."""
    result = run("trace", "--json", "--", *program, under=under)
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stderr.splitlines()[-1])
    return report, worker.by_role(result.stdout, report)


@contextlib.contextmanager
def waiting(*command, **options):
    """A worker that has got as far as waiting for input. `said` is its output until then."""
    with subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True, start_new_session=True, **options) as process:
        try:
            process.said = ""
            while not process.said.endswith("waiting\n"):
                line = process.stdout.readline()
                assert line, process.said
                process.said += line
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def child_of(process):
    return int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text())


def lines_of(path):
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


def test_every_way_of_posting_is_counted_exactly():
    report, qps = traced(*WORKER, "kinds")
    worker.check_kinds(qps)
    assert report["findings"] == [] and report["warnings"] == []
    assert {"device": "fake0", "peer": "192.0.2.1", "source": "192.0.2.1", "gid_index": 1,
            "state": "RTS"}.items() <= qps["plain"][0].items()


def test_threads_share_a_qp_while_others_come_and_go():
    report, qps = traced(*WORKER, "threads")
    assert worker.counts(qps["shared"][0]) == {
        "writes": 80000, "sent_bytes": 800000, "completions": 80000}
    assert len(report["qps"]) == 81


def test_a_child_that_outlives_its_parent_has_counts_of_its_own():
    _, qps = traced(*WORKER, "forks")
    parents, childs = sorted(qps["inherited"], key=lambda qp: qp["work"]["writes"])
    assert (parents["work"]["completions"], childs["work"]["completions"]) == (3, 5)
    assert qps["child's"][0]["work"]["completions"] == 7
    assert parents["owner"]["pid"] != childs["owner"]["pid"] == qps["child's"][0]["owner"]["pid"]


def test_thousands_of_qps():
    report, _ = traced(*WORKER, "many")
    assert [qp["work"]["completions"] for qp in report["qps"]] == [2] * 3000


def test_qps_that_failed_outlast_more_sound_ones_than_there_are_slots():
    report, qps = traced(*WORKER, "errors", "churn")
    assert qps["refused"][0]["work"]["error"]["status"] == 10
    assert report["host"]["work_missing"] is None
    assert len(report["qps"]) + report["omitted_qps"] == 40004
    assert len(report["qps"]) < 5000


def test_the_first_error_has_its_request():
    report, qps = traced(*WORKER, "errors")
    (refused,), (unsignalled,), (closed,), (violated,) = qps.values()
    error = {"status_name": "IBV_WC_REM_ACCESS_ERR", "vendor_error": 0x88}
    assert {**error, "opcode": "READ", "bytes": 4000}.items() <= refused["work"]["error"].items()
    assert {"completions": 1, "errors": 1, "flushes": 2, "outstanding": 0,
            "largest_completed": 64}.items() <= refused["work"].items()
    assert {**error, "opcode": "WRITE", "bytes": 3000}.items() <= (
        unsignalled["work"]["error"].items())
    assert (closed["state"], closed["failed"], closed["work"]["error"]) == ("ERR", None, None)
    assert violated["fatal_event"] == "IBV_EVENT_QP_ACCESS_ERR"
    (finding,) = report["findings"]
    assert finding["id"] == "remote-access-error"
    assert closed["qpn"] not in [qp["qpn"] for qp in finding["qps"]]


def test_failed_verbs_have_their_causes_and_a_probe_is_none():
    report, qps = traced(*WORKER, "failures", under=UNPRIVILEGED)
    modify, register = sorted(report["failed_verbs"], key=lambda verb: verb["verb"])
    assert {"verb": "ibv_modify_qp", "cause": "empty-gid", "gid_index": 9, "peer": "192.0.2.1",
            "qpn": qps["pathless"][0]["qpn"]}.items() <= modify.items()
    assert {"verb": "ibv_reg_mr", "cause": "memlock", "count": 3, "asked_bytes": 1 << 20,
            "limit_bytes": 1 << 16}.items() <= register.items()
    assert finding_ids(report) == {"verb-failed"}


def test_stalls_are_told_while_they_last_and_kept_after_a_kill(tmp_path):
    output, log, jsonl = tmp_path / "report", tmp_path / "log", tmp_path / "agent.jsonl"
    real = {"hung", "resumed", "event-selected", "event-awaited"}
    unpolled = {"lazy", "armed-late", "event-unread"}

    def stalls(report):
        return {role: qps[0]["work"]["stall"]
                for role, qps in worker.by_role(job.said, report).items()
                if qps and qps[0]["work"]["stall"]}

    def polling(report):
        return {role for role, stall in stalls(report).items() if stall["polling"]}

    with (log.open("w") as errors,
          waiting(*TRACE, "--json", "-o", output, *WORKER, "stalls", stderr=errors) as job,
          Running("agent", "--jsonl", jsonl, "--interval", "0.1", "--socket", tmp_path / "s")):
        wait_until(lambda: any(polling(each) >= real for each in lines_of(jsonl)[-1:]), "stalls")
        wait_until(lambda: "error: qp-stalled began" in log.read_text(), "the finding")
        print(file=job.stdin, flush=True)
        assert job.stdout.readline() == "resumed\n"
        wait_until(lambda: not stalls(lines_of(jsonl)[-1])["resumed"]["lasts"], "its end")
        assert stalls(lines_of(jsonl)[-1])["hung"]["lasts"]
        os.kill(child_of(job), signal.SIGKILL)
        assert job.wait(PATIENCE_SECONDS) == -signal.SIGKILL
    (report,) = lines_of(output)
    assert polling(report) - {"crowded"} == real
    assert stalls(report).keys() - {"crowded"} == real | unpolled
    # By itself it would have stalled after 3.4 s. A slow machine may get as far as its real time.
    if crowded := stalls(report).get("crowded"):
        since, until = (datetime.fromisoformat(crowded[end]) for end in ("since", "until"))
        assert (until - since).total_seconds() > 6
    assert {"requests": 2, "opcode": "WRITE", "bytes": 4096}.items() <= (
        stalls(report)["hung"].items())
    assert finding_ids(report) == {"qp-stalled"}


def test_agents_that_start_or_restart_later_see_a_program_with_no_tracer(tmp_path):
    with waiting("env", f"LD_PRELOAD={LIBRARY}", *WORKER, "kinds", "wait") as job:
        for name in "first", "second":
            jsonl = tmp_path / name
            with Running("agent", "--jsonl", jsonl, "--interval", "0.1",
                         "--socket", tmp_path / "s") as agent:
                wait_until(lambda: any(each["qps"] for each in lines_of(jsonl)), "the QPs")
                agent.finish(signal.SIGTERM)
            first = next(each for each in lines_of(jsonl) if each["qps"])
            (plain,) = worker.by_role(job.said, first)["plain"]
            assert (plain["owner"]["pid"], plain["gone"]) == (job.pid, None)
            assert (plain["work"]["writes"], plain["work"]["completions"]) == (202, 301)


def test_a_neighbour_is_in_no_report_but_its_own(tmp_path):
    with waiting(*TRACE, "-o", tmp_path / "report", *WORKER, "errors", "wait"):
        report, _ = traced(*WORKER, "kinds")
    assert report["findings"] == [] and len(report["qps"]) == 6


def test_a_tracer_inside_another_reports_too(tmp_path):
    outer, _ = traced(*TRACE, "--json", "-o", tmp_path / "inner", *WORKER, "kinds")
    assert len(outer["qps"]) == len(lines_of(tmp_path / "inner")[0]["qps"]) == 6


def test_many_ranks_share_one_output(tmp_path):
    command = [*TRACE, "--json", "--output", tmp_path / "job", "--", *WORKER, "kinds", "threads"]
    ranks = [subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) for _ in range(6)]
    assert [rank.wait(PATIENCE_SECONDS) for rank in ranks] == [0] * 6
    assert len({report["qps"][0]["owner"]["pid"] for report in lines_of(tmp_path / "job")}) == 6


def test_the_program_keeps_its_descriptors_signals_and_ending():
    alone = run(*WORKER[1:], "manners", program=WORKER[0])
    result = run("trace", "--json", "--", *WORKER, "manners")
    assert alone.stdout.endswith("flushed at exit")
    assert (result.returncode, result.stdout) == (0, alone.stdout)
    report = json.loads(result.stderr.splitlines()[-1])
    assert report["qps"][0]["work"]["completions"] == 1
    assert "main thread" in report["host"]["work_missing"]


def test_the_program_inherits_what_it_would_without_trace():
    look = ["sh", "-c", "ls /proc/$$/fd; ulimit -n; exit 7"]
    under = ["prlimit", "--nofile=100:200"]
    alone, result = run(*look[1:], program=look[0], under=under), run("trace", *look, under=under)
    assert (result.returncode, result.stdout) == (7, alone.stdout)


def test_the_program_inherits_blocked_and_ignored_signals():
    """No shell may look: it changes its own signals as it starts, and around each fork."""
    look = ["grep", "^Sig[BI]", "/proc/self/status"]
    under = ["env", "--block-signal=USR1", "--ignore-signal=CHLD,HUP"]
    alone, result = run(*look[1:], program=look[0], under=under), run("trace", *look, under=under)
    blocked, ignored = (int(line.split()[1], 16) for line in alone.stdout.splitlines())
    assert blocked & 1 << (signal.SIGUSR1 - 1) and ignored & 1 << (signal.SIGCHLD - 1)
    assert result.stdout == alone.stdout


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_reaches_the_program_and_there_is_still_a_report(number):
    with waiting("env", "--default-signal", *TRACE, "--json", *WORKER, "kinds", "wait",
                 stderr=subprocess.PIPE) as job:
        job.send_signal(number)
        assert job.wait(PATIENCE_SECONDS) == -number
        worker.check_kinds(worker.by_role(job.said, json.loads(job.stderr.read())))


def test_ctrl_c_reaches_the_program_once():
    """The program counts them until SIGTERM, which trace passes on after any SIGINT of its own."""
    counter = """import signal
signal.pthread_sigmask(signal.SIG_BLOCK, [2, 15]); print("ready", flush=True)
while (info := signal.sigwaitinfo([2, 15])).si_signo == 2: print("from", info.si_pid, flush=True)"""
    ours, theirs = pty.openpty()
    with subprocess.Popen(["setsid", "--ctty", *TRACE, "/usr/bin/python3", "-c", counter],
                          stdin=theirs, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                          text=True, env={**os.environ, "LSAN_OPTIONS": "detect_leaks=0"}) as job:
        assert job.stdout.readline() == "ready\n"
        job.send_signal(signal.SIGSTOP)
        os.write(ours, b"\x03")
        assert select.select([job.stdout], [], [], PATIENCE_SECONDS)[0]
        assert job.stdout.readline() == "from 0\n"
        job.send_signal(signal.SIGCONT)
        job.terminate()
        said, report = job.communicate(timeout=PATIENCE_SECONDS)
    os.close(ours)
    os.close(theirs)
    assert (job.returncode, said) == (0, "") and "0 QPs" in report


@pytest.mark.parametrize("name", ["libibverbs.so.1", "libibverbs.so", "by its path"])
def test_verbs_that_are_opened_as_nccl_does_are_traced(name, folder, monkeypatch):
    real = BUILT / "fake-verbs/libibverbs.so.1"
    (folder / "libibverbs.so").symlink_to(real)
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{real.parent}:{folder}")
    report, _ = traced(TOOLS / "late-loader", name if "." in name else real, 1)
    assert [worker.counts(qp) for qp in report["qps"]] == [
        {"writes": 10, "sent_bytes": 1000, "completions": 10}]


def test_another_libibverbs_is_not_swapped_for_ours(folder):
    shutil.copy(BUILT / "fake-verbs/libibverbs.so.1", folder)
    report, _ = traced(TOOLS / "late-loader", folder / "libibverbs.so.1", 1)
    assert report["qps"] == [] and "no QP" in report["host"]["work_missing"]


def test_run_catches_verbs_that_are_opened_so_too(agent):
    result = run("run", "--control-socket", agent.path, TOOLS / "late-loader", "libibverbs.so.1", 1)
    assert result.returncode == 0 and "1 QP enrolled" in result.stderr, result.stderr


@pytest.mark.parametrize("order", ["trace first", "run first"])
def test_trace_and_run_go_together(agent, order, tmp_path):
    commands = [[*TRACE, "--json", "-o", tmp_path / "report", "--"],
                [RDMASCOPE, "run", "--hold", "--control-socket", agent.path, "--"]]
    first, second = commands if order == "trace first" else reversed(commands)
    result = run(*first[1:], *second, *WORKER, "kinds")
    assert result.returncode == 0 and "6 QPs enrolled" in result.stderr, result.stderr
    worker.check_kinds(worker.by_role(result.stdout, lines_of(tmp_path / "report")[0]))


def test_trace_enrols_nothing(agent, monkeypatch):
    monkeypatch.setenv("RDMASCOPE_CONTROL_SOCKET", agent.path)
    traced(*WORKER, "kinds")
    assert not agent.clients and not agent.enrolled and not agent.gone


def test_a_cq_that_cannot_be_widened_is_left_as_it_was_asked_for(monkeypatch):
    monkeypatch.setenv("FAKE_DEVICE", "narrow")
    report, qps = traced(*WORKER, "kinds")
    assert qps["built"][0]["work"] is None and report["failed_verbs"] == []
    assert "cannot be followed" in report["host"]["work_missing"]


@pytest.mark.parametrize("program, words", [
    (["true"], "put 'rdmascope trace' after the launcher"),
    (WORKER, "no QP was made through libibverbs"),
    (["/sbin/ldconfig", "--version"], "linked statically"),
    ([TOOLS / "late-loader", "libibverbs.so.1", 1, "devx"], "UCX_IB_MLX5_DEVX=n"),
])
def test_what_cannot_be_seen_gets_a_remedy_and_no_all_clear(program, words):
    result = run("trace", "--", *program)
    said = " ".join(result.stderr.split())
    assert result.returncode == 0 and words in said and "no all-clear" in said
    assert "No findings" not in said


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_a_setuid_program_is_said_to_be(folder):
    program = shutil.copy("/bin/true", folder)
    os.chown(program, 65534, 65534)
    os.chmod(program, 0o4755)
    assert "is setuid" in traced(program)[0]["host"]["work_missing"]


def test_a_healthy_program_gets_the_all_clear_and_its_standard_output():
    result = run("trace", *WORKER, "kinds")
    assert "No findings" in result.stderr
    assert result.stdout == run(*WORKER[1:], "kinds", program=WORKER[0]).stdout


def test_refusals(tmp_path):
    assert_refused(run("trace"), 2, "needs a program")
    assert_refused(run("trace", "no-such-program"), 127, "PATH")
    assert_refused(run("trace", tmp_path), 126, "executable")
    assert_refused(run("trace", "-o", tmp_path / "no/folder", "echo", "ran"), 1, "--output")
    assert run("trace", "-o", "/dev/full", "true").returncode == 1
    assert run("trace", "-o", "/dev/full", "sh", "-c", "exit 9").returncode == 9
