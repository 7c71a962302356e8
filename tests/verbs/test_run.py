# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""'rdmascope run': finding the shim and the agent, and becoming the program."""

import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import threading

import pytest

from product import PATIENCE_SECONDS, RDMASCOPE, REFUSED, USAGE, assert_refused, output, run

SHIM = RDMASCOPE.parent.resolve() / "librdmascope-preload.so"


@pytest.fixture(autouse=True)
def environment(agent, monkeypatch, sanitized_shim):
    monkeypatch.setenv("RDMASCOPE_CONTROL_SOCKET", agent.path)
    # The leaks of the system's programs are not ours.
    monkeypatch.setenv("ASAN_OPTIONS", os.environ["ASAN_OPTIONS"] + ":detect_leaks=0")


def installed_in(prefix, with_shim=True):
    """Runs a copy in that tree, on a program that prints its own mappings."""
    for folder in "bin", "lib/rdmascope":
        (prefix / folder).mkdir(parents=True)
    program = shutil.copy(RDMASCOPE, prefix / "bin")
    if with_shim:
        shutil.copy(SHIM, prefix / "lib/rdmascope")
    return subprocess.run([program, "run", "cat", "/proc/self/maps"], capture_output=True,
                          text=True, timeout=PATIENCE_SECONDS)


def assert_one_line(result, cause):
    (line,) = result.stderr.splitlines()
    assert line.startswith("rdmascope: no QP was enrolled: ") and cause in line


def test_the_program_has_its_arguments_and_its_status():
    result = run("run", "sh", "-c", 'echo "$@"; exit 42', "sh", "--hold", "a b")
    assert (result.returncode, result.stdout) == (42, "--hold a b\n")
    assert_one_line(result, "no RDMA device was opened")


def test_an_earlier_preload_is_kept(monkeypatch):
    monkeypatch.setenv("LD_PRELOAD", "libz.so.1")
    assert output("run", "--", "printenv", "LD_PRELOAD") == f"libz.so.1:{SHIM}\n"


def test_a_relative_socket_survives_a_change_of_directory(agent):
    folder, name = os.path.split(agent.path)
    assert output("run", "--control-socket", name, "--", "printenv", "RDMASCOPE_CONTROL_SOCKET",
                  cwd=folder) == os.path.realpath(agent.path) + "\n"


@pytest.mark.parametrize("name", ["plain", "with a space"])
def test_a_moved_installation_finds_its_own_shim(tmp_path, name):
    result = installed_in(tmp_path / name)
    assert result.returncode == 0
    assert_one_line(result, "no RDMA device was opened")
    assert f"{tmp_path}/{name}/lib/rdmascope/{SHIM.name}" in result.stdout


def test_a_missing_or_unloadable_shim_is_refused(tmp_path):
    assert_refused(installed_in(tmp_path / "bare", with_shim=False), REFUSED, SHIM.name, "install")
    assert_refused(installed_in(tmp_path / "a:b"), REFUSED, "a:b", "':'")


def test_no_agent_is_refused(agent):
    agent.stop()
    assert_refused(run("run", "echo", "ran"), REFUSED, agent.path, "agent --control")


def test_a_socket_that_does_not_answer_is_refused(agent):
    agent.stop()
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(agent.path)
        listener.listen()
        threading.Thread(target=lambda: listener.accept()[0].close(), daemon=True).start()
        assert_refused(run("run", "echo", "ran"), REFUSED, "no answer")


def test_programs_that_cannot_run_have_the_shells_statuses(tmp_path):
    (tmp_path / "text").touch()
    assert_refused(run("run", "no-such-program"), 127, "no-such-program", "PATH")
    assert_refused(run("run", tmp_path / "text"), 126, "text", "executable")
    assert_refused(run("run", "--hold"), USAGE)


def test_a_static_program_gets_the_line():
    result = run("run", "--", "/sbin/ldconfig", "--version")
    assert result.returncode == 0
    assert_one_line(result, "did not load the shim")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_to_the_whole_group_ends_the_program_and_leaves_the_line(number):
    result = run("run", "sh", "-c", f"kill -{number.value} 0", start_new_session=True,
                 under=("env", "--default-signal=INT"))  # a shell's background job ignores it
    assert result.returncode == -number
    assert_one_line(result, "no RDMA device")


def test_the_line_is_written_before_an_exit_is_seen(tmp_path):
    """cat closes its standard error as it ends."""
    with open(tmp_path / "log", "w") as log:
        subprocess.run([RDMASCOPE, "run", "cat", "/dev/null"], stderr=log, check=True)
    assert "no QP was enrolled" in (tmp_path / "log").read_text()


INHERITANCE = """
import os, signal
print(os.getppid(), os.getsid(0), os.getpgrp(), os.listdir("/proc/self/fd"), signal.sigpending())
print([line for line in open("/proc/self/status") if line.startswith(("SigBlk", "SigIgn"))])
try:
    os.waitpid(-1, os.WNOHANG)
except ChildProcessError:
    print("childless")
"""
AS_SUBREAPER = [sys.executable, "-Sc", "import ctypes, os, sys; ctypes.CDLL(None).prctl(36, 1); "
                "os.execv(sys.argv[1], sys.argv[1:])"]


@pytest.mark.parametrize("under", [[], AS_SUBREAPER], ids=["plain", "subreaper"])
def test_the_program_inherits_what_it_would_without_run(under):
    options = {"under": under,
               "preexec_fn": lambda: signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])}
    alone = run("-Sc", INHERITANCE, program=sys.executable, **options)
    result = run("run", "--", sys.executable, "-Sc", INHERITANCE, **options)
    assert result.stdout == alone.stdout and "childless" in alone.stdout
    assert_one_line(result, "no RDMA device")


def test_output_ends_when_the_program_closes_it():
    with subprocess.Popen([RDMASCOPE, "run", "sh", "-c", "exec >&-; read line"],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as program:
        assert select.select([program.stdout], [], [], PATIENCE_SECONDS)[0]
        assert (program.stdout.read(), program.poll()) == (b"", None)


def test_run_inside_run():
    inner, outer = run("run", "sh", "-c", '"$0" run true; :', RDMASCOPE).stderr.splitlines()
    assert "no RDMA device" in inner and "another 'rdmascope run'" in outer
