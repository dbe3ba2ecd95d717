"""Outcomes as JUnit XML, which CI systems show as test results."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal
from xml.etree import ElementTree

from judgekit.report.blocks import printable

Status = Literal["passed", "failure", "error", "skipped"]


@dataclass(frozen=True, slots=True)
class Test:
    name: str
    status: Status
    message: str
    detail: Sequence[str] = ()


def render(name: str, tests: Sequence[Test]) -> str:
    counts = Counter(test.status for test in tests)
    totals = {"tests": len(tests), "failures": counts["failure"], "errors": counts["error"]}
    attributes = {"name": name} | {key: str(count) for key, count in totals.items()}
    root = ElementTree.Element("testsuites", attributes)
    suite = ElementTree.SubElement(root, "testsuite", attributes, skipped=str(counts["skipped"]))
    for test in tests:
        case = ElementTree.SubElement(suite, "testcase", classname=name, name=_text(test.name))
        if test.status == "passed":
            body = ElementTree.SubElement(case, "system-out")
        else:
            body = ElementTree.SubElement(case, test.status, message=_text(test.message))
        body.text = "\n".join(map(_text, test.detail or [test.message]))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _text(text: str) -> str:
    """XML has no way to hold control characters or the last two of the basic plane."""
    return re.sub("[\ufffe\uffff]", "\ufffd", printable(text))
