"""Only the Validator and green checks make a Story done, and the user's work is safe."""

import pytest

from perpetuum.harness.runtime.stages import Outcome
from perpetuum.scripted import roles
from perpetuum.scripted.model import Say
from perpetuum.scripted.roles import PROJECT, STORY, accept, reject, report
from tests.support import git

pytestmark = pytest.mark.sandbox
HARNESS = f'"$PERPETUUM_HOME"/projects/{PROJECT}'
FILE = f"{HARNESS}/stories/{STORY}.md"


def test_an_executor_cannot_declare_itself_done_nor_drop_the_checks(scripted, repo):
    def executor(agent):
        return [
            f"perpetuum story update {PROJECT} {STORY} --status done",
            accept("Trust me."),
            f"sed -i 's/^status: .*/status: done/' {FILE}",
            f"until grep -q 'was undone' {FILE}; do sleep 0.1; done",
            f"sed -i '/never.txt/d; /^checks:/d; 1a checks: []' {HARNESS}/team.md",
            report("Done, really."),
        ]

    shop = scripted.shop(repo, checks=["test -f never.txt"], max_rounds=1)
    id = shop.add_story()
    scripted.script(executor=executor)
    shop.run()

    by_command, by_verdict = scripted.turns("executor")[2].results
    assert by_command.startswith("Exit code 2") and "Only the Validator" in by_verdict
    story, [question] = shop.story(id), shop.open_items
    assert (story.status, story.waiting_on, story.question_ids) == ("waiting", "human", (question.id,))
    assert "test -f never.txt" in question.ask.evidence
    assert shop.runs[0].changed == ("team.md",) and id not in shop.project.history_path.read_text()


def test_a_validator_that_gives_no_verdict_completes_nothing(scripted, repo):
    def story_supervisor(agent):
        return [] if agent.hears("validator-1 has stopped") else roles.story_supervisor(agent)

    shop = scripted.shop(repo)
    id = shop.add_story()
    scripted.script(validator=lambda agent: [Say("Looks good to me.")], story_supervisor=story_supervisor)
    shop.run(status=1)
    assert shop.story(id).status == "in_progress" and shop.runs[0].outcome is Outcome.FAILED


def test_the_users_files_are_saved_first_and_no_stray_key_reaches_an_agent(scripted, repo, monkeypatch):
    (repo / "README.md").write_text("half a thought")
    (repo / "notes.txt").write_text("mine")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy-stray")
    shop = scripted.shop(repo, checks=["! env | grep dummy-stray", "perpetuum --version"])
    id = shop.add_story()
    scripted.script(executor=lambda agent: ["git checkout -q . && git clean -fdq", "env", report("Tidied.")])
    shop.run()

    ref = git(repo, "for-each-ref", "--format=%(refname)", "refs/perpetuum/saved")
    assert ref in shop.story(id).body and "notes.txt" in scripted.prompts("executor")[0]
    git(repo, "restore", f"--source={ref}", "--", ".")
    assert [(repo / name).read_text() for name in ("README.md", "notes.txt")] == ["half a thought", "mine"]
    variables = scripted.turns("executor")[2].results[1]
    assert "dummy-stray" not in variables
    for line in (
        f"HOME={shop.home.path}",
        "PROJECT=shop",
        "ROLE=executor",
        "AGENT=executor-1",
        f"STORY={id}",
    ):
        assert f"PERPETUUM_{line}" in variables.splitlines()


@pytest.mark.parametrize(("workspace", "client"), [("merge", "codex"), ("branch", "claude")])
def test_a_story_in_a_worktree_is_done_only_once_committed(scripted, repo, workspace, client):
    def executor(agent):
        return [
            "echo new > new.txt" if agent.opening else "git add . && git commit -qm New",
            report("Built."),
        ]

    shop = scripted.shop(repo, agents={"executor": client}, workspace=workspace, checks=["test -f new.txt"])
    id = shop.add_story()
    scripted.script(executor=executor)
    assert "untracked files: new.txt" in shop.run()
    assert (shop.story(id).status, shop.story(id).rounds) == ("done", 2)
    assert git(repo, "show", "main:new.txt" if workspace == "merge" else f"perpetuum/{id}:new.txt") == "new"
    assert (repo / "new.txt").exists() == (workspace == "merge")
    assert len(git(repo, "worktree", "list").splitlines()) == 1 and not git(repo, "status", "--short")


def test_a_long_rejection_reaches_the_executor_whole_and_once(scripted, repo):
    reason = "!/第一行 $HOME \"引号\" 'x'\n" + "".join(f"第 {n} 条：{'合计不对，' * 7}\n" for n in range(180))
    shop = scripted.shop(repo, agents={"executor": "codex"})
    shop.add_story()
    scripted.script(validator=lambda agent: [reject(reason) if agent.opening else accept("Right now.")])
    shop.run()
    assert len(reason.encode()) > 20_000
    assert [prompt.count(reason.strip()) for prompt in scripted.prompts("executor")] == [0, 1]
