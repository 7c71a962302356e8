# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""NVMe over RDMA between two guests, whose QPs the kernel owns."""

import contextlib

from fabric import wait_until

PORT = 4420


@contextlib.contextmanager
def target(guest):
    guest.load_storage_modules()
    guest.run(["sh", "-ec", f"""
        mountpoint -q /sys/kernel/config || mount -t configfs none /sys/kernel/config
        truncate -s 4M /tmp/disk
        cd /sys/kernel/config/nvmet && mkdir subsystems/disk subsystems/disk/namespaces/1 ports/1
        cd subsystems/disk
        echo 1 >attr_allow_any_host
        cd namespaces/1
        echo -n /tmp/disk >device_path; echo 1 >buffered_io; echo 1 >enable
        cd /sys/kernel/config/nvmet/ports/1
        echo rdma >addr_trtype; echo ipv4 >addr_adrfam
        echo {guest.ip} >addr_traddr; echo {PORT} >addr_trsvcid
        ln -s ../../subsystems/disk subsystems"""])
    try:
        yield
    finally:
        guest.run("cd /sys/kernel/config/nvmet; rm ports/1/subsystems/disk; "
                  "rmdir ports/1 subsystems/disk/namespaces/1 subsystems/disk")
        wait_until(lambda: "RC" not in guest.run("rdma resource show qp").stdout, "the QPs to go")


@contextlib.contextmanager
def connected(initiator, server, *options):
    initiator.load_storage_modules()
    settings = ["transport=rdma", f"traddr={server.ip}", f"trsvcid={PORT}", "nqn=disk",
                "queue_size=16", *options]
    initiator.run(f"echo {','.join(settings)} >/dev/nvme-fabrics")
    try:
        yield
    finally:
        initiator.run("for c in /sys/class/nvme/*; do echo 1 >$c/delete_controller; done",
                      check=False)
