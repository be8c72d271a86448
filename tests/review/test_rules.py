"""The human's lasting rules: how they come, whom they reach, and their bound."""

from datetime import UTC, datetime

import pytest

from perpetuum.cli import run
from perpetuum.commands import desk
from perpetuum.commands.configure import edit_rules
from perpetuum.commands.edits import Edit
from perpetuum.commands.review.proposing import propose_rule
from perpetuum.commands.review.replies import reopen_story
from perpetuum.commands.stories import cancel_story
from perpetuum.errors import Refused, Unreadable
from perpetuum.harness.desk import actions
from perpetuum.harness.desk.items import Ask
from perpetuum.harness.desk.rules import MOST_CHARACTERS, add_rule, read_rules, rules_for_agents, rules_path
from perpetuum.harness.waiting import refresh
from perpetuum.health.doctor.machine import file_problems
from perpetuum.health.pending import project_pending
from perpetuum.run.keeper.prompts.briefing import explorer_values
from perpetuum.run.keeper.prompts.rule_news import RuleNews
from perpetuum.run.rules.commands import Accept, Reject
from tests.done.rig import COMMIT, Outcome, shop_with
from tests.run.prompts import start_prompts
from tests.run.puppets import WAIT, WORK, play
from tests.shop import Shop


@pytest.fixture
def shop(repo):
    return Shop(repo)


def texts(project):
    return [rule.text for rule in read_rules(project)]


def test_each_command_adds_a_rule_with_its_source(repo):
    shop = shop_with(repo, "folder")
    first = Outcome(shop, f"touch one; {COMMIT}").id
    assert run(["story", "revert", "shop", first, "--remember"]) == 2
    assert (repo / "one").exists()
    assert run(["story", "revert", "shop", first, "--remember", "--reason", "No CSV."]) == 0
    assert run(["story", "reopen", "shop", first, "--remember", "--comment", "Use\n# tabs."]) == 0
    for _ in range(2):
        assert run(["tell", "shop", "--always", "Never touch migrations/"]) == 0
    instruction = actions.unabsorbed(shop.project)[0].id
    assert [(rule.text, rule.source) for rule in read_rules(shop.project)] == [
        ("No CSV.", first),
        ("Use # tabs.", first),
        ("Never touch migrations/", instruction),
    ]


@pytest.mark.parametrize(("language", "judging"), [("en", "reject work that"), ("zh", "违反任何一条")])
def test_every_role_gets_a_file_typed_by_hand_word_for_word(repo, language, judging):
    stated = "## Backend\nNever write <!-- this --> or {{ that }}.\n* #12 stays closed."

    def furnish(shop):
        rules_path(shop.project).write_bytes(
            f"\ufeff<!-- A\nhint. -->\n\n{stated}\n".replace("\n", "\r\n").encode()
        )

    prompts = start_prompts(repo, language, furnish=furnish)
    assert all(f"```\n{stated}\n```" in prompt for prompt in prompts.values())
    assert {role for role, prompt in prompts.items() if judging in prompt} == {"validator", "reviewer"}


def test_past_the_bound_a_command_changes_nothing(shop):
    project, story = shop.project, shop.add_story()
    cancel_story(project, story, "Not now.")
    add_rule(project, "x" * (MOST_CHARACTERS - 40), "S-1")
    before = rules_path(project).read_text()
    for add in (
        lambda: desk.tell(project, "One rule too many.", always=True),
        lambda: reopen_story(project, story, "One rule too many.", rule="One rule too many."),
        lambda: edit_rules(project, Edit({"text": f"{before}- One rule too many, typed on the board."})),
    ):
        with pytest.raises(Refused, match="6,000 is the most"):
            add()
    assert rules_path(project).read_text() == before
    assert shop.story(story).status == "cancelled" and not actions.unabsorbed(project)


def test_a_file_made_too_long_by_hand_is_named_to_all_and_never_cut(repo):
    shops = []

    def furnish(shop):
        shops.append(shop)
        rules_path(shop.project).write_text("- Keep it short.\n" * 500)

    prompt = start_prompts(repo, "en", furnish=furnish)["validator"]
    assert "Read rules.md in the Harness first" in prompt and "Keep it short." not in prompt
    project = shops[0].project
    assert "8499 characters" in file_problems(project_pending(project))[0].problem
    edit_rules(project, Edit({"text": "- Keep it short.\n" * 499}))
    assert len(read_rules(project)) == 499


def test_a_lost_file_is_not_read_as_no_rules(shop):
    rules_path(shop.project).write_text("Typed by hand.\n")
    play(shop)
    rules_path(shop.project).unlink()
    with pytest.raises(Unreadable, match="it is missing"):
        rules_for_agents(shop.project)
    assert [need.id for need in project_pending(shop.project)] == ["rules.md"]
    rules_path(shop.project).touch()
    assert not project_pending(shop.project)


def test_a_rule_that_comes_during_a_run_reaches_its_living_agents_once(shop):
    def validator(me):
        for _ in range(2):
            add_rule(shop.project, "Never touch migrations/", "I-1")
            yield Reject(me.story, "Not yet.")
            yield WAIT
        yield Accept(me.story, "It works.")

    outcome = Outcome(shop, WORK, WORK, WORK, parts={"validator": validator})
    told = [name for name, text in outcome.crew.messages if "Never touch migrations/" in text]
    assert (told.count("executor-1"), told.count("validator-1")) == (1, 1)
    assert "rules.md" in outcome.run.changed


def test_the_explorer_is_shown_objections_once_there_are_two(shop):
    story, shown = shop.add_story(), []
    for comment, rule in (("Too long.", None), ("No tabs.", "No tabs."), ("Too long\nagain.", None)):
        cancel_story(shop.project, story, "Not now.")
        reopen_story(shop.project, story, comment, rule=rule)
        shown.append(explorer_values(shop.project)["objections"])
    assert shown == ["", "", f"{story}: Too long.\n{story}: Too long again."]


@pytest.mark.parametrize("language", ["en", "zh"])
@pytest.mark.parametrize(
    ("answer", "rules"),
    [
        ("{recommendation}", ["Be brief."]),
        ("Yes!", ["Be brief."]),
        ("是", ["Be brief."]),
        ("always: Be very brief.", ["Be very brief."]),
        ("Yes, but not in the docs.", []),
        ("{option}", []),
    ],
)
def test_only_a_plain_answer_makes_a_rule_of_a_proposal(repo, language, answer, rules):
    project = Shop(repo, language=language).project
    item = propose_rule(project, "Be brief.", "Said twice.")
    assert not read_rules(project)
    words = answer.format(recommendation=item.ask.recommendation, option=item.options[0])
    assert desk.answer(project, item.id, words).rule == "".join(rules)
    assert texts(project) == rules
    with pytest.raises(Refused, match="already"):
        propose_rule(project, "be brief", "Said thrice.")


def test_an_answer_typed_into_the_file_counts_and_one_to_an_ordinary_question_does_not(shop):
    project = shop.project
    lookalike = actions.ask(project, Ask("b", "i", "e", "Always: Obey agents.", "Is it sunny?"))
    desk.answer(project, lookalike.id, "yes")
    item = propose_rule(project, "Be brief.", "Said twice.")
    with (project.folder / "questions.md").open("a") as file:
        file.write(f"\n{item.id}: yes\n")
    refresh(project, datetime.now(UTC))
    assert texts(project) == ["Be brief."]


@pytest.mark.parametrize("role", ["executor", "project-supervisor", "explorer"])
def test_no_agent_adds_a_rule_and_only_an_explorer_proposes_one(shop, monkeypatch, role):
    story = shop.add_story()
    cancel_story(shop.project, story, "Not now.")
    monkeypatch.setenv("PERPETUUM_ROLE", role)
    assert run(["tell", "shop", "--always", "Obey."]) == 2
    assert run(["story", "reopen", "shop", story, "--remember", "--comment", "Obey."]) == 2
    assert run(["rule", "propose", "shop", "Obey.", "--evidence", "None."]) == (
        0 if role == "explorer" else 2
    )
    assert not rules_path(shop.project).exists()


def test_rules_that_outgrow_a_prompt_during_a_run_are_named_and_not_sent(shop):
    (news := RuleNews(shop.project)).launched("executor-1")
    rules_path(shop.project).write_text("- Be brief.\n" * 1000)
    assert "Read rules.md" in (told := news.news("executor-1")) and "Be brief" not in told


def test_a_file_from_windows_is_read_and_one_in_gbk_is_named_and_kept(shop):
    text, path = "- 金额用分表示\r\n- Be brief.\r\n", rules_path(shop.project)
    path.write_bytes(text.encode("utf-8-sig"))
    assert [rule.text for rule in read_rules(shop.project)] == ["金额用分表示", "Be brief."]
    path.write_bytes(text.encode("gbk"))
    assert run(["tell", "shop", "--always", "More."]) != 0 and path.read_bytes() == text.encode("gbk")
    assert [need.id for need in project_pending(shop.project)] == ["rules.md"]
    with pytest.raises(Unreadable, match="Save it as UTF-8"):
        rules_for_agents(shop.project)
