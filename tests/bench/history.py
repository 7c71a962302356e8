# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""How many hours the agent's files hold at the default limits, from the bytes that a line takes."""

import copy
import gzip
import json
import random
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fabric import host
from observer_cost import MIB, load_beside, running_agent, words
from table import Row

FLOWS, SECONDS = 20000, 15
BUSY_QPS, PORTS, FINDINGS = 256, 8, 4
# The defaults. Just after the oldest part has gone, the newest is nearly empty.
INTERVAL, FULL_PARTS, PART_BYTES = 5, 4, 100 * MIB

Json = dict[str, Any]


def record(folder: Path, qps_a_host: int) -> tuple[list[Json], list[bytes]]:
    """The lines that have all flows, and the CSV's rows of those times."""
    jsonl, csv, rate = folder / "live.jsonl", folder / "live.csv", 4 * FLOWS
    with running_agent(FLOWS, "--jsonl", str(jsonl), "--csv", str(csv)) as (pid, _):
        subprocess.run(load_beside(pid, ["-r", rate, "-h", qps_a_host], "roce", FLOWS,
                                   rate * SECONDS), check=True)
        texts, rows = jsonl.read_text().split("\n")[:-1], csv.read_bytes().splitlines(True)
    lines = [line for line in map(json.loads, texts) if line["table"]["live_flows"] == FLOWS][:-1]
    times = tuple(line["time"].encode() for line in lines)
    return lines, [row for row in rows if row.startswith(times)]


def stirred(value: Any, chance: random.Random) -> Any:
    """Each figure that is not 0 moves by up to as much again, but for those that name things."""
    if isinstance(value, dict):
        return {key: each if key.endswith(("qpn", "pid", "port", "mtu", "index"))
                else stirred(each, chance) for key, each in value.items()}
    if isinstance(value, (int, float)) and value > 1000:
        return int(value * (1 + chance.random()))
    return value


def with_a_host(lines: list[Json]) -> list[Json]:
    """Adds ports, traced QPs and findings, which are copies of a Soft-RoCE guest's."""
    stored = [json.loads(text) for path in sorted(host.CHECKOUT.glob("tests/stored/ring-1-*"))
              for text in gzip.decompress(path.read_bytes()).splitlines()]
    qp = max((qp for line in stored for qp in line["qps"]), key=lambda qp: len(json.dumps(qp)))
    last = next(line for line in reversed(stored) if line["findings"])
    chance, result = random.Random(1), copy.deepcopy(lines)
    for line in result:
        line["qps"] = [{**stirred(qp, chance), "qpn": qpn} for qpn in range(BUSY_QPS)]
        line["ports"] = [stirred(last["ports"][0], chance) for _ in range(PORTS)]
        line["findings"] = [stirred(last["findings"][0], chance) for _ in range(FINDINGS)]
    return result


def packed_bytes(content: bytes) -> int:
    """An agent compresses the part that it finds waiting."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "r.0").write_bytes(content)
        subprocess.run(words([host.program("rdmascope"), "agent", "--sysfs", folder,
                              "--until", "0.1", "--jsonl", f"{folder}/r"]),
                       stderr=subprocess.DEVNULL, check=True)
        return Path(folder, "r.1.zst").stat().st_size


def text_of(lines: list[Json]) -> bytes:
    return "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines).encode()


def hours_kept() -> Iterator[Row]:
    for qps_a_host in (200, 1):
        with tempfile.TemporaryDirectory() as folder:
            lines, rows = record(Path(folder), qps_a_host)
        for what, content in (("", text_of(lines)), (", a busy host", text_of(with_a_host(lines))),
                              (", CSV", b"".join(rows))):
            each = packed_bytes(content) / len(lines)
            yield Row(f"{FLOWS} flows, {FLOWS // qps_a_host} peers{what}: kept / a day",
                      FULL_PARTS * PART_BYTES / each * INTERVAL / 3600, 24, "h", least=1)
            yield Row("  a line on disk / as written", each / 1000,
                      len(content) / len(lines) / 1000, "kB")
