# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""QEMU's command line for one guest."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from . import host
from .kernel import Kernel

_KERNEL_OPTIONS = (
    "console=ttyS0", "loglevel=5", "panic=-1", "oops=panic",
    # Time saved under emulation.
    "mitigations=off", "cryptomgr.notests", "init_on_alloc=0", "audit=0", "norandmaps",
    "rodata=off", "hardened_usercopy=off", "randomize_kstack_offset=off",
    # Asking ACPI for a device's interrupt takes a second, and virtio uses MSI anyway.
    "acpi=noirq",
    # On a busy host these checks fail for no fault of the guest's.
    "no_timer_check", "tsc=reliable", "nowatchdog",
)


@dataclass(frozen=True)
class Platform:
    """What all the guests of one fabric share."""

    kernel: Kernel
    initramfs: Path
    shared: Path
    mtu: int


def command(platform: Platform, cpus: int, tap: str, mac: str,
            variables: Mapping[str, object]) -> list[str]:
    """The channel is standard input, the console standard output. `variables` reach init.sh."""
    # A guest has the host's counter. If it measures the rate on a busy host, its clock can run
    # several times too fast.
    options = [*_KERNEL_OPTIONS, f"tsc_early_khz={host.tsc_khz()}",
               *(f"{name}={value}" for name, value in variables.items())]
    # With a thread for each CPU, one may run code that another has patched away, and panic.
    emulated = ["-accel", "tcg,thread=single"]
    accelerator = ["-accel", "kvm", "-cpu", "host"] if host.has_kvm() else emulated
    return [
        "qemu-system-x86_64", "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none",
        *accelerator, "-smp", str(cpus), "-m", "768",
        "-kernel", str(platform.kernel.image), "-initrd", str(platform.initramfs),
        "-append", " ".join(options),
        "-chardev", "file,id=console,path=/dev/stdout,append=on", "-serial", "chardev:console",
        "-chardev", "socket,id=channel,fd=0",
        "-device", "virtio-serial-pci,max_ports=2",
        "-device", "virtserialport,chardev=channel,name=channel",
        "-device", "virtio-rng-pci",
        "-netdev", f"tap,id=net,ifname={tap},script=no,downscript=no",
        "-device", f"virtio-net-pci,netdev=net,mac={mac},romfile=,rx_queue_size=1024,"
                   "speed=10000,duplex=full",
        *_export("root", Path("/")),
        *_export("checkout", host.CHECKOUT),
        *_export("build", host.BUILD.resolve()),
        *_export("shared", platform.shared, writable=True),
    ]


def _export(tag: str, folder: Path, writable: bool = False) -> list[str]:
    path = str(folder).replace(",", ",,")
    return ["-virtfs", f"local,mount_tag={tag},path={path},security_model=none,multidevs=remap,"
                       f"readonly={'off' if writable else 'on'}"]
