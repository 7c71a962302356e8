# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Input for a program in a guest, which lasts for as long as a test needs it to."""

import secrets
import shlex
from collections.abc import Sequence

from fabric import Fabric, Guest, Process


class Trickle:
    """Gives a command its first lines at once, then a few a second, and on release() the rest."""

    def __init__(self, fabric: Fabric, guest: Guest, lines: Sequence[str], at_once: int,
                 command: Sequence[object]) -> None:
        name = secrets.token_hex(4)
        self._guest, self._flag = guest, f"/run/{name}"
        first, rest = fabric.shared / f"{name}.first", fabric.shared / f"{name}.rest"
        first.write_text("".join(f"{line}\n" for line in lines[:at_once]))
        rest.write_text("".join(f"{line}\n" for line in lines[at_once:]))
        self.process: Process = guest.start(
            f"(cat {first}; exec < {rest}; while [ ! -e {self._flag} ] && read -r line; do "
            f'echo "$line"; sleep 0.1; done; cat) | {shlex.join(map(str, command))}')

    def release(self) -> None:
        self._guest.run(["touch", self._flag])
