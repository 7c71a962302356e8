# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The Control view of `rdmascope top`."""

import os

from control_report import TOO_LOW, control, inflow, let_go_inflow, offloading
from product import output
from top_recordings import counters_only, port, report, save
from top_screen import LOSSY, prose

pytest_plugins = ["top_fixtures"]

PORTS = [port("mlx5_0", {}, watched=True),
         port("rxe0", {}, software=True, watched=True, driver="rxe", netdev="eth0")]


def open_control(replay, state, **options):
    line = {**report(), "ports": PORTS, "control": state}
    line["source"]["interfaces"] = [{"name": "eth0", "hook": "tc"}]
    terminal = replay(line, still=True, **options)
    terminal.press("9")
    return terminal


def lines(text):
    return [prose(line) for line in text.splitlines()]


def batch(folder, state):
    path = save(folder, counters_only(control=state))
    wide = {name: value for name, value in os.environ.items() if name != "COLUMNS"}
    return output("top", "--batch", "--count", 1, "-r", path, env=wide)


def test_the_pool_and_every_row_fit_in_80_by_24_with_trouble_first(replay):
    screen = open_control(replay, control()).wait_for("[9 Control]", "shapeable")
    assert "\n".join([
        "! limit 192.0.2.9 33 tc not met 8kbit - - - 9.00s",
        "limit 192.0.2.9 all tc met 8mbit - - - 4.50s",
        "inflow 192.0.2.2 17 acks active 20mbit 1.20M 2.00M 800 250ms",
        "outflow 2001:db8::5 21 posts - 1gbit - - 55 7.00ms",
        ". inflow 192.0.2.2 18 none idle 20mbit 300k 2.00M 100 50.0ms",
    ]) in "\n".join(lines(screen))
    assert (
        "Pool budget 4.00 MB of 8.00 MB, backlog 1.50 MB, LLC misses 123k "
        "Agent channel on, ACK timeout 67.1 ms, grants issued 900, grants received 56, "
        "forged messages 2, replayed messages 3, unpaced packets 4, qdisc drops 5 "
        "Ports mlx5_0/1 (counters, not shapeable), rxe0/1 (hook:tc, shapeable)"
    ) in prose(screen)


def test_the_detail_says_why_a_limit_is_not_met_and_whose_an_inflow_is(replay):
    terminal = open_control(replay, control())
    terminal.press("Enter")
    screen = prose(terminal.wait_for("Held by"))
    assert f"limit this host -> 192.0.2.9 qp 33 ends in 90.0 s Not met {TOO_LOW}" in screen
    assert "sent 70.0 kB, delayed 68, throttled 9.00 s, excess 61.0 kB" in screen
    terminal.press("Down", "Down")
    screen = prose(terminal.wait_for("inflow 192.0.2.2 -> 192.0.2.1 qp 17", "consumer[4242]"))
    assert "rate 20mbit, credit 65.5 kB, share 2.00 MB, backlog 1.20 MB" in screen
    assert "delays its own ACKs" in screen


def test_refused_writes_come_first_and_the_detail_explains_them(replay):
    terminal = open_control(replay, offloading(limits=[], inflows=[], outflows=[]))
    screen = terminal.wait_for("[9 Control]", "shapeable")
    assert "\n".join([
        "! offload 192.0.2.3 41 - 16 230 6",
        "offload 192.0.2.3 40 consumer 64 7.10k 0",
    ]) in "\n".join(lines(screen))
    assert "indirect writes resolved 7400, indirect writes refused 9" in prose(screen)
    terminal.press("Enter")
    screen = prose(terminal.wait_for("In all"))
    assert "offload 192.0.2.3 -> 192.0.2.1 qp 41 Refused writes through a null pointer" in screen
    assert "Now slots 16 In all resolved 230, refused 6" in screen and "Held by" not in screen


def test_refusals_fit_in_80_by_24_beside_every_other_kind(replay):
    screen = open_control(replay, offloading()).wait_for("[9 Control]", "shapeable")
    assert "! offload 192.0.2.3 41 - - - - - 6" in lines(screen)


def test_a_dry_run_does_not_claim_to_hold_a_sender(replay):
    terminal = open_control(replay, control(dry_run=True, limits=[]))
    terminal.press("Enter")
    assert "Held by nothing: a dry run" in prose(terminal.wait_for("Held by"))


def test_a_sender_that_is_let_go_is_shown_with_no_rate(replay):
    terminal = open_control(replay, control(limits=[], inflows=[let_go_inflow()], outflows=[]))
    assert "19 acks let go - " in prose(terminal.wait_for("let go")).replace("consumer ", "")
    terminal.press("Enter")
    assert "Held by nothing: holding back slows" in prose(terminal.wait_for("Held by"))


def test_with_no_rows_it_still_shows_the_pool(replay, tmp_path):
    state = control(limits=[], inflows=[], outflows=[], dry_run=True, llc_misses=None,
                    llc_missing="there is no PMU")
    screen = open_control(replay, state).wait_for("No traffic is under control", "shapeable")
    for text in screen, batch(tmp_path, state):
        assert "Pool DRY RUN, budget 4.00 MB of 8.00 MB, backlog 1.50 MB" in lines(text)
        assert "LLC on credits alone: there is no PMU" in lines(text)


def test_without_control_it_says_how_to_turn_it_on(replay, top, tmp_path):
    screen = open_control(replay, None).wait_for(
        "was off when this was recorded", "mlx5_0/1 (counters, not shapeable)")
    assert "'rdmascope agent --control' turns it on" in prose(screen) and "Pool" not in screen
    terminal = top(LOSSY)
    terminal.press("9")
    assert "start 'rdmascope agent --control'" in prose(terminal.wait_for("No rate control"))
    assert "Control" not in batch(tmp_path, None)


def test_a_port_says_why_it_cannot_be_shaped(replay):
    terminal = open_control(replay, None, size=(160, 50))
    terminal.press("7")
    terminal.wait_for("By its counters alone", "no hook can shape them")


def test_a_paused_display_keeps_its_rows(replay):
    terminal = replay(*(
        counters_only(control=control(inflows=[inflow(qpn=1000 + i)])) for i in range(2)
    ), held=True)
    terminal.press("9")
    terminal.wait_for(" 1001 ")
    terminal.press("p")
    terminal.wait_for("PAUSED")
    terminal.press("/")
    terminal.type("consumer")
    terminal.wait_for("1/1 of 4", " 1001 ")


def test_batch_mode_has_every_column(tmp_path):
    printed = lines(batch(tmp_path, control()).partition("\nControl\n")[2])
    assert printed[:2] == [
        "! KIND PEER QP OWNER BY STATE RATE CREDIT BACKLOG SHARE GRANTS THROTTLED BYTES WHY",
        f"! limit 192.0.2.9 33 - tc not met 8kbit - - - - 9.00s 70.0k {TOO_LOW}",
    ]
    assert printed[3] == (
        "inflow 192.0.2.2 17 consumer acks active 20mbit 65.5k 1.20M 2.00M 800 250ms 31.2M -")
