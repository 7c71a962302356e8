# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The manual's links lead somewhere, and its examples print what it shows.

Every ```console block is run, from the top of the checkout. In its output, a line of ... stands for
any lines. After <!-- host: CASE -->, it runs on that host of tests/hosts, and times may differ.
"""

import json
import os
import re
import shlex
import signal

import pytest

from made_up_host import HOSTS, Host
from product import CHECKOUT, run

PAGES = [*CHECKOUT.glob("*.md"), *sorted((CHECKOUT / "docs").rglob("*.md"))]
EXAMPLE = re.compile(r"(?:<!-- host: (\S+) -->\n)?```console\n(.*?)```", re.S)
TIME = re.compile(r"(over \S+ \S+ from )?([\d-]+T)?\d\d:\d\d:\d\d(\.\d+)?")
# The made-up host's RDMA netdev, and another that has the default route.
NETWORK = ["unshare", "--net", "sh", "-ec", """ip link add ens91 type veth peer name eno1
    ip link set ens91 up mtu 9000; ip address add 192.0.2.1/24 dev ens91
    ip link set eno1 up; ip address add 203.0.113.1/24 dev eno1
    ip route add default via 203.0.113.9
    exec "$@" """, "sh"]


def name(page):
    return str(page.relative_to(CHECKOUT))


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.S)


def links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)$", prose(page), re.M)}


def examples():
    for page in PAGES:
        for number, (case, block) in enumerate(EXAMPLE.findall(page.read_text()), 1):
            steps = [(shlex.split(command), shown) for command, shown
                     in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.M)]
            yield pytest.param(case, steps, id=f"{name(page)}-{number}")


def assert_shows(shown, printed):
    pattern = "".join(r"(?:.*\n)*" if line == "...\n" else re.escape(line)
                      for line in shown.splitlines(keepends=True))
    assert re.fullmatch(pattern, printed), f"The page has:\n{shown}\nIt printed:\n{printed}"


def printed_by(command, **options):
    assert command[0] == "rdmascope"
    result = run(*command[1:], **options)
    return (result.stderr + result.stdout).rstrip("\n") + "\n"


def check_on_captures(steps):
    folder = CHECKOUT
    for command, shown in steps:
        if command[0] == "cd":
            folder /= command[1]
        else:
            assert_shows(shown, printed_by(command, cwd=folder))


def check_on_host(case, steps, folder):
    host = Host(folder, case["devices"])
    with host.watched() as agent:
        for device, changes in case["after"].items():
            host.change(device, changes)
        host.report()
        agent.finish(signal.SIGINT)
        log = agent.log()
    for command, shown in steps:
        if command == ["rdmascope", "agent", "--jsonl", host.recording.name]:
            printed = log
        elif command[1] == "doctor":
            if os.geteuid() != 0:
                pytest.skip("a network namespace needs root")
            printed = printed_by([*command, "--sysfs", host.sysfs], under=NETWORK)
        else:
            printed = printed_by(command, cwd=folder)
        assert_shows(TIME.sub("TIME", shown), TIME.sub("TIME", printed))


@pytest.mark.parametrize("case, steps", examples())
def test_an_example_prints_what_the_page_shows(case, steps, tmp_path):
    assert steps
    if case:
        check_on_host(json.loads((HOSTS / "cases" / f"{case}.json").read_text()), steps, tmp_path)
    else:
        check_on_captures(steps)


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    for target, anchor in links(page):
        assert target.exists()
        assert not anchor or anchor in anchors(target), target


def test_the_index_has_every_page():
    index = CHECKOUT / "docs" / "README.md"
    assert set(index.parent.rglob("*.md")) - {target for target, _ in links(index)} == {index}
