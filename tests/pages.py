# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Reads the page that --html writes, as text and in a browser."""

import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

PLOT_WIDTH, PLOT_HEIGHT = 2000, 500
BROWSER_SECONDS = 120


def text_of(markup: str) -> str:
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def charts(page: str) -> dict[str, str]:
    """The markup of each plot against time, by its title and source: "Loss from packets"."""
    figures = re.findall(r'<figure class="chart.*?</figure>', page, re.S)
    return {re.split("[,.:]", text_of(each.split("</small>")[0]))[0]: each for each in figures}


def keys(figure: str) -> dict[str, str]:
    found = re.findall(r'<span class="key [^"]*">([^<]*): ([^<]*)</span>', figure)
    return {html.unescape(name): value for name, value in found}


def height_at(figure: str, curve: int, share: float) -> float | None:
    """A curve's height from 0 to 1, that far through the time; or None where it breaks off."""
    (path,) = re.findall(rf'<path class="curve c{curve}\b[^"]*" d="([^"]*)"', figure)
    x = y = 0
    for command, first, second in re.findall(r"([MHV])(\d+) ?(\d*)", path):
        if command == "H" and x <= share * PLOT_WIDTH < int(first):
            return 1 - y / PLOT_HEIGHT
        x, y = {"M": (int(first), int(second or 0)), "H": (int(first), y),
                "V": (x, int(first))}[command]
    return None


def dots(figure: str, kind: str) -> list[tuple[int, int]]:
    """From the left, and from the bottom."""
    (path,) = re.findall(rf'<path class="mark {kind}" d="([^"]*)"', figure)
    return [(int(x), PLOT_HEIGHT - int(y)) for x, y in re.findall(r"M(\d+) (\d+)", path)]


def rows(page: str, table: str) -> list[list[str]]:
    (body,) = re.findall(rf'<table id="{table}".*?<tbody>(.*?)</table>', page, re.S)
    return [[text_of(cell) for cell in re.split(r"<td[^>]*>", row)[1:]]
            for row in body.split("<tr")[1:]]


def browse(folder: Path, page: Path, *options: str) -> str:
    browser = shutil.which("chromium")
    assert browser, "the tests of the page need chromium"
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    return subprocess.run(
        [browser, "--headless", *as_root, "--disable-gpu", "--disable-quic", "--no-first-run",
         "--disable-background-networking", "--disable-component-update", "--disable-sync",
         "--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={folder / 'profile'}",
         *options, page.as_uri()],
        check=True, capture_output=True, text=True, timeout=BROWSER_SECONDS).stdout


# The pages are in frames that may run no script. This one looks at them from outside.
INSPECTOR = """<!DOCTYPE html><meta charset=utf-8><body>%s<pre id=result></pre><script>
onload = () => result.textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(
  frame => {
    const page = frame.contentDocument, all = what => [...page.querySelectorAll(what)];
    const box = element => element.getBoundingClientRect();
    const collide = ticks => ticks.some((tick, i) => i && tick.left < ticks[i - 1].right);
    return {
      text: page.body.innerText,
      tags: [...new Set(all("*").map(element => element.localName))],
      attributes: [...new Set(all("*").flatMap(element => element.getAttributeNames()))],
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
      background: getComputedStyle(page.body).backgroundColor,
      plots: all("svg").filter(svg => !svg.closest("details")).map(svg => box(svg).width),
      unseen_paths: all("path").filter(path => !path.getTotalLength() ||
                                       getComputedStyle(path).stroke == "none").length,
      colliding_ticks: all(".plot").filter(plot => collide(
        [...plot.querySelectorAll(".x")].map(box).filter(tick => tick.width))).length,
      matrix: all(".matrix").map(matrix => box(matrix).width),
      cell: Math.min(...all(".matrix td").map(cell => box(cell).width)),
    };
  }));
</script>"""


def inspect(folder: Path, views: list[tuple[Path, int, str]]) -> list[dict[str, Any]]:
    """What a browser makes of each page, at a width and in "light" or "dark"."""
    frames = "".join(
        f'<iframe sandbox=allow-same-origin src="{path.as_uri()}" '
        f'style="width:{width}px;color-scheme:{scheme}"></iframe>' for path, width, scheme in views)
    inspector = folder / "inspector.html"
    inspector.write_text(INSPECTOR % frames)
    shown = browse(folder, inspector, "--allow-file-access-from-files", "--dump-dom")
    (result,) = re.findall(r'<pre id="result">(.*?)</pre>', shown, re.S)
    seen: list[dict[str, Any]] = json.loads(html.unescape(result))
    return seen
