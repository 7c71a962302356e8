# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The machine that runs the fabric: its paths, its tools and what it must provide."""

import os
import platform
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from .errors import FabricError, Unavailable, tail

PACKAGE = Path(__file__).resolve().parent
CHECKOUT = PACKAGE.parents[2]
BUILD = CHECKOUT / "build"
# What make built. Guests see it only if it is inside the checkout.
PROGRAMS = CHECKOUT / os.environ.get("RDMASCOPE_BUILD", "build")

# The same everywhere, so that commands behave alike on the host, the switch and the guests.
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
ENVIRONMENT = {"PATH": PATH, "HOME": "/tmp", "LC_ALL": "C.UTF-8"}

_TOOLS = (
    "apt-get", "busybox", "gcc", "ib_write_bw", "ip", "make", "mckey", "nft", "nsenter",
    "qemu-system-x86_64", "rdma", "rping", "tc", "unshare", "xz", "zstd",
)


def check() -> None:
    """Raises Unavailable unless this machine can run a fabric."""
    if platform.machine() != "x86_64":
        raise Unavailable("the fabric needs an x86-64 host, because guests run the host's programs")
    if os.geteuid() != 0:
        raise Unavailable("the fabric needs root to make its network namespace: run it with sudo")
    missing = [tool for tool in _TOOLS if not shutil.which(tool, path=PATH)]
    if missing:
        raise Unavailable(f"the fabric needs {', '.join(missing)}: run "
                          "scripts/install-packages $(cat tests/fabric/packages.txt)")
    if not os.path.exists("/dev/net/tun"):
        raise Unavailable("the fabric needs /dev/net/tun: run modprobe tun")
    try:
        run("unshare", "--net", "--mount-proc", "--pid", "--fork", "true")
    except FabricError:
        raise Unavailable("the fabric cannot make namespaces here: it needs CAP_SYS_ADMIN, which "
                          "an unprivileged container lacks") from None


def program(name: str) -> Path:
    """One of make's programs, such as "tests/misuse"."""
    path = PROGRAMS / name
    if not path.exists():
        raise FabricError(f"{path} is missing: run make test-programs")
    return path


def has_kvm() -> bool:
    # In some virtual machines /dev/kvm opens, and guests then hang. The CPU flags tell the truth.
    flags = Path("/proc/cpuinfo").read_text().split()
    return ("vmx" in flags or "svm" in flags) and os.access("/dev/kvm", os.R_OK | os.W_OK)


def tsc_khz() -> int:
    """On x86, Linux takes its BogoMIPS from the time stamp counter: they are twice its MHz."""
    words = Path("/proc/cpuinfo").read_text().split()
    return round(float(words[words.index("bogomips") + 2]) * 1000 / 2)


def run(*command: str | Path, cwd: Path | None = None) -> str:
    """Runs a tool outside the fabric and returns its output."""
    argv = [str(word) for word in command]
    # A calling make's variables and job server must not reach the kernel's make.
    environment = {name: value for name, value in os.environ.items()
                   if not name.startswith(("MAKE", "MFLAGS"))} | ENVIRONMENT
    try:
        done = subprocess.run(argv, cwd=cwd, env=environment, stdin=subprocess.DEVNULL,
                              capture_output=True, text=True, errors="replace")
    except FileNotFoundError:
        raise Unavailable(f"{argv[0]} is missing: see tests/fabric/packages.txt") from None
    if done.returncode != 0:
        raise FabricError(f"{shlex.join(argv)} failed: {tail(done.stderr or done.stdout)}")
    return done.stdout


def say(message: str) -> None:
    """Tells the user about a step that takes a while."""
    print(f"fabric: {message}", file=sys.stderr, flush=True)
