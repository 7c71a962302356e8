# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The man pages, the completion and the package's version keep up with the command."""

import re
import subprocess

import pytest

from deployment import CHECKOUT, RDMASCOPE, run

COMPLETE = r"""
. /usr/share/bash-completion/bash_completion
. "$1"
shift
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMP_LINE="$*"
COMP_POINT=${#COMP_LINE}
_rdmascope "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
printf '%s\n' "${COMPREPLY[@]}"
"""


def commands():
    found = set(re.findall(r"^  ([a-z]+) ", run(RDMASCOPE, "--help"), re.M))
    assert found >= {"read", "watch", "top", "agent", "doctor", "detach"}
    return found


def options(command):
    found = set(re.findall(r"^ +(?:-\w, )?(--[\w-]+)", run(RDMASCOPE, command, "--help"), re.M))
    assert "--help" in found
    return found


def entries(page, section):
    """The words in the tags of a section's paragraphs."""
    text = (CHECKOUT / "man" / page).read_text().split(f"\n.SH {section}\n")[1].split("\n.SH ")[0]
    tags = re.findall(r"^\.T[PQ]\n\.\w+ (.*)", text.replace("\\-", "-"), re.M)
    return set(re.findall(r"[a-z-][a-z0-9-]*", re.sub(r"\\f.", "", " ".join(tags))))


def completions(*words, cwd=None):
    script = CHECKOUT / "packaging/rdmascope.bash"
    return set(run("bash", "-c", COMPLETE, "bash", script, RDMASCOPE, *words, cwd=cwd).split())


def test_the_man_page_has_every_command():
    assert entries("rdmascope.1", "COMMANDS") == commands()


def test_the_man_page_has_every_option_and_no_other():
    documented = {word for word in entries("rdmascope.1", "OPTIONS") if word.startswith("--")}
    assert documented == set().union(*map(options, commands()))


def test_the_configuration_page_has_every_key_and_no_other():
    not_keys = {"--help", "--config"}
    assert entries("rdmascope.conf.5", "KEYS") == {o[2:] for o in options("agent") - not_keys}


@pytest.mark.parametrize("page", sorted(page.name for page in (CHECKOUT / "man").iterdir()))
def test_pages_format_without_warnings(page):
    result = subprocess.run(
        ["groff", "-man", "-Tutf8", "-ww", "-z", CHECKOUT / "man" / page], capture_output=True
    )
    assert (result.returncode, result.stderr) == (0, b"")


def test_completion_has_every_command_and_option():
    assert completions("") == commands() | {"--help", "--version"}
    for command in commands():
        assert completions(command, "--") == options(command)


@pytest.mark.parametrize("words, expected", [
    (["wa"], {"watch"}),
    (["watch", "--hook", ""], {"tc", "xdp", "clsact"}),
    (["read", "--fail-on", "e"], {"error"}),
    (["read", "--qp", ""], set()),
    (["read", "j"], {"job.pcap"}),
    (["read", "--json", "j"], {"job.pcap"}),
    (["top", "-r", "first.pcap", "j"], {"job.pcap"}),
    (["agent", "--sysfs", ""], {"tree"}),
    (["agent", "--prom"], {"--prometheus", "--promiscuous"}),
    (["nonsense", ""], set()),
])
def test_completion_of_values(words, expected, tmp_path):
    (tmp_path / "job.pcap").touch()
    (tmp_path / "tree").mkdir()
    assert completions(*words, cwd=tmp_path) == expected


def test_completion_of_interfaces():
    assert "lo" in completions("watch", "-i", "l")
    assert "lo" in completions("watch", "-i", "eth0", "l")


def test_the_package_has_the_commands_version():
    version = run("dpkg-parsechangelog", "--show-field=Version", cwd=CHECKOUT)
    assert run(RDMASCOPE, "--version") == f"rdmascope {version}"
