"""A plugin for CI, where a missing tool must not pass for a green run. packaging/test loads it."""

import pytest


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_if_skipped((yield))


def _fail_if_skipped(report):
    if report.skipped and isinstance(report.longrepr, tuple):
        report.outcome, report.longrepr = "failed", f"In CI no test may skip. {report.longrepr[2]}"
    return report
