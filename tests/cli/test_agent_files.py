# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The agent's files among stalled readers, links, modes and other users."""

import contextlib
import fcntl
import json
import os
import signal
import stat
import subprocess
import time

import pytest

from product import LOSSY, REFUSED, USAGE, Running, assert_refused, output, run, wait_until
from recorder import whole_lines
from sysfs_tree import Device

OUTPUTS = ["--prometheus", "--jsonl", "--csv"]
NOBODY = 65534
PAGE = 4096

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can make another's file")


@pytest.fixture
def host(tmp_path):
    Device(tmp_path / "sys", "mlx5_0", "mlx5")
    return ["agent", "--sysfs", tmp_path / "sys", "--interval", "10ms"]


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@contextlib.contextmanager
def full_fifo(path):
    """Gives a descriptor that keeps it open at both ends."""
    os.mkfifo(path)
    fd = os.open(path, os.O_RDWR)
    try:
        fcntl.fcntl(fd, fcntl.F_SETPIPE_SZ, PAGE)
        os.write(fd, b"\n" * PAGE)
        yield fd
    finally:
        os.close(fd)


@pytest.mark.parametrize("stalled", ["--prometheus", "--csv", "stdout", "stderr"])
def test_a_stalled_reader_holds_up_neither_other_files_nor_the_exit(stalled, host, tmp_path):
    fifo, recording = tmp_path / "fifo", tmp_path / "rdma.jsonl"
    with full_fifo(fifo) as fd:
        options, streams = {
            "stdout": (["--csv", "-"], {"stdout": fd}),
            "stderr": (["--csv", tmp_path / "missing/file"], {"stderr": fd}),
        }.get(stalled, ([stalled, fifo], {}))
        with Running(*host, "--jsonl", recording, *options, **streams) as agent:
            wait_until(lambda: len(whole_lines(recording)) > 20, "the other file to grow")
            agent.finish(signal.SIGTERM, status=REFUSED)
            assert stalled == "stderr" or "lacks the last updates" in agent.log()
    assert whole_lines(recording)[-1]["source"]["ended"]


def test_a_reader_that_pauses_misses_nothing_and_no_log_line_splits_a_record(tmp_path):
    with full_fifo(tmp_path / "fifo") as fd:
        with Running("agent", "-r", LOSSY, "--jsonl", "-", stdout=fd, stderr=fd) as agent:
            time.sleep(0.5)
            text = b""
            os.set_blocking(fd, False)

            def has_read_all():
                nonlocal text
                ended = agent.process.poll() is not None
                with contextlib.suppress(BlockingIOError):
                    text += os.read(fd, PAGE)
                return ended

            wait_until(has_read_all, "the agent to end")
            assert agent.process.returncode == 0
    lines = [json.loads(line) for line in text.splitlines()
             if line and not line.startswith(b"rdmascope: ")]
    assert lines[-1]["source"]["ended"] and b"packet-loss began" in text


@pytest.mark.parametrize("option", OUTPUTS)
def test_a_new_file_follows_the_umask(option, tmp_path):
    output("agent", "-r", LOSSY, option, tmp_path / "file", umask=0o077)
    assert mode(tmp_path / "file") == 0o600


@needs_root
@pytest.mark.parametrize("option", OUTPUTS)
def test_a_replaced_or_rotated_file_keeps_its_mode_and_owner(option, tmp_path):
    path = tmp_path / "file"
    path.write_text("\n" * 4 * PAGE)
    os.chown(path, NOBODY, NOBODY)
    path.chmod(0o640)
    output("agent", "-r", LOSSY, option, path, "--max-size", "16K", umask=0)
    assert not path.read_text().startswith("\n")
    assert (mode(path), path.stat().st_uid, path.stat().st_gid) == (0o640, NOBODY, NOBODY)


@needs_root
@pytest.mark.parametrize("option", OUTPUTS)
@pytest.mark.parametrize("planted", ["link", "folder link", "file"])
def test_what_another_user_puts_in_a_shared_folder_is_not_used(option, planted, tmp_path):
    shared, private = tmp_path / "shared", tmp_path / "private"
    for folder, folder_mode in ((shared, 0o1777), (private, 0o700)):
        folder.mkdir()
        folder.chmod(folder_mode)
    entry = path = shared / "entry"
    victim = entry if planted == "file" else private / "secret"
    victim.write_text("kept\n")
    if planted == "link":
        entry.symlink_to(victim)
    elif planted == "folder link":
        entry.symlink_to(private)
        path = entry / "secret"
    os.lchown(entry, NOBODY, NOBODY)
    result = run("agent", "-r", LOSSY, option, path)
    assert (result.returncode, victim.read_text()) == (REFUSED, "kept\n")
    assert f"'entry' belongs to user {NOBODY}, in a folder that anybody" in result.stderr


@pytest.mark.parametrize("option", ["--jsonl", "--csv"])
def test_a_link_is_rotated_where_it_leads(option, host, tmp_path):
    (tmp_path / "disk").mkdir()
    link = tmp_path / "link"
    link.symlink_to("disk/file")
    with Running(*host, option, link, "--max-size", "4K", "--keep", 1) as agent:
        wait_until((tmp_path / "disk/file.1.zst").exists, "a rotation")
        agent.finish(signal.SIGTERM)
    assert link.is_symlink() and 0 < link.stat().st_size
    assert sorted(os.listdir(tmp_path / "disk")) == ["file", "file.1.zst"]


@pytest.mark.parametrize("first, second", [
    ("a", "./a"), ("a", "link"), ("old", "hard"), ("a", "folder/../a"), ("a", "a.2"),
    ("a", "a.2.zst"),
    ("later/a", "later/./a"), ("-", "/dev/stdout"),
])
def test_two_names_for_one_file_are_refused(first, second, tmp_path):
    (tmp_path / "folder").mkdir()
    (tmp_path / "link").symlink_to("a")
    (tmp_path / "old").touch()
    (tmp_path / "hard").hardlink_to(tmp_path / "old")
    result = run("agent", "-r", LOSSY, "--jsonl", first, "--csv", second, cwd=tmp_path)
    assert_refused(result, USAGE, "--jsonl and --csv would both write")


def test_a_capture_is_not_written_to(tmp_path):
    capture = tmp_path / "job.pcap.gz"
    capture.write_bytes(LOSSY.read_bytes())
    assert_refused(run("agent", "-r", capture, "--prometheus", capture), USAGE, "the capture")


def test_standard_output_by_its_name_is_added_to():
    result = run("agent", "-r", LOSSY, "--jsonl", "/dev/stdout", stdout=subprocess.PIPE)
    assert json.loads(result.stdout.splitlines()[-1])["source"]["ended"]
