# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The reference pages say what the code does."""

import re
import subprocess

from product import CHECKOUT, TOOLS

DOCS = CHECKOUT / "docs"


def test_the_page_of_keys_is_what_the_tables_say():
    page = subprocess.check_output([TOOLS / "key-reference"], text=True)
    assert "| `stuck.rounds` |" in page
    assert (DOCS / "reference/keys.md").read_text() == page, "run 'make reference'"


def test_includes_point_the_way_that_the_architecture_says():
    page = (DOCS / "architecture.md").read_text()
    layers = re.search(r"Includes point one way:(.*?)\.", page, re.S)[1].split("→")
    depth = {name: n for n, layer in enumerate(layers) for name in re.findall(r"\w+", layer)}
    library = CHECKOUT / "lib"
    assert set(depth) == {folder.name for folder in library.iterdir() if folder.is_dir()}
    for path in library.rglob("*.[ch]"):
        own = path.relative_to(library).parts[0]
        for other in set(re.findall(r'#include "(\w+)/', path.read_text())) - {own}:
            assert depth[other] > depth[own], path
