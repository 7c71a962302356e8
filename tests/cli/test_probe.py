# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""`probe` where there is no RDMA device: its options, host files, and a listener's guards."""

import contextlib
import hashlib
import hmac
import os
import random
import signal
import socket
import struct

import pytest

from product import CAPTURES, REFUSED, USAGE, Running, assert_refused, read, run, wait_until

MAGIC = 0x72647001
WELCOME, WITH_KEY, BUSY = range(3)
GREETING_BYTES, REQUEST_BYTES = 40, 48 + 64 * 16
NO_DEVICE = "no active RDMA port"
without_rdma = pytest.mark.skipif(os.path.exists("/sys/class/infiniband"),
                                  reason="it would probe from this host's own RDMA devices")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextlib.contextmanager
def listener(*command):
    port = free_port()
    with Running(*(command or ("probe", "--listen", "--port")), port) as running:
        running.wait_for_log("answering probes")
        yield running, port
        running.finish(signal.SIGTERM)


def receive(client, size):
    try:
        return client.recv(size, socket.MSG_WAITALL)
    except ConnectionResetError:
        return b""


def dial(port, source="127.0.0.1"):
    client = socket.create_connection(("127.0.0.1", port), source_address=(source, 0))
    client.settimeout(None)
    greeting = receive(client, GREETING_BYTES)
    assert struct.unpack_from(">I", greeting) == (MAGIC,)
    return client, greeting, struct.unpack_from(">I", greeting, 4)[0]


def prove(client, greeting, secret=None):
    """Returns the first of the description, which is the host's name."""
    key = secret and hashlib.blake2b(secret, digest_size=32).digest()
    mac = hmac.digest(key, greeting, "sha512")[:32] if key else bytes(32)
    client.sendall(struct.pack(">I", MAGIC) + mac)
    return receive(client, 64).rstrip(b"\0").decode()


def drain(client):
    while receive(client, 4096):
        pass


def test_a_listener_survives_nonsense_and_logs_little_of_it():
    noise = random.Random(1)
    with listener() as (running, port):
        for number in range(24):
            client, greeting, welcome = dial(port)
            with client:
                assert welcome == WELCOME
                if number % 3:
                    assert prove(client, greeting) == socket.gethostname()
                # A request out of turn, or of no kind.
                client.sendall(struct.pack(">I", number % 8 + (number % 8 == 5) * 9) +
                               b"\xff" * 4 + noise.randbytes(REQUEST_BYTES - 8))
                drain(client)
        assert running.log().count("turned away") <= 3


def test_a_listener_serves_a_bounded_number_and_one_address_cannot_take_all():
    with listener() as (_, port), contextlib.ExitStack() as stack:
        def welcome_for(number):
            client, greeting, welcome = dial(port, f"127.0.0.{number}")
            stack.enter_context(client)
            assert welcome == BUSY or prove(client, greeting)
            return welcome

        assert [welcome_for(1) for _ in range(3)] == [WELCOME, WELCOME, BUSY]
        assert [welcome_for(number) for number in range(2, 9)] == [WELCOME] * 6 + [BUSY]
        stack.close()
        wait_until(lambda: welcome_for(9) == WELCOME, "a place to come free")


def test_an_agent_answers_only_when_told_to_and_only_its_key(tmp_path):
    secret = b"0123456789abcdefghij"
    key = tmp_path / "key"
    key.touch(0o600)
    key.write_bytes(secret + b"\n")
    agent = ["agent", "--sysfs", tmp_path, "--jsonl", tmp_path / "out"]
    assert_refused(run(*agent, "--answer-probes"), USAGE, "--peer-key")
    with listener(*agent, "--answer-probes", "--peer-key", key, "--peer-port") as (_, port):
        for given, answer in (None, ""), (secret[::-1], ""), (secret, socket.gethostname()):
            client, greeting, welcome = dial(port)
            with client:
                assert (welcome, prove(client, greeting, given)) == (WITH_KEY, answer)
        assert_refused(run("probe", "--listen", "--port", port), REFUSED, "answering already")


@pytest.mark.parametrize("arguments, words", [
    ([], ["nobody to probe"]),
    (["--listen", "127.0.0.1"], ["--listen"]),
    (["node[1-4]"], ["scontrol show hostnames"]),
    (["--mtu", 1500, "127.0.0.1"], ["1024"]),
    (["--source-port", 80, "127.0.0.1"], ["49152"]),
    (["--like", "train"], ["a PID"]),
])
def test_bad_usage(arguments, words):
    assert_refused(run("probe", *arguments), USAGE, *words)


@without_rdma
def test_a_host_without_rdma_or_without_the_job_says_so():
    assert_refused(run("probe", "127.0.0.1"), REFUSED, NO_DEVICE)
    assert_refused(run("probe", "--like", "qp:17"), REFUSED, "no QP here", "--source-port")


@without_rdma
@pytest.mark.parametrize("text, status, words", [
    (b"\xef\xbb\xbflocalhost slots=8 # one\r\n\r\n127.0.0.2:4,::1", REFUSED, NO_DEVICE),
    ("localhost\n".encode("utf-16"), USAGE, "line 1"),
    (b"localhost\n\x1b[2J\n", USAGE, "line 2: '?[2J'"),
    (b"# nobody\n", USAGE, "names no host"),
    (b"".join(b"127.0.%d.%d\n" % divmod(n, 256) for n in range(5000)), USAGE, "over 4096"),
], ids=["as saved", "utf-16", "escape", "empty", "too many"])
def test_host_files(tmp_path, text, status, words):
    (tmp_path / "hosts").write_bytes(text)
    assert_refused(run("probe", "--hosts", tmp_path / "hosts"), status, words)


def test_a_finding_that_suspects_the_path_gives_the_probe_for_it():
    report = read(CAPTURES / "faults/mtu-black-hole.requester.pcap.gz")
    finding = report["findings"][0]
    (flow,) = finding["flows"]
    assert (f"--listen' on {flow['dst']}, and on {flow['src']} run 'rdmascope probe {flow['dst']} "
            f"--source-port {flow['src_port']} --mtu 1024'") in finding["advice"]
    (finding,) = read(CAPTURES / "faults/bad-rkey.requester.pcap.gz")["findings"]
    assert "probe" not in finding["advice"]
