"""Marks the quick tests, makes a skip a failure in CI, and closes every run with one plain line."""

import os
import re

import pytest

pytest.register_assert_rewrite("harness", "mistakes.jobs", "support.browser")


def pytest_addoption(parser):
    parser.addini("quick", "patterns for the quick tests' names, below tests/", type="linelist")


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(config, items):
    quick = re.compile(f"tests/({'|'.join(config.getini('quick'))})")
    for item in items:
        if quick.match(item.nodeid):
            item.add_marker("quick")
    # The longest file would otherwise start late, and finish alone.
    items.sort(key=lambda item: not item.nodeid.startswith("tests/suite/"))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"skipped, which CI does not allow: {report.longrepr}"


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter is None:
        return
    passed, failed, errors, skipped = (
        len(reporter.stats.get(outcome, [])) for outcome in ("passed", "failed", "error", "skipped")
    )
    skips = f", {skipped} skipped" if skipped else ""
    print(f"{passed} passed, {failed + errors} failed{skips}")
