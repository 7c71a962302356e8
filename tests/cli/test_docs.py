# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The reference pages say what the code does."""

import subprocess

from product import CHECKOUT, TOOLS

DOCS = CHECKOUT / "docs"


def test_the_page_of_keys_is_what_the_tables_say():
    page = subprocess.check_output([TOOLS / "key-reference"], text=True)
    assert "| `stuck.rounds` |" in page
    assert (DOCS / "reference/keys.md").read_text() == page, "run 'make reference'"
