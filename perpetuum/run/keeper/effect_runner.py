"""Carrying out the effects that the rules ask for."""

import threading
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property, partial
from typing import TYPE_CHECKING, assert_never

from perpetuum.agents.clients.protocol import ClientMissing
from perpetuum.agents.crew import Crew
from perpetuum.agents.signals import Cause, Fault
from perpetuum.agents.strays import end_strays
from perpetuum.errors import Failed, PerpetuumError, Refused
from perpetuum.files import write_atomic
from perpetuum.formats.durations import describe_duration
from perpetuum.formats.text import fenced, first_line
from perpetuum.git.changes import Span
from perpetuum.harness.desk.approval import read_answer
from perpetuum.harness.noticed import Note, mark_explored, noticed_for_explorer
from perpetuum.harness.runtime.log import say
from perpetuum.harness.runtime.records import describe_tokens
from perpetuum.harness.runtime.stages import Outcome
from perpetuum.harness.stories.proved import proof_line
from perpetuum.harness.stories.record import StoryResult
from perpetuum.harness.stories.results import describe_cautions, describe_change, with_result
from perpetuum.harness.stories.store import load_story
from perpetuum.harness.stories.story import CHECKED
from perpetuum.harness.team.settings import Delegate
from perpetuum.roles import BUILDERS, Role
from perpetuum.run.alarms import raise_alarm
from perpetuum.run.keeper.backlog_summary import note_explored, survey
from perpetuum.run.keeper.context import RunContext
from perpetuum.run.keeper.launches import prepare_launch
from perpetuum.run.keeper.lineup import hold_choice, limit_of, problem_of
from perpetuum.run.keeper.losses import Losses
from perpetuum.run.keeper.messages import Messages
from perpetuum.run.keeper.meter import Meter
from perpetuum.run.keeper.prompts.rule_news import RuleNews
from perpetuum.run.keeper.prompts.validator_brief import describe_work
from perpetuum.run.keeper.stand_ins import StandIns
from perpetuum.run.keeper.story_checks import StoryChecks
from perpetuum.run.keeper.story_work import StoryWork
from perpetuum.run.requests import Mailbox
from perpetuum.run.rules import effects as fx
from perpetuum.run.rules.events import Event, Halted, LaunchFailed, Obstructed, Surveyed
from perpetuum.run.rules.notices import to_delegate
from perpetuum.run.rules.state import Agent
from perpetuum.work.checks.result import Check
from perpetuum.work.handover import add_report

if TYPE_CHECKING:
    from perpetuum.run.keeper.job_watch import JobWatch
    from perpetuum.run.keeper.tries import Tries


class EffectRunner:
    """Does to terminals and files what the rules have decided."""

    def __init__(self, context: RunContext, crew: Crew, meter: Meter, post: Callable[[Event], None]) -> None:
        self._context, self._crew, self._meter, self._post = context, crew, meter, post
        self._mailbox, self._messages = Mailbox(context.folder), Messages(context.folder)
        self._agents: dict[str, Agent] = {}
        self._noticed: list[Note] = []  # what the Explorer was shown
        self._criteria = ""  # as the Validator last saw them
        self._seen: tuple[Span, ...] = ()  # the change, likewise
        self._rules = RuleNews(context.project)
        self._checking: threading.Thread | None = None
        self._checks: StoryChecks | None = None
        self.work: StoryWork | None = None
        self.tries: Tries | None = None  # for an improving Story
        self.stand_ins = StandIns(
            context, crew, meter, lambda name, words: self._launch(self._agents[name], words)
        )

    @cached_property
    def jobs(self) -> "JobWatch":
        from perpetuum.run.keeper.job_watch import JobWatch  # It loads the code of every job manager.

        return JobWatch(self._context)

    def close(self) -> None:
        """End every process of the run, a check that was just starting included."""
        if self.work and self._checking and self._checking.is_alive():
            self.work.abandoned = True
            self._crew.close()
            self._checking.join(2)
        self._crew.close()

    def perform(self, effect: fx.Effect) -> Event | None:
        """Carry it out. What it returns, the rules must hear before anything else."""
        match effect:
            case fx.ClaimStory(story, approved):
                self._claim(story, approved=approved)
            case fx.StartAgent(agent, request):
                try:
                    said = self._launch(agent, asked=request is not None)
                except PerpetuumError as error:
                    return LaunchFailed(agent.name, str(error), request, refused=isinstance(error, Refused))
                if request:
                    self._mailbox.answer(request, said)
            case fx.End(name):
                self._crew.stop(name)
            case fx.Enqueue(name, number, text):
                self._messages.enqueue(name, number, text)
            case fx.Deliver(name, numbers):
                text = self._messages.read(name, numbers) + self._news(name) + self._rules.news(name)
                return self.stand_ins.deliver(name, f"m{numbers[-1]}", text)
            case fx.Confirm(name, numbers):
                self._messages.confirm(name, numbers)
            case fx.Answer(request, text, status):
                self._mailbox.answer(request, text, status)
            case fx.ShowScreen(request, name):
                self._mailbox.answer(request, self._crew.screen(name))
            case fx.Alarm(fault):
                self._alarm(fault)
            case fx.Survey():
                try:
                    self._post(Surveyed(survey(self._context)))
                except PerpetuumError as error:  # The run's fault, not that of the command which led here.
                    self._post(Halted(Outcome.FAILED, str(error)))
            case fx.Explored():
                note_explored(self._context.project)
                mark_explored(self._context.project, self._noticed)
            case fx.EndJob(request):
                said, ended = self.jobs.cancel(effect)
                self._mailbox.answer(request, said)
                return ended
            case fx.RunTry():
                return self._try(effect)
            case fx.Log(line):
                self._say(line)
            case _:
                assert self.work and self._checks, "the rules ask for these only once a Story is claimed"
                return self._advance(self.work, self._checks, effect)
        return None

    def _advance(self, work: StoryWork, checks_of: StoryChecks, effect: fx.StoryEffect) -> Event | None:
        id = work.story.id
        match effect:
            case fx.Prepare():
                self._say(f"{id}: preparing {work.folder}")
                self._in_thread(
                    checks_of.prepare,
                    lambda error: Halted(Outcome.FAILED, f"`prepare` could not run: {error}"),
                )
            case fx.RunChecks(users_files, lands):
                if lands:
                    load_story(work.project, id)  # The Validator can still mend an unreadable file.
                self._in_thread(
                    partial(checks_of.check, users_files, lands=lands),
                    lambda error: Obstructed(f"The checks could not run: {error}"),
                )
            case fx.Complete(round, evidence, checks, account):
                self._save_output(round, (*work.judgement.proof.flaky, *checks))
                Losses(work).credit(account)
                self._tell_of_result(work, work.complete(round, evidence, account), round)
            case fx.RecordRejection(round, reason, checks, others) if others:
                work.record_collision(round, reason, checks, others)
                self._save_output(round, checks)
                self._say(f"{id}: collides with {', '.join(others)}: {first_line(reason)}")
            case fx.RecordRejection(round, reason, checks, first_losses=True):
                work.record_losses(round, reason, checks)
                self._say(f"{id}: back to the Executor: {first_line(reason)}")
            case fx.RecordRejection(round, reason, checks):
                work.record_rejection(round, reason, checks)
                self._save_output(round, checks)
                self._say(f"{id}: rejected, round {round}: {first_line(reason)}")
            case fx.AskAboutBase(reason):
                question = work.ask_about_base(reason)
                self._say(f"{id}: the base is red too; the project waits for the answer to {question}")
            case fx.AskHuman(rounds, reason):
                self._say(f"{id}: out of rounds; it waits for the answer to {work.ask_human(rounds, reason)}")
            case fx.AskApproval(round, evidence, account):
                self._say(f"{id}: it waits for approval in {Losses(work).ask(round, evidence, account)}")
            case fx.Escalate(problem):
                self._say(f"{id}: it waits for escalation {work.escalate(problem)}: {first_line(problem)}")
            case fx.Park(wait):
                work.park(wait)
                self._say(f"{id}: waiting on {wait.waiting_on}: {first_line(wait.reason)}")
            case fx.KeepReport(task, text):
                try:
                    add_report(work.workspace.top.path, task, text)
                except (PerpetuumError, OSError) as error:
                    self._say(f"warning: the report on task {task} was not kept: {error}")
            case fx.LaunchJob(request):
                started = self.jobs.start(work, effect)
                self._mailbox.answer(request, started.job)
                return started
            case fx.AwaitJobs():
                self.jobs.leave(work, effect)
            case _:
                assert_never(effect)
        return None

    def _try(self, effect: fx.RunTry) -> Event:
        if not self.tries:
            raise Refused("Your Story improves no metric, so it has no tries. Commit your work, and report.")
        event, said = self.tries.start(effect, self._in_thread)
        if said:
            self._mailbox.answer(effect.request, said)
        return event

    def _claim(self, story: str, *, approved: bool) -> None:
        self.work = StoryWork.claim(self._context, story)
        workspace = self.work.workspace
        if workspace.record.held and (held := read_answer(workspace.project, workspace.story)):
            workspace.change(held=replace(held, ready=approved))  # Agents may change what was accepted.
        environment = self._crew.environment(self._context.project.home.environment())
        self._checks = StoryChecks(self.work, environment, self._end_strays)
        if self.work.story.improve:
            from perpetuum.run.keeper.tries import Tries

            self.tries = Tries(self.work, environment, self._post)
            self.tries.clear_unfinished()
        if not self._context.prepares_slowly:
            self._checks.prepare()

    def _in_thread(self, task: Callable[[], Event], failed: Callable[[str], Event]) -> None:
        """Run a slow task aside. Whatever goes wrong in it, the keeper gets an event."""

        def run() -> None:
            try:
                self._post(task())
            except Exception as error:
                self._post(failed(str(error)))

        self._checking = threading.Thread(target=run, daemon=True)
        self._checking.start()

    def _end_strays(self) -> list[str]:
        terminals = [process.pid for name in list(self._agents) if (process := self._crew.process(name))]
        return end_strays(self._context.folder, terminals) if terminals else []

    def _news(self, name: str) -> str:
        """A Validator that is asked again gets the work as it now stands, and changed criteria."""
        if self._agents[name].role is not Role.VALIDATOR or not self.work:
            return ""
        change = describe_work(self.work, self._seen)
        self._seen = self.work.checked_spans
        news = f"\n\n{fenced(change)}" if change else ""
        before, self._criteria = self._criteria, self.work.criteria()
        if self._criteria and self._criteria != before:
            news += f"\n\nThe acceptance criteria have changed. They are now:\n{fenced(self._criteria)}"
        return news

    def _launch(self, agent: Agent, more: str = "", *, asked: bool = False) -> str:
        """Start the agent, and return what its parent is told. A client's fault comes back as a signal."""
        if agent.role is Role.EXPLORER:
            if not self._context.lead.take():
                raise Failed(
                    "Another run has the inbox or explores, so no Explorer is needed. Go on to report."
                )
            self._noticed = noticed_for_explorer(self._context.project)
        elif agent.role is Role.VALIDATOR and self.work:
            self._criteria, self._seen = self.work.criteria(), self.work.checked_spans
        elif agent.role in BUILDERS and self.work:  # A lean run claims and launches in one step.
            self.work.workspace.note_turn(True)
        self._rules.launched(agent.name)
        lineup = self._context.lineup
        lineup.assign(agent)
        launch = prepare_launch(self._context, agent, self.work)
        launch = replace(launch, prompt=f"{launch.prompt}\n\n{more}") if more else launch
        self._agents[agent.name] = agent
        if until := limit_of(self._context.project.home, lineup.choice_of(agent)):
            detail = f"a usage limit holds {launch.client}"
            self._post(Fault(agent.name, Cause.LIMIT, detail, resets_at=until))
            return agent.name
        if agent.parent or self._context.lean or more:
            on_task = f" on {agent.task}" if agent.task else ""
            self._say(f"starting {agent.name} ({launch.client}){on_task}")
        write_atomic(self._context.folder / "prompts" / f"{agent.name}.md", launch.prompt)
        try:
            self.stand_ins.check(agent, launch)
            if asked and self._context.team.delegate is Delegate.CC_USE:
                return to_delegate(agent.name, self._crew.expect(launch))
            self._crew.start(launch)
        except ClientMissing as error:
            self._post(Fault(agent.name, Cause.MISSING, error.problem, error.fix))
        return agent.name

    def _alarm(self, fault: Fault) -> None:
        context = self._context
        choice = context.lineup.choice_of(self._agents[fault.agent])
        if fault.cause is Cause.LIMIT:
            until = hold_choice(context.project.home, choice, fault)
            when = f"{until.astimezone(context.zone):%Y-%m-%d %H:%M}"
            self._say(f"no project launches {choice.limit_keys[0]} before {when}")
        else:
            raise_alarm(context.project, problem_of(choice, fault))

    def _tell_of_result(self, work: StoryWork, result: StoryResult, rounds: int) -> None:
        self._meter.count(self._agents.values())
        id, took = work.story.id, describe_duration(datetime.now(UTC) - self._context.started_at)
        tokens = describe_tokens(self._meter.of_story(id))
        cost = f"{rounds} round{'s' * (rounds > 1)}, {took}, {tokens} tokens"
        verdict = with_result(work.story, result).verdict_text
        self._say(f"{id}: done after {cost}" + ("" if verdict == CHECKED else f"; {verdict}"))
        facts = [describe_change(result, "en"), proof_line(result.tests, "en")]
        for line in filter(None, [*facts, *describe_cautions(result, "en")]):
            self._say(f"{id}: {line}")

    def _save_output(self, round: int, checks: tuple[Check, ...]) -> None:
        if checks:
            text = "\n".join(f"$ {check.command}\n{check.output}\n{check.summary}\n" for check in checks)
            write_atomic(self._context.folder / "checks" / f"round-{round}.txt", text)

    def _say(self, line: str) -> None:
        say(self._context.project, line)
