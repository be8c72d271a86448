"""The old names of modules and public names that have moved, and the import hook that keeps them working.

A key is a name as a release had it, and its value the present one, both without `perpetuum.`.
"""

import sys
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

MODULES = {
    "agents.claude": "agents.clients.claude",
    "agents.client": "agents.clients.registry",
    "agents.codex": "agents.clients.codex",
    "agents.codex_hooks": "agents.clients.codex_hooks",
    "agents.events": "agents.clients.events",
    "agents.program": "agents.clients.program",
    "agents.protocol": "agents.clients.protocol",
    "agents.transcripts": "agents.clients.transcripts",
    "agents.watch": "agents.turns",
    "checks": "checks.shell",
    "cli.completion": "cli.machine.completion",
    "cli.doctor": "cli.machine.doctor",
    "cli.setup": "cli.machine.setup",
    "cli.units": "cli.machine.units",
    "cli.web": "cli.machine.web",
    "commands.doctor": "health.doctor.diagnosis",
    "commands.doctor_machine": "health.doctor.machine",
    "commands.doctor_project": "health.doctor.project",
    "commands.listing": "health.listing",
    "commands.pending": "health.survey",
    "commands.report": "report.daily",
    "commands.report_day": "report.writing",
    "commands.setup": "commands.setup.conversation",
    "commands.setup_draft": "commands.setup.draft",
    "commands.setup_preflight": "commands.setup.preflight",
    "commands.setup_words": "commands.setup.summary",
    "commands.signals": "interrupts",
    "commands.status": "health.status",
    "commands.unit_logs": "commands.logs",
    "delivery.entries": "delivery.plan.entries",
    "delivery.outline": "delivery.plan.outline",
    "delivery.plan": "delivery.plan.reading",
    "delivery.plan_cache": "delivery.plan.cache",
    "delivery.roles": "rights",
    "delivery.task_fields": "delivery.plan.task_fields",
    "durations": "formats.durations",
    "git.landing": "checks.landing",
    "git.workspace": "git.worktrees",
    "harness.board": "harness.stories.backlog",
    "harness.caller": "rights",
    "harness.claim": "harness.stories.claim",
    "harness.cron": "cron.lines",
    "harness.cron_fields": "cron.fields",
    "harness.cron_phrases": "cron.plain_words",
    "harness.cron_words": "cron.description",
    "harness.desk": "harness.desk.actions",
    "harness.desk_entry": "harness.desk.entry",
    "harness.desk_items": "harness.desk.items",
    "harness.desk_sheet": "harness.desk.sheet",
    "harness.desk_store": "harness.desk.store",
    "harness.desk_typed": "harness.desk.typed",
    "harness.env_file": "formats.env_file",
    "harness.front_matter": "formats.front_matter",
    "harness.markdown": "formats.markdown",
    "harness.merge": "formats.merge",
    "harness.project": "harness.home",
    "harness.records": "harness.runtime.records",
    "harness.repeats": "harness.stories.repeats",
    "harness.runtime": "harness.runtime.state",
    "harness.settings_file": "formats.fields",
    "harness.stories": "harness.stories.store",
    "harness.story": "harness.stories.story",
    "harness.story_file": "harness.stories.file",
    "harness.usage": "harness.runtime.usage",
    "harness.values": "formats.values",
    "harness.yaml_edit": "formats.yaml_edit",
    "harness.yaml_read": "formats.yaml_read",
    "report.pending": "health.pending",
    "report.shelf": "report.folder",
    "report.words": "phrases.report",
    "run.account": "run.log",
    "run.checking": "run.keeper.checking",
    "run.effects": "run.rules.effects",
    "run.events": "run.rules.events",
    "run.keeper": "run.keeper.loop",
    "run.launches": "run.keeper.launches",
    "run.messages": "run.keeper.messages",
    "run.meter": "run.keeper.meter",
    "run.notices": "run.rules.notices",
    "run.performer": "run.keeper.effect_runner",
    "run.permits": "run.rules.permits",
    "run.recorder": "run.keeper.recorder",
    "run.reporter": "report.reporter",
    "run.roles": "roles",
    "run.rules": "run.rules.decision",
    "run.scene": "run.keeper.context",
    "run.state": "run.rules.state",
    "run.step": "run.rules.step",
    "run.story_work": "run.keeper.story_work",
    "run.watch": "run.keeper.harness_edits",
    "run.wording": "phrases.run",
}
NAMES = {
    "agents.cc_use.hand_over": "agents.cc_use.write_prompt",
    "agents.client.Client": "agents.clients.protocol.Client",
    "agents.client.ClientMissing": "agents.clients.protocol.ClientMissing",
    "agents.client.Launch": "agents.clients.protocol.Launch",
    "agents.client.Problem": "problem.Problem",
    "agents.crew.ClientMissing": "agents.clients.protocol.ClientMissing",
    "agents.protocol.Problem": "problem.Problem",
    "agents.watch.Watch": "agents.turns.TurnTracker",
    "checks.Check": "checks.result.Check",
    "cli.table.HUMAN_ONLY": "rights.HUMAN_ONLY",
    "commands.deliver.Handover": "commands.deliver.ScheduledDelivery",
    "commands.deliver.hand_over": "commands.deliver.schedule_delivery",
    "commands.doctor_machine.Finding": "problem.Problem",
    "commands.doctor_machine.file_findings": "health.doctor.machine.file_problems",
    "commands.doctor_machine.folder_findings": "health.doctor.machine.folder_problems",
    "commands.doctor_machine.home_findings": "health.doctor.machine.home_problems",
    "commands.doctor_machine.path_findings": "health.doctor.machine.path_problems",
    "commands.doctor_machine.program_findings": "health.doctor.machine.program_problems",
    "commands.doctor_project.check_findings": "health.doctor.repository.check_problems",
    "commands.doctor_project.client_findings": "health.doctor.project.client_problems",
    "commands.doctor_project.harness_findings": "health.doctor.project.unmended_files",
    "commands.doctor_project.team_findings": "health.doctor.project.team_problems",
    "commands.pending.Need": "health.pending.Need",
    "commands.pending.Pending": "health.pending.Pending",
    "commands.pending.Timers": "health.pending.Timers",
    "commands.report_day.Draft": "report.writing.BegunReport",
    "commands.runs.live_run": "run.liveness.live_run",
    "commands.schedule.read_plain": "cron.plain_words.read_plain",
    "commands.setup.hand_over": "commands.setup.conversation.open_client",
    "commands.skills.Installation": "commands.skills.InstalledSkill",
    "commands.status.Overview": "health.status.HomeStatus",
    "commands.status.ProjectState": "run.gate.ProjectState",
    "delivery.checking.TIMEOUT": "checks.runner.DEFAULT_TIMEOUT",
    "delivery.entries.Entry": "delivery.plan.entries.PlanEntry",
    "delivery.overview.survey": "delivery.survey.survey",
    "delivery.overview.with_fixes": "delivery.survey.with_fixes",
    "delivery.roles.require_role": "rights.require_right",
    "delivery.state.State": "delivery.state.DeliveryState",
    "delivery.state.Verdict": "delivery.state.ReviewVerdict",
    "delivery.task_fields.Field": "delivery.plan.task_fields.TaskField",
    "git.status.Status": "git.status.CheckoutStatus",
    "git.workspace.Landing": "checks.landing.Landing",
    "git.workspace.land": "checks.landing.land",
    "git.workspace.uncommitted_problem": "checks.readiness.uncommitted_problem",
    "git.landing.has_own_commits": "checks.readiness.has_own_commits",
    "git.landing.refuse_conflict": "checks.readiness.refuse_conflict",
    "git.landing.uncommitted_problem": "checks.readiness.uncommitted_problem",
    "git.worktrees.trial": "git.checkouts.trial",
    "git.worktrees.unmerged_branches": "git.merged.unmerged_branches",
    "harness.board.Board": "harness.stories.backlog.Backlog",
    "harness.desk.Ask": "harness.desk.items.Ask",
    "harness.desk.Item": "harness.desk.items.Item",
    "harness.desk.ItemState": "harness.desk.items.ItemState",
    "harness.desk.Kind": "harness.desk.items.ItemKind",
    "harness.desk.read_items": "harness.desk.store.read_items",
    "harness.desk_items.Kind": "harness.desk.items.ItemKind",
    "harness.desk_sheet.Section": "harness.desk.sheet.SheetSection",
    "harness.records.Outcome": "harness.runtime.stages.Outcome",
    "harness.runtime.State": "harness.runtime.state.RuntimeState",
    "harness.schedule.MOST_CRONS": "cron.lines.MOST_CRONS",
    "harness.settings_file.edit_yaml": "formats.yaml_edit.edit_yaml",
    "harness.stories.Board": "harness.stories.backlog.Backlog",
    "harness.stories.board_problems": "harness.stories.store.backlog_problems",
    "harness.stories.load_board": "harness.stories.store.load_backlog",
    "harness.story.Kind": "harness.stories.story.StoryKind",
    "harness.values.Client": "client_names.ClientName",
    "report.pending.LoadBoard": "health.pending.LoadBacklog",
    "report.words.phrase": "phrases.phrase",
    "run.activation.standing_reason": "run.gate.standing_holds",
    "run.alarms.Trouble": "problem.Problem",
    "run.alarms.place_trouble": "run.alarms.place_problem",
    "run.effects.Claim": "run.rules.effects.ClaimStory",
    "run.effects.Launch": "run.rules.effects.StartAgent",
    "run.launches.describe_items": "run.keeper.briefing.describe_items",
    "run.notices.fenced": "formats.text.fenced",
    "run.notices.first_line": "formats.text.first_line",
    "run.notices.hand_over": "run.rules.notices.to_delegate",
    "run.gate.runs_spent": "run.spending.budgets.Budgets",
    "run.gate.tokens_spent": "run.spending.budgets.Budgets",
    "run.opening.catch_up": "run.activation.catch_up",
    "run.opening.passing_reason": "run.gate.passing_holds",
    "run.performer.Performer": "run.keeper.effect_runner.EffectRunner",
    "run.requests.Accept": "run.rules.commands.Accept",
    "run.requests.Command": "run.rules.commands.Command",
    "run.requests.Reject": "run.rules.commands.Reject",
    "run.requests.Report": "run.rules.commands.Report",
    "run.requests.Request": "run.rules.commands.Request",
    "run.requests.Screen": "run.rules.commands.Screen",
    "run.requests.Send": "run.rules.commands.Send",
    "run.requests.Start": "run.rules.commands.Start",
    "run.requests.Stop": "run.rules.commands.Stop",
    "run.requests.Wait": "run.rules.commands.Wait",
    "run.scene.Scene": "run.keeper.context.RunContext",
    "run.watch.Watch": "run.keeper.harness_edits.HarnessEdits",
    "run.wording.clipped": "formats.text.abridged",
    "run.wording.phrase": "phrases.phrase",
    "timers.backend.Failure": "timers.backend.FailedUnit",
    "timers.backend.UnitProblem": "problem.Problem",
    "timers.jobs.Plan": "timers.jobs.JobPlan",
    "web.server.BODY_LIMIT": "web.guards.BODY_LIMIT",
    "web.sockets.is_loopback": "formats.hosts.is_loopback",
    "web.sockets.require_loopback": "formats.hosts.require_loopback",
}


def install() -> None:
    sys.meta_path.insert(0, _Finder())


def _present(module: str) -> str:
    return MODULES.get(module, module)


# By present module, the names that have left it.
_LEFT: dict[str, dict[str, str]] = {}
for _old, _new in NAMES.items():
    _module, _, _name = _old.rpartition(".")
    _LEFT.setdefault(_present(_module), {})[_name] = _new


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        package, _, module = name.partition(".")
        if package != __package__ or not (module in MODULES or module in _LEFT):
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is None or spec.origin is None:
            return ModuleSpec(name, _Alias(name, ""))
        spec.loader = _Forwarding(name, spec.origin)
        return spec


class _Alias(SourceFileLoader):
    """Loads a module that has moved: its old name gives the very same object."""

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[self.name] = import_module(f"{__package__}.{MODULES[self.name.partition('.')[2]]}")


class _Forwarding(SourceFileLoader):
    """Loads a module that has lost names, or a package that was once a module."""

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = partial(_look_up, module)
        super().exec_module(module)


def _look_up(module: ModuleType, name: str) -> object:
    own = module.__name__.partition(".")[2]
    if new := _LEFT.get(own, {}).get(name):
        place, _, name = new.rpartition(".")
        return getattr(import_module(f"{__package__}.{place}"), name)
    if name == "__all__":
        names = [*vars(_successor(own) if own in MODULES else module), *_LEFT.get(_present(own), ())]
        return [each for each in names if each[0] != "_"]
    # `from package import submodule` asks for the attribute first.
    if own in MODULES and name[0] != "_" and not PathFinder.find_spec(name, module.__path__):
        return getattr(_successor(own), name)
    raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")


def _successor(module: str) -> ModuleType:
    return import_module(f"{__package__}.{MODULES[module]}")
