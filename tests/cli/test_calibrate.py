# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The form of calibrate's answers. What they are depends on the host."""

import json
import re

import pytest

from product import TOOLS, output

pytestmark = pytest.mark.slow

# The sweep is a fixed amount of work, which other tests slow down.
SWEEP_SECONDS = 300


def test_json_has_a_rising_sweep_and_a_budget_from_it():
    report = json.loads(output("calibrate", "--json", timeout=SWEEP_SECONDS))
    sizes = [point["backlog_bytes"] for point in report["points"]]
    assert all(2 * small == large for small, large in zip(sizes, sizes[2:]))
    assert sizes[0] < report["default_budget_bytes"] < sizes[-1]
    assert all(point["ns_per_byte"] > 0 for point in report["points"])
    assert report["budget_bytes"] in [None, *sizes]


def test_text_ends_with_a_line_that_the_agent_takes_or_says_that_there_is_none():
    # One sweep under the sanitizers is enough: they make it several times as long.
    text = output("calibrate", program=TOOLS.parent / "rdmascope", timeout=SWEEP_SECONDS)
    knees = re.findall(r"^ *(\d+[KM]) .*the knee$", text, re.M)
    last = text.splitlines()[-1]
    if not knees:
        assert "no clear knee" in last
        return
    assert [last] == [f"budget = {size}" for size in knees]
    assert output("agent", "--budget", knees[0], "--help")
