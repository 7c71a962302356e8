# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Recordings for the tests of top, with the ports, owners and rates that a test asks for."""

import json
import subprocess

from qp_report import at
from top_screen import CAPTURES, LOSSY, RDMASCOPE


def reading(total=0, gained=0, rate=0.0, state="counting"):
    return {"total": total, "gained": gained, "per_second": rate, "state": state}


def llc(references, misses):
    return {"references": reading(1, 1, references), "misses": reading(1, 1, misses)}


def owner(command, pid=None, job=None, pod=None, cgroup=None):
    return {"pid": pid, "command": command, "cgroup": cgroup, "job": job, "pod": pod}


def process(whose, qps=1, failed=0, cache=None):
    return {"owner": whose, "qps": qps, "failed_qps": failed, "llc": cache}


def port(device, counters, **fields):
    return {
        "device": device, "port": 1, "software": False, "watched": False, "driver": "mlx5",
        "netdev": "ens1f0", "parent": None, "link_layer": "Ethernet", "state": "ACTIVE",
        "bits_per_second": 100 * 10**9, "counters": counters, "other_counters": {}, "pause": [],
        "gids": [], **fields,
    }


def host(**fields):
    names = "owners_missing", "llc_missing", "llc_references", "llc_misses"
    return {**dict.fromkeys(names), **fields}


def report(capture=LOSSY):
    """What `read` makes of a capture, as an agent with a host view would have written it."""
    text = subprocess.run(
        [RDMASCOPE, "read", CAPTURES / capture, "--json"], capture_output=True
    ).stdout
    made = json.loads(text)
    made["source"].update(live=True, ended=False)
    for number, flow in enumerate(made["flows"], 1):
        flow.update(id=number, first_seen=at(0), last_seen=at(1))
    for finding in made["findings"]:
        finding["began"] = at(1)
    return {**made, "run": 7, "start": at(0), "host": host()}


def counters_only(**fields):
    return {**report(), "table": None, "totals": None, "flows": [], "findings": [], **fields}


def save(folder, *lines):
    """The lines are a second apart from 03:01:00, unless they say otherwise in "second"."""
    path = folder / "host.jsonl"
    with open(path, "w") as file:
        for i, line in enumerate(lines):
            line = dict(line)
            line["time"] = at(line.pop("second", 60 + i))
            print(json.dumps(line, separators=(",", ":")), file=file)
    return path
