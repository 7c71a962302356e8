# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The `fabric` fixture: four guests, booted once for each kernel and reset after each test."""

import contextlib
import os
import re
from collections.abc import Iterator

import pytest

from fabric import KERNELS, Fabric, FabricError, Unavailable, boot, host

pytest.register_assert_rewrite("observer")

CPUS = (1, 1, 1, 1)


def is_on_another_kernel(item: pytest.Item) -> bool:
    offered = re.search(r"\[linux-([\d.]+)", item.nodeid)
    if not offered:
        return False
    chosen = item.get_closest_marker("kernels")
    if not chosen:
        raise pytest.UsageError(f"{item.nodeid} names no kernel: give it a mark from kernels.py")
    return offered[1] not in chosen.args


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Leaves each test on the kernels that its mark names, unless BOTH_KERNELS is set."""
    spare = [item for item in items if is_on_another_kernel(item)]
    if not os.environ.get("BOTH_KERNELS"):
        config.hook.pytest_deselected(items=spare)
        items[:] = [item for item in items if item not in spare]


@pytest.fixture(scope="session")
def fabric_host() -> None:
    """Skips where the fabric cannot run, except in CI, where a skip would hide that."""
    try:
        host.check()
    except Unavailable as reason:
        if os.environ.get("CI") == "true":
            pytest.fail(str(reason), pytrace=False)
        pytest.skip(str(reason))


class BootedFabric:
    """Boots on first use, and again only if a test has broken a guest."""

    def __init__(self, kernel: str) -> None:
        self._kernel = kernel
        self._cleanup = contextlib.ExitStack()
        self._fabric: Fabric | None = None

    def get(self) -> Fabric:
        if self._fabric is None:
            self._fabric = self._cleanup.enter_context(boot(self._kernel, CPUS))
        return self._fabric

    def close(self) -> None:
        self._fabric = None
        self._cleanup.close()


# pytest groups the tests by kernel, and ends one kernel's fixture before it starts the next.
@pytest.fixture(scope="session", params=KERNELS, ids=lambda kernel: f"linux-{kernel}")
def booted_fabric(request: pytest.FixtureRequest, fabric_host: None) -> Iterator[BootedFabric]:
    with contextlib.closing(BootedFabric(request.param)) as booted:
        # Here, so that pytest remembers a failure and does not try again for every test.
        booted.get()
        yield booted


@pytest.fixture
def fabric(booted_fabric: BootedFabric) -> Iterator[Fabric]:
    running = booted_fabric.get()
    yield running
    try:
        running.reset()
    except FabricError:
        booted_fabric.close()
        raise
