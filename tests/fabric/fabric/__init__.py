# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""A small RDMA network of QEMU guests, for tests and the demo. See docs/internals/fabric.md."""

from . import faults, traffic
from .cluster import Fabric, boot
from .errors import FabricError, Timeout, Unavailable
from .guest import Guest
from .kernel import KERNELS
from .node import wait_until
from .process import Process, Result
from .switch import Switch

__all__ = [
    "KERNELS", "Fabric", "FabricError", "Guest", "Process", "Result", "Switch", "Timeout",
    "Unavailable", "boot", "faults", "traffic", "wait_until",
]
