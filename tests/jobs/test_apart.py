import os

import pytest

from perpetuum.jobs.local import run_apart
from perpetuum.timers.backend import call

pytestmark = pytest.mark.manager


def test_a_unit_of_its_own_outlives_a_process_that_is_killed_for_memory():
    run_apart(unit := f"perpetuum-job-{os.urandom(3).hex()}", ["sleep", "1000"])
    assert call("systemctl", "--user", "show", "--value", "-pOOMPolicy", unit).stdout.strip() == "continue"
