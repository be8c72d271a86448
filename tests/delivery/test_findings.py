import pytest

from perpetuum.delivery.review.findings import read_findings
from perpetuum.errors import Refused


@pytest.mark.parametrize(
    "text",
    [
        "- a.py:1 (major) alpha\n  Reason: x\n  - nested\n- b.py:2 (minor) beta",
        "# Review\n\nTwo things.\n\n1. **a.py:1** alpha\n\n   ```\n   - code\n   ```\n2. b.py:2 beta",
        "## Major\n- a.py:1 alpha\n## Minor\n- b.py:2 beta\n## Nits\n- None",
        "### a.py:1 alpha\n- Severity: major\n- Fix: x\n### b.py:2 beta\n- Severity: minor\n- Fix: y",
        "# Review\n## Finding 1\nalpha\n- step\n- step\n## Finding 2\nbeta",
        "File: a.py\nLine: 1\nReason: alpha\n\nFile: b.py\nLine: 2\nReason: beta",
        "- file: a.py\n  line: 1\n  reason: alpha\n- file: b.py\n  line: 2\n  reason: beta",
        "| File | Reason |\n|---|---|\n| a.py | alpha |\n| b.py | beta |",
        '[{"file": "a.py", "line": 1, "reason": "alpha"}, {"file": "b.py", "reason": "beta"}]',
        '{"findings": [{"file": "a.py", "reason": "alpha"}, {"file": "b.py", "reason": "beta"}]}',
        '{"verdict": "request-changes", "findings": [{"reason": "alpha"}, {"reason": "beta"}]}',
        '["alpha", "beta"]',
        "a.py:1: major: alpha\nb.py:2: minor: beta",
        "[major] a.py:1 alpha\n[minor] b.py:2 beta",
        "a.py line 1: alpha\nb.py, 2, minor, beta",
        "a.py:1 alpha\nReason: x\nFix: y\n\nb.py:2 beta\nReason: x\nFix: y",
        "a.py:1 alpha\n- Reason: x\n- Fix: y\n\nb.py:2 beta\n- Reason: x\n- Fix: y",
        "a.py:1 alpha, when:\n- it is empty\n- it is full\n\nb.py:2 beta",
        "**alpha**\nFile: a.py\nFix: x\n\n**beta**\nFile: b.py\nFix: y",
        "## Summary\n- Sound overall\n- Two faults\n## Findings\n- a.py:1 alpha\n- b.py:2 beta",
        "## Strengths\n- c.py:3 is tidy\n## Findings\n- alpha\n- beta\n## Verdict:\n- request changes",
        "## Summary\nTwo faults.\n## Finding 1\nalpha\n## Finding 2\nbeta\n## Architecture summary\n- CLI",
        "## 总结\n- 总体良好\n## 问题\n- alpha\n- beta",
        "# Summary\n- alpha\n- beta",
        "## Summary\n- a.py:1 alpha\n## Also\n- b.py:2 beta",
    ],
)
def test_two_findings_in_every_form(text):
    first, second = read_findings(text)
    assert "alpha" in first.text and "beta" not in first.text
    assert "beta" in second.text and "alpha" not in second.text


def test_prose_is_one_finding_and_nothing_is_none():
    assert [each.text for each in read_findings("It loses data.\nSee save().")] == [
        "It loses data.\nSee save()."
    ]
    assert read_findings("") == read_findings("# Findings\n\nNone.") == read_findings("[]") == ()
    assert read_findings("## Summary\n- Sound overall\n## Findings\nNone.") == ()


def test_one_finding_keeps_the_line_above_its_parts():
    text = "Saving loses data.\nFile: a.py\nFix: rename."
    assert [(each.title, each.text) for each in read_findings(text)] == [("Saving loses data.", text)]


def test_a_title_is_whole():
    assert read_findings(f"- a.py:1 {'long ' * 60}end\n  Fix: x")[0].title.endswith("long end")


def test_a_flood_is_refused():
    with pytest.raises(Refused, match="51 findings"):
        read_findings("- bad\n" * 51)
