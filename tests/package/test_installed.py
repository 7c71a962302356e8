# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The package and 'make install', built from a clone of HEAD and run with no checkout in sight.

Each is installed on an overlay of this machine's root, whose changes go when the test ends.
"""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from deployment import (
    CHECKOUT, MAKE, PATIENCE_SECONDS, SAMPLE_PACKETS, SAMPLE_RESENT, Sandbox, need, run, wait_until,
)

BUILD_SECONDS = 900
CONFIGURATION = "/etc/rdmascope/rdmascope.conf"
OVERLAY = """
    mkdir /run/upper /run/work /run/root
    mount -t overlay -o lowerdir=/,upperdir=/run/upper,workdir=/run/work overlay /run/root
    for folder in dev proc sys; do mount --rbind /$folder /run/root/$folder; done
    for folder in run tmp; do mount -t tmpfs $folder /run/root/$folder; done
"""


@dataclass
class Installation:
    machine: Sandbox
    prefix: str

    @property
    def program(self):
        return f"{self.prefix}/bin/rdmascope"


@contextlib.contextmanager
def spare_machine():
    with Sandbox.open(OVERLAY, then="chroot /run/root cat") as machine:
        assert machine.run("stat", "--file-system", "--format=%T", "/") == "overlayfs\n"
        # Or dpkg would index every man page of the machine.
        machine.run("rm", "-f", "/var/lib/man-db/auto-update")
        yield machine


def hide_checkout(machine):
    if machine.path(CHECKOUT).exists():
        machine.run("mount", "-t", "tmpfs", "nothing", CHECKOUT)
    assert not machine.path(CHECKOUT / "Makefile").exists()


def clone(folder):
    need((CHECKOUT / ".git").exists(), "this is not a git checkout")
    run("git", "clone", "--quiet", CHECKOUT, folder)
    return folder


def files_under(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    source = clone(folder / "source")
    run(*MAKE, "deb", cwd=source, timeout=BUILD_SECONDS)
    assert run("git", "status", "--porcelain", cwd=source) == ""
    kept = [
        Path(shutil.move(built, folder))
        for name in ("librdmascope1", "librdmascope-dev", "librdmascope-dgram1",
                     "librdmascope-dgram-dev", "rdmascope")
        for built in source.glob(f"build/deb/{name}_*.deb")
    ]
    assert len(kept) == 5
    shutil.rmtree(source)
    return kept


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A clone in which 'make install' has had to build everything; unoptimised, to save time."""
    folder = tmp_path_factory.mktemp("source")
    tree = clone(folder / "source")
    jobs = os.environ.get("RDMASCOPE_JOBS", os.cpu_count())
    run(*MAKE, f"-j{jobs}", "install", "CFLAGS=-O0", f"DESTDIR={folder}/root", cwd=tree,
        timeout=BUILD_SECONDS)
    return tree


def install_package(machine, package):
    for file in package:
        shutil.copy(file, machine.path("/tmp"))
    machine.run("dpkg", "--install", *(f"/tmp/{file.name}" for file in package))


@pytest.fixture(scope="module", params=["package", "source"])
def installed(request):
    with spare_machine() as machine:
        built = request.getfixturevalue(request.param)
        if request.param == "package":
            install_package(machine, built)
        else:
            shutil.copytree(built, machine.path("/tmp/source"))
            machine.run(*MAKE, "-C", "/tmp/source", "install")
            machine.run("rm", "-r", "/tmp/source")
            machine.run("systemd-sysusers")
        hide_checkout(machine)
        yield Installation(machine, "/usr" if request.param == "package" else "/usr/local")


def test_read_reports_on_the_sample_that_the_man_page_names(installed):
    page = installed.machine.run("env", "MANWIDTH=200", "man", "rdmascope")
    (sample,) = re.findall(r"rdmascope read (/\S+)", page)
    assert sample.startswith(f"{installed.prefix}/share/")
    report = json.loads(installed.machine.run(installed.program, "read", "--json", sample))
    assert report["totals"]["rdma_packets"] == SAMPLE_PACKETS
    assert [finding["id"] for finding in report["findings"]] == ["packet-loss"]


def test_watch_counts_live_traffic(installed):
    machine = installed.machine
    with machine.start(
        installed.program, "watch", "-i", "near", "--json", stdout=subprocess.PIPE
    ) as watch:
        wait_until(lambda: machine.hooks() == {"ingress", "egress"}, "the hooks")
        machine.send_sample()
        watch.send_signal(signal.SIGINT)
        totals = json.loads(watch.communicate(timeout=PATIENCE_SECONDS)[0])["totals"]
    assert (totals["rdma_packets"], totals["retransmitted"]) == (SAMPLE_PACKETS, SAMPLE_RESENT)
    assert (watch.returncode, machine.hooks()) == (0, set())


def test_agent_runs_on_the_installed_configuration(installed):
    machine, metrics = installed.machine, "/var/lib/rdmascope/rdmascope.prom"
    # As systemd would.
    machine.run("mkdir", "-p", "/var/lib/rdmascope", "/var/log/rdmascope", "/run/rdmascope")
    with machine.start(installed.program, "agent", "-i", "near", "--interval", "0.1") as agent:
        machine.wait_for_metrics(agent, metrics, "\nrdmascope_rdma_packets_total 0\n")
        machine.send_sample()
        machine.wait_for_metrics(agent, metrics, f"_rdma_packets_total {SAMPLE_PACKETS}\n")
        agent.terminate()
        assert agent.wait(PATIENCE_SECONDS) == 0
    assert machine.path("/var/log/rdmascope/rdmascope.jsonl").stat().st_size > 0
    assert machine.hooks() == set()


@pytest.mark.parametrize("topic, complaints", [
    ("librdmascope", ["no agent takes requests at /run/rdmascope/control.sock"]),
    ("rscope_indirect", ["!rdma_getaddrinfo(", "Usage: "]),
    ("rscope_create_group", ["Usage: "]),
])
def test_the_example_builds_against_the_installed_library(installed, topic, complaints):
    machine = installed.machine
    page = machine.run("env", "MANWIDTH=200", "man", topic)
    flags = machine.run("pkg-config", "--cflags", "--libs", "librdmascope", "librdmacm").split()
    for example, complaint in zip(re.findall(r"/\S+\.c", page), complaints, strict=True):
        machine.run("cc", "-Wall", "-Wextra", "-Werror", example, *flags, "-o", "/tmp/example")
        # With no RDMA device, it gets as far as its first call.
        said = machine.run("sh", "-c", "! /tmp/example 192.0.2.1 7471 2>&1")
        assert said.startswith(complaint)


def test_every_call_has_a_man_page(installed):
    headers = installed.machine.path(f"{installed.prefix}/include").glob("rdmascope*.h")
    header = "".join(path.read_text() for path in headers)
    calls = re.findall(r"^(?:\w.*\b)?(rscope_\w+)\(", header, re.M)
    assert {"rscope_close_agent", "rscope_dgram_arm"} <= set(calls)
    for call in calls:
        assert f"{call}(" in installed.machine.run("man", "3", call)


def test_the_datagram_example_builds_and_libfabric_finds_the_provider(installed):
    machine = installed.machine
    (example,) = re.findall(r"/\S+\.c", machine.run("env", "MANWIDTH=200", "man", "rscope_dgram"))
    flags = machine.run("pkg-config", "--cflags", "--libs", "librdmascope-dgram").split()
    machine.run("cc", "-Wall", "-Wextra", "-Werror", example, *flags, "-o", "/tmp/example")
    assert machine.run("sh", "-c", "! /tmp/example 2>&1").startswith("Usage: ")
    path = [f"FI_PROVIDER_PATH={installed.prefix}/lib/libfabric"] * (installed.prefix != "/usr")
    assert "diwarp:" in machine.run("env", *path, "fi_info", "--list")
    assert "diwarp" in machine.run("cat", f"{installed.prefix}/share/rdmascope/diwarp.conf")


def test_run_finds_the_installed_shim(installed):
    # It looks for the shim before it looks for the agent.
    said = installed.machine.run("sh", "-c", f"! {installed.program} run true 2>&1")
    assert said.startswith("rdmascope: no agent takes requests")


def test_the_benchmark_finds_the_installed_library(installed):
    assert "carc" in installed.machine.run(f"{installed.program}-perf", "--help")


def test_systemd_accepts_the_unit_and_finds_it_confined(installed):
    machine = installed.machine
    assert machine.run("sh", "-c", "systemd-analyze verify rdmascope.service 2>&1") == ""
    machine.run(
        "systemd-analyze", "security", "--offline=yes", "--threshold=25", "rdmascope.service"
    )
    assert machine.run("id", "--group", "--name", "rdmascope") == "rdmascope\n"


def test_lintian_has_no_complaint(package):
    run("lintian", "--fail-on=error,warning", *package, timeout=BUILD_SECONDS)


def test_the_package_keeps_an_edited_configuration_until_it_is_purged(package):
    link = "/var/lib/prometheus/node-exporter/rdmascope.prom"
    with spare_machine() as machine:
        install_package(machine, package)
        assert machine.run("systemctl", "is-enabled", "rdmascope") == "enabled\n"
        configuration = machine.path(CONFIGURATION)
        assert f"\nprometheus = {machine.run('realpath', '-m', link)}" in configuration.read_text()
        configuration.write_text("[agent]\n")
        machine.path("/var/log/rdmascope").mkdir()
        install_package(machine, package)
        machine.run("dpkg", "--remove", "rdmascope")
        assert configuration.read_text() == "[agent]\n"
        machine.run("dpkg", "--purge", "rdmascope")
        for gone in (CONFIGURATION, link, "/usr/bin/rdmascope", "/var/log/rdmascope"):
            assert not os.path.lexists(machine.path(gone))


def test_install_honours_prefix_and_destdir_and_uninstall_undoes_it(source, tmp_path):
    where = ["PREFIX=/opt/rdma", f"DESTDIR={tmp_path}"]
    run(*MAKE, "install", *where, cwd=source)
    files = files_under(tmp_path)
    assert {name for name in files if not name.startswith("opt/rdma/")} == {CONFIGURATION[1:]}
    unit = (tmp_path / "opt/rdma/lib/systemd/system/rdmascope.service").read_text()
    assert f"\nExecStart=/opt/rdma/bin/rdmascope agent --config {CONFIGURATION}\n" in unit
    for name in files:
        if "/man/" in name or name.endswith((".service", ".pc")):
            assert not re.search("@[A-Z]+@", (tmp_path / name).read_text()), name
    run(*MAKE, "uninstall", *where, cwd=source)
    assert files_under(tmp_path) == set()


def test_datagram_iwarp_can_be_left_out(source, tmp_path):
    copy = shutil.copytree(source, tmp_path / "source", symlinks=True)
    run(*MAKE, "install", "DGRAM=no", f"DESTDIR={tmp_path}/root", cwd=copy)
    files = files_under(tmp_path / "root")
    assert not [name for name in files if re.search("dgram|diwarp", name) and "/docs/" not in name]
    assert "dgram" not in run(tmp_path / "root/usr/local/bin/rdmascope-perf", "--help")


def test_install_and_uninstall_keep_an_edited_configuration(source, tmp_path):
    configuration = tmp_path / CONFIGURATION[1:]
    configuration.parent.mkdir(parents=True)
    configuration.write_text("[agent]\n")
    for target in ("install", "uninstall"):
        run(*MAKE, target, f"DESTDIR={tmp_path}", cwd=source)
        assert configuration.read_text() == "[agent]\n"
