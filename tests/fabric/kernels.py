# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Marks that say on which kernel a fabric test runs, and why there."""

import pytest

from fabric import KERNELS


def on(kernel: str, reason: str) -> pytest.MarkDecorator:
    assert kernel in KERNELS
    return pytest.mark.kernels(kernel, reason=reason)


def on_both(reason: str) -> pytest.MarkDecorator:
    return pytest.mark.kernels(*KERNELS, reason=reason)


def on_either(kernel: str) -> pytest.MarkDecorator:
    """For a test that meets nothing in which the kernels differ. Move these to even the lanes."""
    return on(kernel, "either would do, and this one's lane has room")


ON_FILTERS = on("6.1", "there the programs are tc filters, which outlive a killed agent")
ON_TCX = on("6.12", "there the programs attach by tcx")
