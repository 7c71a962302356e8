# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The page of findings and the alert rules agree with the registry."""

import re
import subprocess
from collections import namedtuple

import pytest

from product import CHECKOUT, TOOLS

PAGE = CHECKOUT / "docs/reference/findings.md"
ALERTS = CHECKOUT / "dashboards/prometheus/rdmascope.rules.yml"
ALERT_TESTS = ALERTS.with_name("rdmascope.rules.test.yml")

Kind = namedtuple("Kind", "id severity has")
Section = namedtuple("Section", "id severity chapter")


@pytest.fixture(scope="module")
def kinds():
    lines = subprocess.check_output([TOOLS / "finding-kinds"], text=True).splitlines()
    return [Kind(id, severity, set(has)) for id, severity, *has in map(str.split, lines)]


def parts(text, marks):
    return re.findall(rf"^{marks} (.*)\n((?:(?!{marks} ).*\n)*)", text, re.M)


def severity_in(text):
    said = re.search(r"(?:^|An? |It is an? |For )(error|warning|information)s?(?:[:,.]| for)",
                     text.strip(), re.I)
    return said and {"information": "info"}.get(said[1].lower(), said[1].lower())


def sections():
    """A finding is as bad as its chapter's heading says, or else its text; or else a warning."""
    return [Section(id, severity_in(chapter) or severity_in(text) or "warning", chapter)
            for chapter, body in parts(PAGE.read_text(), "##")
            for heading, text in parts(body, "###") if heading[0].islower()
            for id in re.split(", | and ", re.sub(", [io]n a (port|QP|probe)$", "", heading))]


def selectors(path):
    """Of each use of rdmascope_finding_info, the matchers on an id or a severity."""
    return [re.findall(r'\b(id|severity)(=~|!~|!=|=)"([^"]*)"', matchers)
            for matchers in re.findall(r"rdmascope_finding_info\{(.*?)\}", path.read_text(), re.S)]


def selects(selector, kind):
    return all(bool(re.fullmatch(value, getattr(kind, label))) != operator.startswith("!")
               for label, operator, value in selector)


def test_each_id_has_one_entry_with_a_rule_and_advice(kinds):
    assert len({kind.id for kind in kinds}) == len(kinds) > 0
    assert [kind.id for kind in kinds if not kind.has > {"advice"}] == []


def test_the_page_has_every_finding_with_its_severity_and_no_other(kinds):
    assert ({(section.id, section.severity) for section in sections()} ==
            {(kind.id, kind.severity) for kind in kinds})


def test_the_page_says_which_findings_need_no_packets(kinds):
    def listed(words):
        return {section.id for section in sections() if words in section.chapter}

    def having(*rules):
        return {kind.id for kind in kinds if kind.has & set(rules)}

    assert having("ports") == listed("port's counters") - having("snapshot")
    assert having("probes") == listed("a probe")
    assert having("qps") <= listed("job's QPs") <= having("qps", "snapshot")


def test_the_page_refers_only_to_findings_that_exist(kinds):
    named = set(re.findall(r"`([a-z0-9]+(?:-[a-z0-9]+)+)`", PAGE.read_text()))
    assert named and named <= {kind.id for kind in kinds}


@pytest.mark.parametrize("path", [ALERTS, ALERT_TESTS], ids=lambda path: path.name)
def test_alerts_name_only_findings_that_exist(kinds, path):
    named = {id for selector in selectors(path) for label, _, value in selector if label == "id"
             for id in value.split("|")}
    assert named and named <= {kind.id for kind in kinds}
    for selector in selectors(path):
        assert any(selects(selector, kind) for kind in kinds), selector


def test_every_error_raises_an_alert(kinds):
    assert [kind.id for kind in kinds if kind.severity == "error" and
            not any(selects(selector, kind) for selector in selectors(ALERTS))] == []
