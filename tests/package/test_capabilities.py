# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The unit's capabilities are enough for a user who is not root, and none is spare."""

import shutil
import subprocess
import sys

import pytest

import tcx
from deployment import (PATIENCE_SECONDS, RDMASCOPE, SAMPLE_PACKETS, Sandbox, unit_setting,
                        wait_until)

NOBODY = 65534
GRANTED = set(unit_setting("AmbientCapabilities").split())
# What the agent keeps. The other is for tracing, which test_service.py tests.
CAPABILITIES = GRANTED - {"CAP_SYS_ADMIN"}
METRICS = "/run/rdmascope/rdmascope.prom"


@pytest.fixture
def sandbox():
    with Sandbox.open(f"install -d -o {NOBODY} /run/rdmascope") as opened:
        # Another user might not reach the checkout.
        shutil.copy(RDMASCOPE, opened.path("/run/program"))
        yield opened


def holding(capabilities):
    listed = ",".join(["-all", *(f"+{name[4:].lower()}" for name in capabilities)])
    return [
        "setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", "--no-new-privs",
        f"--inh-caps={listed}", f"--ambient-caps={listed}", f"--bounding-set={listed}",
        # LeakSanitizer needs ptrace.
        "env", "ASAN_OPTIONS=detect_leaks=0", "/run/program",
    ]


def start_agent(sandbox, *options):
    return sandbox.start(
        *holding(CAPABILITIES), "agent", "--config", "/dev/null", "-i", "near",
        "--interval", "0.1", "--prometheus", METRICS, *options,
    )


def watch(sandbox, capabilities, *options):
    return subprocess.run(
        [*sandbox.enter, *holding(capabilities), "watch", "-i", "near", "--duration", "0.1",
         *options],
        capture_output=True, text=True, timeout=PATIENCE_SECONDS,
    )


def test_the_bounding_set_has_no_more():
    assert set(unit_setting("CapabilityBoundingSet").split()) == GRANTED


@pytest.mark.parametrize("hook, ingress",
                         [("tc", "ingress"), ("xdp", "xdp"), ("clsact", "ingress")])
def test_they_are_enough_to_follow_packets(sandbox, hook, ingress):
    with start_agent(sandbox, "--hook", hook) as agent:
        sandbox.wait_for_metrics(agent, METRICS, "\nrdmascope_rdma_packets_total 0\n")
        assert sandbox.hooks() == {ingress, "egress"}
        sandbox.send_sample()
        sandbox.wait_for_metrics(agent, METRICS, f"_rdma_packets_total {SAMPLE_PACKETS}\n")
        agent.terminate()
        assert agent.wait(PATIENCE_SECONDS) == 0
    assert sandbox.hooks() == set()


def test_they_are_enough_to_clean_up_after_a_kill(sandbox):
    with start_agent(sandbox, "--hook", "clsact") as agent:
        sandbox.wait_for_metrics(agent, METRICS, "\nrdmascope_rdma_packets_total 0\n")
    assert sandbox.hooks() == {"ingress", "egress"}
    sandbox.run(*holding(CAPABILITIES), "detach")
    assert sandbox.hooks() == set()


def test_they_are_enough_to_get_ahead_of_a_tcx_program(sandbox):
    if not tcx.is_supported():
        pytest.skip("tcx came with Linux 6.6")
    with start_agent(sandbox) as agent:
        sandbox.wait_for_metrics(agent, METRICS, "\nrdmascope_rdma_packets_total 0\n")
        with sandbox.start(sys.executable, tcx.__file__, "end-chains", "near"):
            wait_until(lambda: sandbox.run(sys.executable, tcx.__file__, "list", "near", "ingress")
                       == "rdmascope_in theirs\n", "the agent to move up")


@pytest.mark.parametrize("missing", sorted(CAPABILITIES))
def test_none_is_spare(sandbox, missing):
    result = watch(sandbox, CAPABILITIES - {missing})
    assert result.returncode == 1
    assert "BPF program" in result.stderr


def test_promiscuous_needs_one_more(sandbox):
    refused = watch(sandbox, CAPABILITIES, "--promiscuous")
    assert refused.returncode == 1 and "CAP_NET_RAW" in refused.stderr
    assert watch(sandbox, CAPABILITIES | {"CAP_NET_RAW"}, "--promiscuous").returncode == 0
