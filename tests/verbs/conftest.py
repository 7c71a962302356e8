# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The mock agent, and puppets on the fake libibverbs."""

import contextlib
import os
import tempfile

import pytest

from product import RDMASCOPE

pytest.register_assert_rewrite("mock_agent", "puppet", "shim_scenarios")

from mock_agent import MockAgent  # noqa: E402
from puppet import Puppet  # noqa: E402

BUILT = RDMASCOPE.parent / "tests"


@pytest.fixture(autouse=True)
def sanitized_shim(monkeypatch):
    """It brings its runtime along, which objects to not being the first library."""
    monkeypatch.setenv("ASAN_OPTIONS", os.environ["ASAN_OPTIONS"] + ":verify_asan_link_order=0")


@pytest.fixture
def agent():
    # A socket's path is too short for pytest's folders.
    with tempfile.TemporaryDirectory() as folder, MockAgent(f"{folder}/control.sock") as mock:
        yield mock


@pytest.fixture
def start(agent):
    """Starts a puppet, under 'rdmascope run' if that is given options."""
    with contextlib.ExitStack() as puppets:
        def started(*style, run=None, gid_index=1, through=(), device=""):
            under = [] if run is None else [RDMASCOPE, "run", *run, "--", *through]
            return puppets.enter_context(Puppet(
                [*under, BUILT / "puppet", gid_index, *style], agent.path,
                LD_LIBRARY_PATH=str(BUILT / "fake-verbs"), FAKE_DEVICE=device,
            ))

        yield started
