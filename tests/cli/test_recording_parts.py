# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""A recording in the pieces that people have: it adds up, or says why not."""

import gzip
import itertools
import json
import os
import random
import re
import subprocess
from datetime import datetime, timedelta

import pytest

import frames
from product import CAPTURES, LOSSY, REFUSED, Running, assert_refused, output, read, run
from recorder import PipeRecorder

# A line a second. The totals rise through 641, 3158, 7725, 11058 and 15073, from the fourth on.
STORED = CAPTURES.parent / "stored" / "recording-1.jsonl.gz"
LINES = gzip.decompress(STORED.read_bytes()).splitlines(keepends=True)
OLD, MIDDLE, NEW = (b"".join(LINES[at:at + 5]) for at in (0, 5, 10))
WHOLE = OLD + MIDDLE + NEW
PACKETS = 18773
START = json.loads(LINES[0])["start"]
TIMES = [json.loads(line)["time"] for line in LINES]
TOP = ["top", "--batch", "--interval", 0.01]


@pytest.fixture
def files(tmp_path):
    def write(*contents):
        paths = [tmp_path / f"r.jsonl.{number}" for number in range(len(contents))]
        for path, content in zip(paths, contents):
            path.write_bytes(content)
        return paths

    return write


def another_run(content, seconds, name="guest0"):
    def later(match):
        time = datetime.fromisoformat(match[0].decode()) + timedelta(seconds=seconds)
        return time.isoformat(timespec="microseconds").encode()

    content = re.sub(rb'"run":\d+', b'"run":%d' % (seconds + 1), content)
    return re.sub(rb"2026-[-\dT:.]+", later, content).replace(b"guest0", name.encode())


def assert_total(arguments, packets, *warnings):
    """Each warning is given by some of its words. Text and JSON must have the same ones."""
    report, text = read(*arguments), run("read", *arguments)
    assert report["totals"]["rdma_packets"] == packets
    assert len(report["warnings"]) == len(warnings), report["warnings"]
    for warning, words in zip(report["warnings"], warnings):
        assert all(word in warning for word in words), warning
    assert text.stderr == "".join(f"rdmascope: warning: {each}\n" for each in report["warnings"])
    return report


def assert_is_whole(paths, *window):
    report, whole = read(*paths, *window), read(STORED, *window)
    report["source"]["name"] = whole["source"]["name"]
    assert report == whole
    assert whole["warnings"] == [] and (window or whole["totals"]["rdma_packets"] == PACKETS)


def replayed_times(paths, *window):
    text = output(*TOP, *window, *(word for path in paths for word in ("-r", path)),
                  env={**os.environ, "COLUMNS": "400"})
    return text, re.findall(r"replaying.*13:59:(\d\d)Z", text)


@pytest.mark.parametrize("order", list(itertools.permutations([OLD, MIDDLE, NEW])), ids=range(6))
def test_parts_add_up_in_any_order_apart_or_joined(files, order):
    packed = [gzip.compress(part) for part in order]
    for contents in (order, packed, [b"".join(order)], [b"".join(packed)]):
        paths = files(*contents)
        assert_is_whole(paths)
        assert_is_whole(paths, "--since", 4.5, "--until", 6.5)


@pytest.mark.parametrize("contents", [
    (OLD, MIDDLE, gzip.compress(MIDDLE), NEW),
    (WHOLE, WHOLE),
    (WHOLE + WHOLE,),
    (b"".join(LINES[:8]), b"".join(LINES[4:])),
    (MIDDLE, gzip.compress(WHOLE)),
    (gzip.compress(b"".join(LINES[::2])), gzip.compress(b"".join(LINES[1::2]))),
    (b"", OLD, b"\n", MIDDLE, gzip.compress(b""), NEW),
    (NEW + MIDDLE[:-1] + OLD,),
    (MIDDLE, "".join(json.dumps(json.loads(line), sort_keys=True) + "\r\n"
                     for line in LINES).encode()),
], ids=["gz copy", "copy", "joined copy", "overlap", "part of a whole", "interleaved", "empty",
        "no newline", "laid out anew"])
def test_each_line_counts_once(files, contents):
    assert_is_whole(files(*contents))


def test_one_file_named_twice_counts_once():
    assert_is_whole([STORED, STORED])


def test_top_replays_each_line_once_and_in_turn(files):
    _, times = replayed_times(files(NEW + MIDDLE + OLD, gzip.compress(MIDDLE)))
    assert times == [time[17:19] for time in TIMES]


def test_a_pipes_lines_add_up_although_their_time_goes_back(tmp_path, files):
    connection, path = frames.Connection(), tmp_path / "pipe.jsonl"
    with PipeRecorder(path) as agent:
        agent.play(connection.exchanges(10), 0)
        agent.wait_for(lambda line: line["time"] > "2023-11-14T22:13:20.1")
        agent.play(connection.exchanges(20), 0)
        agent.finish()
    lines = path.read_bytes().splitlines(keepends=True)
    random.Random(1).shuffle(lines)
    assert read(*files(b"".join(lines)))["totals"]["rdma_packets"] == 60


@pytest.mark.parametrize("since", [4, "2026-12-25T13:59:17Z", "2026-12-25T13:59:14Z"])
def test_since_before_the_oldest_line_gives_what_is_left(files, since):
    warning = ("oldest line", TIMES[5], "left out", "add the older parts")
    paths = files(NEW, MIDDLE)
    report = assert_total([*paths, "--since", since], PACKETS - 7725, warning)
    assert report["start"] == TIMES[5]
    text, times = replayed_times(paths, "--since", since)
    assert times[0] == TIMES[6][17:19] and report["warnings"][0] in text


def test_a_quiet_remainder_is_not_taken_for_a_quiet_window(files):
    assert_total([*files(NEW), "--since", 4], 0, ("oldest line", TIMES[10], "left out"))


@pytest.mark.parametrize("until", [5, "2026-12-25T13:59:18Z", "2026-12-25T13:00:00Z"])
@pytest.mark.parametrize("command", [["read"], ["read", "--json"], [*TOP, "-r"]],
                         ids=["text", "json", "top"])
def test_until_before_the_oldest_line_is_refused(files, command, until):
    assert_refused(run(*command, *files(NEW), "--until", until), REFUSED,
                   f"oldest line is of {TIMES[10]}", START, "add the older parts")


def test_without_early_parts_the_totals_still_go_back_to_the_start(files):
    paths = files(NEW, MIDDLE)
    assert_total(paths, PACKETS, (TIMES[5], START, "findings that ended earlier are missing"))
    assert_total([*paths, "--since", TIMES[6]], PACKETS - 11058)


def test_a_window_that_reaches_past_the_recording_says_so(files):
    assert_total([*files(OLD), "--since", "2026-12-25T13:00:00Z", "--until", 60], 3158,
                 ("starts at", START), ("ends at", TIMES[4]))
    assert_refused(run("read", *files(OLD), "--since", 60), REFUSED,
                   f"newest line is of {TIMES[4]}")


@pytest.mark.parametrize("joined", [False, True])
def test_a_gap_is_named_and_its_counts_stay_out_of_a_window_that_cuts_it(files, joined):
    before, after = b"".join(LINES[:4]), b"".join(LINES[7:])
    paths, gap = files(before + after) if joined else files(after, before), (TIMES[3], TIMES[7])
    assert_total(paths, PACKETS, (*gap, "totals include"))
    assert_total([*paths, "--since", 5], PACKETS - 15073, (*gap, "left out"))
    assert_total([*paths, "--until", 5], 641, (*gap, "left out"))
    assert_total([*paths, "--since", TIMES[7]], PACKETS - 15073)
    assert_refused(run("read", *paths, "--since", 4, "--until", 5), REFUSED, *gap)


def test_a_missing_part_of_one_line_is_a_gap(files):
    assert_total(files(OLD, b"".join(LINES[6:])), PACKETS, (TIMES[4], TIMES[6], "missing part"))


def test_the_agents_own_warnings_are_passed_on_once(files):
    later = (MIDDLE + NEW).replace(b'"warnings":[]', b'"warnings":["eth1 has gone"]')
    assert_total(files(OLD, later), PACKETS, (TIMES[5], "eth1 has gone"))
    assert_total([*files(OLD, later), "--until", TIMES[4]], 3158)


def test_a_longer_interval_after_a_reload_is_no_gap(files):
    assert_total(files(b"".join(LINES[:5] + LINES[7:14:3])), PACKETS)


@pytest.mark.parametrize("cut", [b"{", b'{"sch', LINES[14][:400], LINES[14][:-2], b"\0" * 99],
                         ids=len)
def test_a_cut_line_costs_nothing_else(files, cut):
    rest, skipped = b"".join(LINES[10:14]), ("skipped 1 line", "last whole line")
    for contents in [(cut, rest, MIDDLE, OLD), (rest + cut, MIDDLE, OLD)]:
        assert_total(files(*contents), PACKETS, skipped)
    # The line that the cut one is joined to is the window's only baseline.
    assert_total([*files(rest + cut + MIDDLE), "--since", TIMES[5]], PACKETS - 7725, skipped)


def test_a_file_may_begin_within_a_line(files):
    assert_total(files(WHOLE[100:]), PACKETS, ("skipped 1 line", "from line 1"))


def test_nothing_but_a_cut_line_is_refused(files):
    assert_refused(run("read", *files(LINES[0][:99])), REFUSED, "no whole line")


def test_a_cut_compressed_part_gives_what_it_has(files):
    assert_total(files(OLD, MIDDLE, gzip.compress(NEW)[:20]), PACKETS, ("cut or damaged",))


def test_damage_within_a_line_does_not_bring_earlier_counts_into_a_window(files):
    damaged = LINES[5].replace(b'"findings":[', b'"findings":[[') + b"".join(LINES[6:])
    assert_total([*files(damaged), "--since", TIMES[5]], PACKETS - 11058, ("damaged", TIMES[5]))


def test_lines_of_a_later_schema_are_not_passed_over_in_silence(files):
    assert_total(files(WHOLE + b'{"schema":2}\n'), PACKETS, ("1 line", "upgrade"))


def test_restarts_add_up_and_the_time_between_is_named(files):
    second = another_run(WHOLE, 20)
    stopped = ("stopped at " + TIMES[14], "13:59:33.186553Z", "lack the time between")
    assert_total(files(NEW + second + OLD, MIDDLE + second), 2 * PACKETS, stopped)
    assert_total(files(second + OLD), PACKETS + 3158, (TIMES[4], "killed", "missing part"))
    assert_total([*files(second + OLD), "--since", 20], PACKETS)
    assert_total([*files(WHOLE, another_run(MIDDLE + NEW, 20)), "--until", 22], PACKETS,
                 stopped, ("oldest line", "left out"))


def test_many_breaks_are_counted_and_not_all_named(files):
    report = read(*files(b"".join(another_run(WHOLE, 20 * i) for i in reversed(range(30)))))
    assert report["totals"]["rdma_packets"] == 30 * PACKETS
    assert len(report["warnings"]) == 21 and "9 more such breaks" in report["warnings"][-1]


def test_two_agents_of_one_host_are_never_added_in_silence(files):
    other, namesake = another_run(WHOLE, 2, "guest1"), another_run(WHOLE, 2)
    for contents in [(WHOLE, other), (WHOLE + other,), (WHOLE, namesake)]:
        assert_refused(run("read", *files(*contents)), REFUSED, "two agents", "each agent's files")
    assert_total(files(WHOLE + namesake), 2 * PACKETS, ("count twice", '"run":3,'))
    assert_total(files(WHOLE, another_run(WHOLE, 20, "guest1")), 2 * PACKETS,
                 ("started again",), ("'guest0'", "'guest1'", "two hosts"))


def test_what_cannot_be_a_part_is_refused(files, tmp_path):
    assert_refused(run("read", STORED, LOSSY), REFUSED, "either captures or recordings")
    assert_refused(run("read", STORED, "-"), REFUSED, "only from files")
    assert_refused(run("read", STORED, tmp_path / "absent"), REFUSED, "cannot open")
    assert_refused(run("read", *files(json.dumps(read(LOSSY)).encode())), REFUSED, "agent --jsonl")


def test_only_a_compressed_file_that_is_out_of_order_needs_room_on_disk(files, tmp_path):
    nowhere = {**os.environ, "TMPDIR": str(tmp_path / "absent")}
    for contents in [(NEW + MIDDLE + OLD,), map(gzip.compress, (NEW, MIDDLE, MIDDLE, OLD))]:
        assert read(*files(*contents), env=nowhere)["totals"]["rdma_packets"] == PACKETS
    assert_refused(run("read", *files(gzip.compress(NEW + OLD)), env=nowhere), REFUSED, "TMPDIR")


def test_a_rotation_during_a_replay_changes_nothing(files):
    new, old = files(MIDDLE + NEW, OLD)
    with Running("top", "--batch", "--interval", 0.05, "-r", new, "-r", old,
                 stdout=subprocess.PIPE) as top:
        top.process.stdout.readline()
        new.replace(old)
        new.write_bytes(another_run(OLD, 20))
        text = top.process.stdout.read().decode()
        assert top.process.wait() == 0
    assert re.findall(r"replaying.*13:59:(\d\d)Z", text) == [time[17:19] for time in TIMES[1:]]
