# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""A host that has handed some of its devices to pods, as its sysfs shows it."""

import json
import subprocess
from pathlib import Path

from product import RDMASCOPE
from sysfs_tree import Device


def look(sysfs: Path, *argv: str) -> str:
    return subprocess.run([RDMASCOPE, *argv, "--sysfs", sysfs], capture_output=True, text=True,
                          timeout=60).stdout


def add_uverbs(sysfs: Path, number: int) -> None:
    folder = sysfs / f"class/infiniband_verbs/uverbs{number}"
    folder.mkdir(parents=True)
    (folder / "ibdev").write_text(f"mlx5_{number}\n")


def test_devices_that_only_uverbs_lists_are_named(tmp_path: Path) -> None:
    watch = "watch", "--duration", "0.1"
    Device(tmp_path, "mlx5_0", "mlx5")
    add_uverbs(tmp_path, 0)
    (tmp_path / "class/infiniband_verbs/abi_version").write_text("6\n")
    assert json.loads(look(tmp_path, *watch, "--json"))["host"]["devices_missing"] is None

    for number in 10, 2, 3:
        add_uverbs(tmp_path, number)
    named = "mlx5_2 and 2 other devices are in other network namespaces"
    host = json.loads(look(tmp_path, *watch, "--json"))["host"]
    assert host["unseen_devices"] == 3 and host["devices_missing"].startswith(named)
    assert f"But {named}" in " ".join(look(tmp_path, *watch).split())
    assert f"1 RDMA port here, but {named}" in " ".join(look(tmp_path, "doctor").split())
