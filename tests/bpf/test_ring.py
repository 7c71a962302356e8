# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The hooks' ring of headers, and the files that the agent saves from it."""

import signal
import time
from pathlib import Path

import frames
import saved_packets
from namespace import Cable
from product import finding_ids, read, wait_until
from watching import Agent, Watch, each_hook


def carry_between_updates(agent: Agent, cable: Cable, traffic: list[bytes]) -> None:
    agent.process.send_signal(signal.SIGSTOP)
    cable.carry(traffic)
    agent.process.send_signal(signal.SIGCONT)


@each_hook
def test_headers_are_saved_and_payload_never_is(tmp_path: Path, cable: Cable, hook: str) -> None:
    scenes, began_ns = saved_packets.secretive_scenes(), time.time_ns()
    with Agent(tmp_path, "-i", "nic0", "--hook", hook, "--packets", tmp_path, "--ring-size",
               "64K") as agent:
        carry_between_updates(agent, cable, [frame for _, sent in scenes for frame in sent])
        wait_until(lambda: agent.log().count(" headers around ") >= len(scenes), "the files")
        agent.finish(signal.SIGTERM)
    saved_packets.assert_only_headers(tmp_path)
    for finding in ("remote-access-error", "connection-rejected"):
        for path in saved_packets.files(tmp_path, finding):
            assert finding in finding_ids(read(path))
            assert began_ns < saved_packets.load(path)[0].ns < time.time_ns()
            assert b"no longer held" not in path.read_bytes()


def test_a_ring_that_was_too_small_is_owned_up_to(tmp_path: Path, cable: Cable) -> None:
    connection = frames.Connection()
    trouble = [*connection.exchanges(2), connection.write(), connection.ack(0x62)]
    later = connection.exchanges(200)
    with Agent(tmp_path, "-i", "nic0", "--packets", tmp_path, "--ring-size", "64K") as agent:
        carry_between_updates(agent, cable, trouble + later)
        agent.wait_for_log("no longer held its beginning")
        agent.finish(signal.SIGTERM)
    saved = saved_packets.load(*saved_packets.files(tmp_path, "remote-access-error"))
    assert len(saved) == 256 and later[-1].startswith(saved[-1].data)
    assert "no longer held the beginning" in saved[0].comments[0]


def test_a_page_from_watch_has_its_plot(tmp_path: Path, cable: Cable) -> None:
    with Watch("-i", "nic0", "--html", tmp_path / "page.html") as watch:
        cable.carry(saved_packets.refused_write())
        assert finding_ids(watch.report()) == {"remote-access-error"}
    assert "<figure class=sequence>" in (tmp_path / "page.html").read_text()
