# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""How `rdmascope top` behaves in a terminal: sizes, colours, refreshes, pausing and leaving."""

import os
import re
import select
import signal
import subprocess

import pytest

from terminal import PATIENCE_SECONDS, Terminal
from top_packets import MS, pcap_header, write
from top_screen import CAPTURES, LOSSY, RDMASCOPE, top_command, wait_for_column

pytest_plugins = ["top_fixtures"]

COLOUR = re.compile(r"\x1b\[(?:\d+;)*[34][0-8][;m]")


def test_help(top):
    terminal = top(LOSSY)
    terminal.press("?")
    terminal.wait_for("invert the order")
    terminal.press("End")
    terminal.wait_for("Where its first packet was seen")
    terminal.press("q")
    wait_for_column(terminal, "RESENT", ["124"])


@pytest.mark.parametrize("size", [(1, 1), (7, 3), (20, 6), (45, 10), (300, 2)], ids=str)
def test_every_view_survives_a_tiny_terminal(top, size):
    terminal = top(LOSSY)
    terminal.resize(*size)
    terminal.wait_until(lambda screen: len(screen.splitlines()) == size[1])
    for keys in ["Enter", "2", "Enter", "3", "4", "5", "6", "7", "8", "9", "?", "q", "s", "q"]:
        terminal.press(keys)
    terminal.press("1", "Enter")
    terminal.resize(200, 50)
    wait_for_column(terminal, "PKTS", ["942"])


def test_trouble_is_in_colour(top):
    assert re.search(r"\x1b\[33m[^\n]*124", top(LOSSY).screen(styled=True))


@pytest.mark.parametrize("environment", ["NO_COLOR=1", "TERM=vt100"])
def test_without_colour_the_selection_is_reversed(top, environment):
    styled = top(LOSSY, environment=environment).screen(styled=True)
    assert not COLOUR.search(styled)
    assert re.search(r"\x1b\[(\d+;)*7m(\x1b\[\d+m)*! ", styled)


def test_an_ascii_locale_gets_ascii_bars(top):
    terminal = top(LOSSY, environment="LC_ALL=C")
    terminal.press("Enter")
    screen = terminal.wait_for("#", "-+-", "vB/s")
    assert screen.isascii()
    assert "M-" not in screen


def test_a_pipe_is_shown_as_it_arrives_and_stays_when_it_ends(piped):
    terminal, pipe = piped
    pipe.write(write(0, 8, 0) + write(MS, 9, 0))
    terminal.wait_for("2 flows")
    pipe.write(write(2 * MS, 8, 5, size=1024))
    pipe.close()
    terminal.wait_for("ended", "1 gap")
    wait_for_column(terminal, "GAPS", ["1", "0"])


def test_the_selection_stays_on_its_flow_through_a_refresh(piped):
    terminal, pipe = piped
    pipe.write(write(0, 8, 0, src="192.0.2.5"))
    terminal.wait_for("1/1")
    terminal.press("F6", "Home", "Down", "Enter", "Enter")
    terminal.wait_for("SOURCE▲", "-> 192.0.2.2 qp 8")
    pipe.write(write(MS, 9, 0, src="192.0.2.4"))
    terminal.wait_for("2/2", "-> 192.0.2.2 qp 8")


def test_a_paused_display_can_be_browsed_while_the_source_goes_on(piped):
    terminal, pipe = piped
    pipe.write(write(0, 8, 0))
    terminal.wait_for("1 flow ")
    terminal.press("p")
    terminal.wait_for("PAUSED")
    pipe.write(write(MS, 8, 1) + write(2 * MS, 9, 0))
    pipe.close()
    terminal.wait_for("PAUSED; the source has ended")
    terminal.press("Enter")
    terminal.wait_for("1 flow ", "qp 8", "packets 1,")
    terminal.press("Space")
    terminal.wait_for("2 flows", "qp 8", "packets 2,")


def test_50000_flows(top):
    capture = pcap_header() + b"".join(
        write(i, 100 + i, 0, size=4, src=f"10.0.{i // 250}.{i % 250 + 1}") for i in range(50000)
    )
    terminal = top(capture, "--max-flows", "65536")
    terminal.press("End")
    terminal.wait_for("50000/50000", "10.0.199.250")
    terminal.press("PPage")
    terminal.wait_for("49982/50000")
    terminal.press("/")
    terminal.type("10.0.123.45")
    wait_for_column(terminal, "DQP", [str(100 + 123 * 250 + 44)])


@pytest.mark.parametrize("key", ["q", "F10", "C-c"])
def test_quitting_restores_the_terminal(cleanup, key):
    command = (
        f"trap : INT; echo earlier; modes=$(stty -g); {top_command(CAPTURES / LOSSY)}; "
        'echo "status $?"; [ "$modes" = "$(stty -g)" ] && echo "same modes"; read line'
    )
    terminal = cleanup.enter_context(Terminal(command))
    terminal.wait_for("ended")
    terminal.press(key)
    assert "rdmascope" not in terminal.wait_for("earlier", "status 0", "same modes")
    assert (terminal.variable("alternate_on"), terminal.variable("cursor_flag")) == ("0", "1")


def test_suspending_gives_the_terminal_back(cleanup):
    command = f"set -m; {top_command(CAPTURES / LOSSY)}; echo suspended; read line; fg"
    terminal = cleanup.enter_context(Terminal(command))
    terminal.wait_for("ended")
    terminal.press("C-z")
    assert "RESENT" not in terminal.wait_for("suspended")
    terminal.press("Enter")
    terminal.wait_for("RESENT")
    terminal.press("2")
    terminal.wait_for("[2 Peers]")


def test_a_hang_up_ends_it_even_without_the_signal(cleanup):
    # This is not top's controlling terminal, so closing it sends no SIGHUP.
    master, slave = os.openpty()
    process = subprocess.Popen(
        [RDMASCOPE, "top", "-r", CAPTURES / LOSSY],
        stdin=subprocess.DEVNULL,
        stdout=slave,
        env={**os.environ, "TERM": "xterm"},
        start_new_session=True,
    )
    cleanup.callback(process.wait)
    cleanup.callback(process.send_signal, signal.SIGKILL)
    os.close(slave)
    with open(master, "rb", buffering=0) as screen:
        output = b""
        while b"Quit" not in output:
            assert select.select([screen], [], [], PATIENCE_SECONDS)[0]
            output += screen.read(4096)
    assert process.wait(PATIENCE_SECONDS) == 0


@pytest.mark.parametrize("term", ["no-such-terminal", "dumb"])
def test_an_unusable_terminal_type_is_refused_in_one_line(cleanup, term):
    command = f'TERM={term} {top_command(CAPTURES / LOSSY)}; echo "status $?"; read line'
    terminal = cleanup.enter_context(Terminal(command, 200))
    message, status = terminal.wait_for("status").strip().splitlines()
    assert f"'{term}'" in message and "TERM=xterm" in message
    assert status in ("status 1", "status 2")
