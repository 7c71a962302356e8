# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Damaged captures give a report or a refusal. The sanitizers make anything worse show."""

import gzip
import json
import random

import pytest

import frames
import pcaps
from product import REFUSED, assert_refused, run
from traffic import SCENES

pytestmark = pytest.mark.slow

ROUNDS = 40
AWKWARD_WORDS = [bytes(4), b"\xff\xff\xff\xff", b"\xff\xff\xff\x7f", b"\0\0\0\x80", b"\x0c\0\0\0"]
PACKETS = pcaps.timed(frame[:200] for scene in SCENES.values() for frame in scene.frames[:8])


def busy_pcapng():
    sections = [pcaps.Section("<"), pcaps.Section(">")]
    for section in sections:
        for i, packet in enumerate(PACKETS[::3]):
            interface = section.interface(name=b"eth%d" % i, offset_seconds=i)
            section.packet(interface, packet, pcaps.INBOUND)
            section.statistics(interface, 1, 2)
        section.simple_packet(pcaps.timed([frames.Connection().write()])[0])
    return b"".join(map(bytes, sections))


def mutated(data, chance):
    data = bytearray(data)
    for _ in range(chance.choice([1, 4, 30])):
        at = chance.randrange(chance.choice([128, len(data), len(data)]))
        if chance.random() < 0.7:
            data[at] = chance.randrange(256)
        else:
            data[at & ~3:(at & ~3) + 4] = chance.choice(AWKWARD_WORDS)
    return bytes(data)


DAMAGE = {
    "pcap": lambda chance: mutated(pcaps.pcap(PACKETS), chance),
    "pcapng": lambda chance: mutated(busy_pcapng(), chance),
    "gzip": lambda chance: mutated(gzip.compress(busy_pcapng(), mtime=0), chance),
    "frames": lambda chance: pcaps.pcap(
        each.carrying(mutated(each.data.ljust(128, b"\0"), chance)[:chance.randrange(300)])
        for each in PACKETS * 4
    ),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_damage_never_crashes(kind):
    reports = 0
    for seed in range(ROUNDS):
        as_json = ["--json"] * (seed % 2)
        result = run("read", "-", *as_json, input=DAMAGE[kind](random.Random(seed)))
        assert result.returncode in (0, REFUSED), f"seed {seed}: {result.stderr}"
        if result.returncode:
            assert_refused(result, REFUSED)
        elif as_json:
            reports += json.loads(result.stdout)["totals"]["rdma_packets"] > 0
    assert reports, "the damage was too heavy for anything to reach the engine"
