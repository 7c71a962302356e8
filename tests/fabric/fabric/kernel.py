# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Debian's kernels, cut down to an image and the modules that guests load."""

import lzma
import re
import struct
from dataclasses import dataclass
from pathlib import Path

from . import cache, debian, host
from .errors import FabricError

_METAPACKAGES = {"6.1": "linux-image-amd64", "6.12": "linux-image-6.12-amd64"}
KERNELS = tuple(_METAPACKAGES)

# Every guest loads these, and what they depend on, at boot.
_MODULES = (
    "virtio_pci", "virtio_rng", "virtio_console", "virtio_net", "9pnet_virtio", "9p",
    "crc32_generic", "crc32c_generic", "libcrc32c", "rdma_rxe", "rdma_ucm",
    "sch_ingress", "cls_bpf", "sch_netem", "sch_prio", "cls_u32", "sch_fq", "sch_tbf",
    "8021q", "veth",
)
# These wait for Guest.load_storage_modules(). Nothing loads on demand.
_STORAGE_MODULES = ("nvmet_rdma", "nvme_rdma")


@dataclass(frozen=True)
class Kernel:
    series: str  # 6.1
    release: str  # as uname -r prints it
    version: str  # of the Debian package
    image: Path
    modules: list[Path]  # in the order to load them
    storage_modules: list[Path]


def prepare(series: str) -> Kernel:
    """Returns the kernel of that series, downloading it the first time."""
    if series not in KERNELS:
        raise FabricError(f"no kernel {series}: choose {' or '.join(KERNELS)}")
    folder = cache.folder(f"linux-{series}", " ".join(_MODULES + _STORAGE_MODULES),
                          lambda result, scratch: _fetch(series, result, scratch))
    release, version = (folder / "identity").read_text().split()
    return Kernel(series, release, version, folder / "vmlinux", sorted(folder.glob("*.ko")),
                  sorted(folder.glob("storage/*.ko")))


def _fetch(series: str, result: Path, scratch: Path) -> None:
    def download() -> None:
        prefix = f"linux-image-{series}."
        images = [name for name in debian.dependencies(_METAPACKAGES[series])
                  if name.startswith(prefix)]
        if not images:
            raise FabricError(f"apt offers no {prefix}*: the fabric needs Debian 12's sources, "
                              "with bookworm-security")
        version = debian.unpack(images[0], scratch)
        (result / "identity").write_text(f"{images[0].removeprefix('linux-image-')} {version}\n")

    host.say(f"downloading Debian's Linux {series} (once)")
    debian.with_current_lists(download)
    (bzimage,) = scratch.glob("boot/vmlinuz-*")
    _extract_vmlinux(bzimage, result / "vmlinux")
    (tree,) = scratch.glob("lib/modules/*")
    at_boot = _modules_in_load_order(tree, _MODULES)
    (result / "storage").mkdir()
    modules = _modules_in_load_order(tree, _MODULES + _STORAGE_MODULES)
    for position, (name, code) in enumerate(modules.items()):
        folder = result if name in at_boot else result / "storage"
        (folder / f"{position:02}-{name}.ko").write_bytes(code)


def _extract_vmlinux(bzimage: Path, vmlinux: Path) -> None:
    """QEMU can enter the bare ELF image (PVH), which spares an emulated CPU the unpacking."""
    image = bzimage.read_bytes()
    # The x86 boot protocol's setup_sects, payload_offset and payload_length.
    protected_mode = (image[0x1F1] + 1) * 512
    offset, length = struct.unpack_from("<II", image, 0x248)
    size_trailer = 4
    payload = image[protected_mode + offset:][:length - size_trailer]
    if payload.startswith(b"\xfd7zXZ"):
        vmlinux.write_bytes(lzma.decompress(payload))
    else:
        bzimage.with_name("vmlinux.zst").write_bytes(payload)
        host.run("zstd", "-qd", bzimage.with_name("vmlinux.zst"), "-o", vmlinux)


def _module_name(path: str) -> str:
    return Path(path).name.partition(".")[0].replace("-", "_")


def _modules_in_load_order(tree: Path, names: tuple[str, ...]) -> dict[str, bytes]:
    files = {_module_name(path.name): path for path in tree.rglob("*.ko*")}
    built_in = {_module_name(line) for line in (tree / "modules.builtin").read_text().split()}
    ordered: dict[str, bytes] = {}

    def add(name: str) -> None:
        if name in ordered or name in built_in:
            return
        if name not in files:
            raise FabricError(f"Linux {tree.name} has no module {name}")
        code = files[name].read_bytes()
        if files[name].suffix == ".xz":
            code = lzma.decompress(code)
        for depends in re.findall(rb"\0depends=([\w,-]+)", code):
            for dependency in depends.decode().split(","):
                add(_module_name(dependency))
        ordered[name] = code

    for name in names:
        add(name)
    return ordered
