# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""`agent --http`, as Debian's Prometheus scrapes it on loopback."""

import contextlib
import re
import socket
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from deployment import RDMASCOPE, SAMPLE_RESENT, background, capture
from monitoring import ALERTS, Prometheus


@contextlib.contextmanager
def serving(host: str) -> Iterator[tuple[subprocess.Popen, str]]:
    with background(RDMASCOPE, "agent", "-r", "-", "--interval", "0.2", "--http", f"{host}:0",
                    stdin=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0) as agent:
        header, records = capture("loss-write.requester")
        agent.stdin.write(header + b"".join(records))
        yield agent, re.search(r"serving http://(.*)/metrics", agent.stderr.readline().decode())[1]


def refusal(address: str) -> tuple[int, str]:
    result = subprocess.run([RDMASCOPE, "agent", "-r", "-", "--http", address], timeout=60,
                            input=capture("loss-write.requester")[0], capture_output=True)
    return result.returncode, result.stderr.decode()


def has_ipv6() -> bool:
    with contextlib.suppress(OSError), socket.create_server(("::1", 0), family=socket.AF_INET6):
        return True
    return False


def test_prometheus_scrapes_agents_and_misses_one_that_ends(tmp_path: Path) -> None:
    with serving("127.0.0.1") as (ending, first), \
            serving("[::1]" if has_ipv6() else "127.0.0.1") as (_, second), \
            Prometheus.scraping({"ending": first, "staying": second}, tmp_path) as prometheus:
        prometheus.wait_for(f"count(rdmascope_peer_retransmitted_total == {SAMPLE_RESENT}) == 2")
        assert not prometheus.query(ALERTS["RdmaAgentDown"]["expr"])
        ending.stdin.close()
        assert ending.wait(60) == 0
        (down,) = prometheus.wait_for(ALERTS["RdmaAgentDown"]["expr"])
        assert down["metric"]["instance"] == "ending"


def test_it_listens_only_where_it_is_told_and_says_when_it_cannot() -> None:
    with serving("127.0.0.1") as (_, address):
        with socket.create_server(("127.0.0.2", int(address.split(":")[1]))):
            pass
        status, message = refusal(address)
    assert status == 1 and "Address already in use; stop what listens there" in message


@pytest.mark.parametrize("address", ["9737", ":9737", "127.0.0.1", "127.0.0.1:", "127.0.0.1:65536",
                                     "127.0.0.1:-1", "localhost:9737", "::1:9737", "[]:9737"])
def test_a_bad_address_is_a_usage_error(address: str) -> None:
    status, message = refusal(address)
    assert status == 2 and "--http wants an IP address and a port" in message
