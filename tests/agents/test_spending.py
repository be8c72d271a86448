from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from perpetuum.agents.processes import sweep
from perpetuum.agents.signals import Idle
from perpetuum.agents.traces import Spent, spent_by
from perpetuum.harness.runtime.counts import Counts
from perpetuum.harness.runtime.quota import Quota
from perpetuum.scripted.model import Hang, Say, Shell
from tests.agents.rig import AGENT, in_order, only
from tests.support import wait_for


@pytest.mark.sandbox
@only("claude", "codex")  # OpenCode tells no quota.
def test_tokens_by_kind_and_quota_are_known_in_life_and_without_the_keeper(rig):
    soon = datetime.now(UTC).replace(microsecond=0) + timedelta(hours=1)
    each = Counts(7, 1000, 30, 20, cache_write_1h=10 if rig.client == "claude" else 0)
    rig.model.counts, rig.model.quota = each, (Quota(300, 25, soon), Quota(10080, 50, soon + timedelta(2)))
    rig.prepare([rig.folder], subscription=True)
    rig.start(in_order(Say("finished")))
    rig.next(Idle)
    rig.until(lambda: rig.crew.quota(AGENT))
    model = rig.model.turns[0].request["model"]
    assert (rig.crew.counts(AGENT), rig.crew.quota(AGENT)) == ({model: each}, rig.model.quota)
    assert rig.crew.tokens(AGENT) == 57

    # From here on nobody polls, as when the keeper has been killed.
    rig.model.script = in_order(Shell("true"), Hang())
    rig.model.quota = (replace(rig.model.quota[0], used=75), rig.model.quota[1])
    rig.crew.send(AGENT, "m-1", "Once more.")
    spent = Spent({model: each + each}, rig.model.quota)
    wait_for(lambda: spent_by(rig.run_folder, AGENT, rig.client) == spent, 60)
    sweep(rig.tmux.socket, rig.run_folder)
    assert spent_by(rig.run_folder, AGENT, rig.client) == spent

    rig.crew.close()
    assert Spent(rig.crew.counts(AGENT), rig.crew.quota(AGENT)) == spent


def test_an_agent_that_never_began_spent_nothing(client, tmp_path):
    assert spent_by(tmp_path, AGENT, client) == Spent({})
