"""Reading JUnit XML. The agents' code wrote it, so it is bounded and may be damaged."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import TYPE_CHECKING

from perpetuum.harness.stories.evidence import CANNOT_LOAD, FAILED, PASSED, SKIPPED
from perpetuum.work.checks.result import TestOutcome

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

# Also a DOCTYPE makes a report unreadable inside our own root, so no entity is ever expanded.
_DECLARATION = re.compile(r"<\?xml[^>]*\?>")
_CONTROL = re.compile(r"[\0-\x08\x0b\x0c\x0e-\x1f\ufeff]")
# What a test says that only uses something which is not there.
UNLOADABLE = re.compile(
    r"collection failure|\b(?:Import|ModuleNotFound)Error\b|module '[\w.]+' has no attribute"
    r"|Cannot find (?:module|package)|does not provide an export|is not a (?:function|constructor)"
    r"|\[(?:build|setup) failed\]|could not compile|COMPILATION ERROR|Compilation failed|\berror TS\d+"
)
_BEST_FIRST = (PASSED, SKIPPED, FAILED, CANNOT_LOAD)


def read_junit(reports: Iterable[bytes], folders: Collection[str] = ()) -> dict[str, TestOutcome]:
    """Return each test by its name, without those folders in it. A report may be several, one after another.

    Tests of one name are numbered with the best first, so that their order does not matter.
    """
    cases = []
    for report in filter(None, reports):
        from xml.etree import ElementTree

        text = _CONTROL.sub("", _DECLARATION.sub("", report.decode(errors="replace")))
        for folder in sorted(folders, key=len, reverse=True):
            text = re.sub(rf"(?<!<){re.escape(folder)}(?:/|(?![\w.-]))", "", text)
        try:
            cases += list(_cases(ElementTree.fromstring(f"<reports>{text}</reports>"), ()))
        except (ElementTree.ParseError, RecursionError):
            continue
    found, seen = {}, Counter[str]()
    for name, outcome in sorted(cases, key=lambda case: _BEST_FIRST.index(case[1].state)):
        seen[name] += 1
        found[name if seen[name] == 1 else f"{name} #{seen[name]}"] = outcome
    return found


def _cases(element: "Element", suites: tuple[str, ...]) -> Iterator[tuple[str, TestOutcome]]:
    for child in element:
        name = child.get("name", "").strip()
        if child.tag == "testcase":
            place = child.get("classname", "").strip()
            if place in ("test", name):  # as Node and Jest write it
                name = " > ".join([*suites, name]) if place == "test" else name
            elif place:
                name = f"{place}::{name}"
            yield name[:500], _outcome(child)
        elif child.tag in ("testsuite", "testsuites"):
            yield from _cases(child, (*suites, name) if child.tag == "testsuite" else suites)


def _outcome(case: "Element") -> TestOutcome:
    if case.find("skipped") is not None:
        return TestOutcome(SKIPPED)
    for fault in (*case.findall("failure"), *case.findall("error")):
        message, text = fault.get("message", "").strip(), (fault.text or "").strip()
        # Node names a file that did not load as one test, and says no more.
        unloadable = UNLOADABLE.search(message.partition("\n")[0]) or message == "test failed"
        is_vague = message in ("", "Failed", "collection failure")
        return TestOutcome(CANNOT_LOAD if unloadable else FAILED, text[-500:] if is_vague else message[:500])
    return TestOutcome(PASSED)
