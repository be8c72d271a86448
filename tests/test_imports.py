"""The commands that are called most often load only what they use."""

import subprocess
import sys

from perpetuum.cron.description import describe
from perpetuum.cron.lines import parse_cron
from perpetuum.harness.schedule import edit_schedule
from tests.delivery.driver import SPEC, DeliveryDriver
from tests.shop import Shop

_RUN = """
import atexit, gc, sys
from perpetuum.cli import main
atexit.register(lambda: print(gc.isenabled(), *sys.modules, file=sys.stderr))
main()
"""


def loaded_by(*words, cwd=None):
    command = [sys.executable, "-c", _RUN, *words]
    collects, *modules = subprocess.run(
        command, cwd=cwd, capture_output=True, text=True, check=True
    ).stderr.split()
    assert collects == "True"
    return set(modules)


def test_a_tick_that_is_not_due_lists_no_time_zones_and_formats_no_help(repo):
    shop = Shop(repo, cron="0 3 29 2 *")
    edit_schedule(shop.project, timezone="Etc/UTC")
    assert not loaded_by("activate", "shop") & {"importlib.resources", "shutil", "subprocess"}


def test_a_schedule_in_words_loads_no_locale_data(monkeypatch):
    monkeypatch.delattr("babel.Locale.days")
    monkeypatch.delattr("babel.Locale.months")
    assert describe([parse_cron("0 6 * 3 1")]) == "At 06:00, only on Monday, only in March"


def test_a_delivery_under_way_parses_no_markdown(repo):
    driver = DeliveryDriver(repo)
    driver("init", "--check", "true")
    driver.file("spec.md").write_text(SPEC)
    driver.file("plan.md").write_text("### Task 1: Orders\nSize: S\nDepends on: None\n")
    for stage in ("intent", "spec", "plan"):
        driver("approve", stage, "--answer", "yes")
    assert "markdown_it" not in loaded_by("deliver", "start", "1", cwd=repo)
