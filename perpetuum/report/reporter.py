"""The Reporter agent's short run. It shares no lock, socket or folder with the project's own runs."""

import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from perpetuum.agents.clients.protocol import Launch
from perpetuum.agents.clients.registry import CLIENTS
from perpetuum.agents.confinement import confinement_problems
from perpetuum.agents.crew import Crew
from perpetuum.agents.environment import agent_environment
from perpetuum.agents.processes import sweep
from perpetuum.agents.screens import open_by_hand
from perpetuum.agents.signals import Cause, Fault, Idle
from perpetuum.agents.tmux import socket_name
from perpetuum.errors import Failed, PerpetuumError, Refused, Unreadable
from perpetuum.formats.durations import describe_duration
from perpetuum.formats.text import fenced
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.quota import note_quota
from perpetuum.harness.runtime.records import AgentRecord
from perpetuum.harness.runtime.usage import Tokens, spend
from perpetuum.harness.team.models import Choice
from perpetuum.harness.team.settings import Team, choices_for
from perpetuum.i18n import N_
from perpetuum.report.page import QUOTE_CHARACTERS, Page, Reading
from perpetuum.roles import Role
from perpetuum.run.gate import low_quotas
from perpetuum.run.keeper.lineup import calls_for_stand_in, hold_choice, limit_of
from perpetuum.run.relay import READING, Relays, identity_variables
from perpetuum.run.requests import Mailbox
from perpetuum.run.rules.commands import Report
from perpetuum.run.spending.budgets import RUNS, TOKENS, Budgets
from perpetuum.sandbox.building import policy_for_agent
from perpetuum.sandbox.dirs import confined_projects, project_dirs, shield_path
from perpetuum.secrecy.known import mask_secrets
from perpetuum.templates import SKILLS, render
from perpetuum.work.workspaces import kind_for

NAME = Role.REPORTER.value
TIME_LIMIT = timedelta(minutes=15)
FACTS_CHARACTERS = 20_000


def end_leftover_reporter(project: Project) -> None:
    """End what a Reporter that was killed has left. Only the holder of the report lock may call this."""
    if (_folder(project) / "agents" / NAME / "hooks").exists():
        sweep(_socket(project), _folder(project))


def read_facts(project: Project, page: Page, *, stopped: Callable[[], bool]) -> Reading:
    """Have an agent read the page. Whatever goes wrong, the result says so, and no process is left."""
    try:
        return _Reporter(project, page, stopped).read()
    except (PerpetuumError, OSError) as error:
        return Reading(missing=str(error))


@dataclass(frozen=True)
class _Reporter:
    project: Project
    page: Page
    stopped: Callable[[], bool]

    def read(self) -> Reading:
        """It only reads, so a stand-in starts afresh. If all fail, the first says why."""
        team, failures = _team(self.project), []
        for choice in choices_for(Role.REPORTER, self.project.config(), team):
            try:
                reading, fault = self._read_with(choice, team)
            except PerpetuumError:
                if not choice.stands_in:
                    raise
                continue
            if not fault or not calls_for_stand_in(fault, choice):
                return reading
            failures.append(reading)
        return failures[0]

    def _read_with(self, choice: Choice, team: Team) -> tuple[Reading, Fault | None]:
        if reason := self._reason_to_skip(choice):
            return Reading(missing=reason), Fault(NAME, Cause.LIMIT, reason)
        folder = _folder(self.project)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        launch = self._launch(choice, team)
        mask = partial(mask_secrets, self.project)
        crew = Crew(_socket(self.project), folder, stall_after=team.stall_after, mask=mask)
        try:
            crew.start(launch)
            ending = self._await_report(crew)
        finally:
            crew.close()
        with suppress(OSError):
            self._record_usage(crew, choice.client)
        if isinstance(ending, Reading):
            return replace(ending, tokens=crew.tokens(NAME)), None
        if ending.cause is Cause.LIMIT:
            hold_choice(self.project.home, choice, ending)
        missing = f"{ending.detail.rstrip('.')}. {ending.fix}".strip()
        return Reading(missing=missing, tokens=crew.tokens(NAME)), ending

    def _record_usage(self, crew: Crew, client: str) -> None:
        budgets, now = Budgets.leniently(self.project), datetime.now(UTC)
        counts = crew.counts(NAME)
        if counts is None:
            spend(self.project, budgets.today(now), tokens=Tokens(unknown=True))
        elif counts:
            budgets.charge("report", AgentRecord(NAME, NAME, client), counts, now)
        if quota := crew.quota(NAME):
            note_quota(self.project.home, client, quota, now)

    def _reason_to_skip(self, choice: Choice) -> str:
        if self.stopped():
            return self.page.gettext("It was stopped.")
        if self.page.facts.dormant:
            return self.page.gettext(
                "The project is paused and nothing has happened, so no model was called."
            )
        client = choice.client
        if until := limit_of(self.project.home, choice):
            when = self.page.time(until)
            return self.page.gettext("A usage limit holds {client} until {until}.", client=client, until=when)
        budgets, now, language = Budgets.leniently(self.project), datetime.now(UTC), self.page.language
        for hold in low_quotas(self.project.home, budgets.allowance, [client], now, language):
            return self.page.gettext("No model was called: {remark}.", remark=hold.remark)
        for budget in (each for each in budgets.spent(now) if each.key != RUNS):
            if budget.key == TOKENS and not budget.shared:
                return self.page.gettext("Today's token budget is spent.")
            return self.page.gettext("No model was called: {remark}.", remark=budget.remark(language))
        return ""

    def _launch(self, choice: Choice, team: Team) -> Launch:
        project, run_folder, client, model = self.project, _folder(self.project), choice.client, choice.model
        variables = project.home.environment() | identity_variables(project, run_folder, NAME, NAME)
        folder = self._trusted_folder(client, team, agent_environment(variables))
        facts, working = self.page.render(None), kind_for(team).trusted_folder(project)
        values = {
            "project": project.id,
            "folder": working if working.is_dir() else project.config().path,
            "confined": team.confined,
            "harness": project.folder,
            "page": project.reports_folder / f"{self.page.day}.md",
            "facts": fenced(facts[:FACTS_CHARACTERS]),
            "clipped": len(facts) > FACTS_CHARACTERS,
            "playbook": (SKILLS / "perpetuum" / "playbooks" / "reporter.md").read_text(encoding="utf-8"),
        }
        prompt = render(SKILLS / "perpetuum" / "prompts" / f"reporter.{self.page.language}.md.j2", values)
        launch = Launch(NAME, client, folder, prompt, team.permissions, (project.folder,), variables, model)
        if not team.confined:
            return launch
        shield_path(project.home)
        for problem in confinement_problems(project, team, agent_environment(variables), [client]):
            raise Failed(str(problem))
        return replace(launch, make_policy=partial(policy_for_agent, project_dirs(project), team.allow, None))

    def _trusted_folder(self, name: str, team: Team, environment: dict[str, str]) -> Path:
        client, working = CLIENTS[name], kind_for(team).trusted_folder(self.project)
        for folder in (working, self.project.config().path, self.project.folder):
            if folder.is_dir() and client.trusts(folder, environment):
                return folder
        wanted = working if working.is_dir() else self.project.folder
        if not client.find(environment["PATH"]):
            return wanted  # Starting it then fails with the better message: how to install it.
        message = N_("{client} does not trust {folder}. {fix}")
        fix = open_by_hand(name, wanted)
        raise Failed(self.page.gettext(message, client=client.title, folder=wanted, fix=fix))

    def _await_report(self, crew: Crew) -> Reading | Fault:
        mailbox = Mailbox(_folder(self.project))
        deadline = time.monotonic() + TIME_LIMIT.total_seconds()
        relays = Relays(self.project, _folder(self.project), READING)
        while not self.stopped():
            relays.serve(lambda name: (NAME, None))
            if text := _take_report(self.project, mailbox):
                return Reading(text)
            for signal in crew.poll():
                if isinstance(signal, Fault):
                    return signal
                if isinstance(signal, Idle) and not signal.background:
                    return Reading(missing=self.page.gettext("It ended its turn without a report."))
            if time.monotonic() > deadline:
                limit = describe_duration(TIME_LIMIT)
                return Reading(missing=self.page.gettext("It did not finish within {limit}.", limit=limit))
            time.sleep(0.1)
        return Reading(missing=self.page.gettext("It was stopped."))


def _take_report(project: Project, mailbox: Mailbox) -> str:
    for request in mailbox.take(partial(mask_secrets, project)):
        if not isinstance(request.command, Report):
            refusal = "The Reporter only reads. Finish with `perpetuum agent report TEXT`."
        elif len(request.command.text) > QUOTE_CHARACTERS:
            refusal = f"A reading has at most {QUOTE_CHARACTERS} characters. Shorten it, and report again."
        else:
            mailbox.answer(request, "Your reading is in the report. End your turn.")
            return request.command.text
        mailbox.answer(request, refusal, Refused.exit_code)
    return ""


def _team(project: Project) -> Team:
    try:
        return project.team()
    except Unreadable:
        return dict(confined_projects(project.home)).get(project, Team())


def _folder(project: Project) -> Path:
    return project.runtime / NAME


def _socket(project: Project) -> str:
    return f"{socket_name(project.home, project.id)}-report"
