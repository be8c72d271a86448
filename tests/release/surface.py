"""What the installed perpetuum offers to programs, as listings, and what it lacks of an earlier listing.

A line of a listing is `SUBJECT: FACT FACT …`. A later release may add subjects and facts, and drop none.
A fact that starts with `!` is a demand on the caller, so there it is the other way round.
"""

import argparse
import io
import json
import re
import shlex
from collections.abc import Mapping
from contextlib import chdir, redirect_stderr, redirect_stdout
from datetime import timedelta
from functools import reduce

from perpetuum.cli import run
from perpetuum.cli.parsing.parser import build_parser
from perpetuum.harness.allowance import read_allowance
from perpetuum.harness.home import Home
from perpetuum.harness.schedule import read_schedule
from perpetuum.web.app import create_app

# These and EXITS are given in this order, in the folder of the delivery. Add new ones at the end.
# `agent screen --json` needs a live run, so tests/run/test_endings.py holds its key.
JSON_COMMANDS = (
    "status",
    "status shop",
    "pending",
    "doctor",
    "logs shop",
    "project list",
    "project next shop",
    "story list shop",
    "story list notes",
    "story show shop S-done",
    "story show shop S-waiting",
    "deliver plan",
    "deliver next",
    "report shop",
    "usage --since 2020-01-01",
    "usage shop --since 2020-01-01 --by role",
    "review",
    "job list lab",
    "story list lab",
    "story list site",
    "story show lab S-returned",
    "story show lab S-train",
    "story diff lab S-unread",
    "story merge lab S-unread",
    "story revert lab S-merged --reason Unwanted",
    "story import shop TODO.md --dry-run",
    "sync site",
)
EXITS = (
    "--version",
    "--help",
    "nonsense",
    "status",
    "status nowhere",
    "status --nonsense",
    "pending",
    "doctor",
    "init",
    "activate notes",
    "install-units",
    "install-units --target systemd",
    "attach shop",
    "project run notes",
    "project stop shop",
    "project schedule shop never",
    "story show shop S-nothing",
    "story create shop",
    "story update shop S-open --depends-on S-ready",
    "story archive shop S-candidate",
    "answer shop Q-nothing Yes",
    "agent report Done",
    "deliver start 3",
    "deliver finish",
    "deliver verify 2",
    "completion bash",
    "usage --by nonsense",
    "review",
    "story diff lab S-unread",
    "story diff shop S-ready",
    "story approve shop S-ready",
    "story approve lab S-unread",
    "story merge lab S-approved",
    "story merge lab S-returned",
    "story reopen lab S-unread --comment Again",
    "story revert shop S-ready --reason Unwanted",
    "story import shop nowhere.md",
    "job logs lab J-1",
    "job logs lab J-99",
    "job start -- true",
    "project remove lab",
    "sync shop",
    "sync site",
)
# By file and key: the attribute that gives it, and the values to try. No command prints the settings, so the
# attributes follow when the code changes. The keys and the values stay.
SETTINGS = {
    "activation.yaml": {
        "timezone": ("timezone", "Asia/Tokyo"),
        "report.enabled": ("report.enabled", "false"),
        "report.time": ("report.at", "'07:30'"),
        "service.host": ("service.host", "localhost"),
        "service.port": ("service.port", "9000"),
        "service.public_url": ("service.public_url", "https://box.example.org"),
        "notify": ("notify", "[json://localhost]"),
        "answer_from_phone": ("answer_from_phone", "true"),
        "max_tokens_per_day": ("allowance.max_tokens_per_day", "5M"),
        "max_cost_per_day": ("allowance.max_cost_per_day", "12.5"),
        "max_concurrent_runs": ("allowance.max_concurrent_runs", "2"),
        "leave_quota": ("allowance.leave_quota", "30%"),
        "day_starts": ("allowance.day.starts", "'12:00'"),
    }
    | {
        f"prices.mine.{kind}": (f"allowance.prices.mine.{kind}", "1.5")
        for kind in ("input", "cache_read", "cache_write", "cache_write_1h", "output")
    },
    "project.yaml": {
        "name": ("name", "Store"),
        "path": ("path", "/srv/store"),
        "agent.kind": ("client", "claude", "codex"),
    },
    "schedule.yaml": {
        "timezone": ("timezone", "Asia/Tokyo"),
        "enabled": ("enabled", "false"),
        "paused": ("paused", "true"),
        "force_run": ("force_run", "true"),
        "catch_up": ("catch_up", "12h"),
        "idle_recheck": ("idle_recheck", "2d"),
        "max_runs_per_day": ("max_runs_per_day", "3"),
        "max_tokens_per_day": ("max_tokens_per_day", "500k"),
        "max_cost_per_day": ("max_cost_per_day", "12.5"),
        "day_starts": ("day_starts", "'12:00'"),
        "stop_by": ("stop_by", "'07:30'"),
        "wake_on_job": ("wake_on_job", "true"),
    },
    "team.md": {
        "checks": ("checks", "[make]"),
        "check_timeout": ("check_timeout", "1h"),
        "language": ("language", "en", "zh"),
        "permissions": ("permissions", "guarded", "full", "confined"),
        "workspace": ("workspace", "folder", "merge", "branch", "pr"),
        "max_rounds": ("max_rounds", "2"),
        "stall_after": ("stall_after", "5m"),
        "delegate": ("delegate", "builtin", "cc-use"),
        "supervision": ("supervision", "full", "lean"),
        "prepare": ("prepare", "[make]", "[]"),
        "copy": ("copy", "[.env]"),
        "model": ("model", "opus"),
        "effort": ("effort", "high"),
        "agents.validator.client": ("agents.validator.client", "codex"),
        "agents.validator.model": ("agents.validator.model.name", "opus"),
        "agents.validator.effort": ("agents.validator.model.effort", "high"),
        "allow.read": ("allow.read", "[~/data]"),
        "allow.write": ("allow.write", "[/srv/out]"),
        "allow.hosts": ("allow.hosts", "['*.example.org']"),
        "allow.env": ("allow.env", "[TOKEN]"),
        "jobs.max": ("jobs.max", "0", "2"),
        "jobs.timeout": ("jobs.timeout", "8h"),
        "jobs.on": ("jobs.on", "local", "slurm"),
        "jobs.sbatch": ("jobs.sbatch", "--gres=gpu:1"),
        "jobs.grace": ("jobs.grace", "5s"),
        "jobs.unconfined": ("jobs.unconfined", "slurm"),
        "max_open_prs": ("max_open_prs", "2"),
        "forge.kind": ("forge.kind", "github", "gitea", "forgejo"),
        "forge.url": ("forge.url", "https://git.example.org"),
        "forge.repo": ("forge.repo", "owner/shop"),
        "forge.label": ("forge.label", "night"),
        "forge.base": ("forge.base", "develop"),
        "forge.questions": ("forge.questions", "true"),
        "forge.writers": ("forge.writers", "[Ada]"),
    }
    | {
        f"agents.{role}": ("agents", "codex")
        for role in (
            *("project_supervisor", "story_supervisor", "executor", "validator", "explorer", "reporter"),
            *("orchestrator", "implementer", "fixer", "reviewer"),
        )
    },
}
_REQUIRED = {"project.yaml": {"path": "/srv/shop", "agent": "claude"}, "schedule.yaml": {"cron": "'@daily'"}}


def call(*words, cwd="."):
    """The command line, in this process: the exit status, stdout and stderr."""
    out, err = io.StringIO(), io.StringIO()
    with chdir(cwd), redirect_stdout(out), redirect_stderr(err):
        try:
            status = run(list(map(str, words)))
        except SystemExit as ending:
            status = ending.code
    return status, out.getvalue(), err.getvalue()


def do(*words, cwd="."):
    status, out, err = call(*words, cwd=cwd)
    assert status == 0, out + err
    return out


def shown(*words, cwd="."):
    return json.loads(do(*words, "--json", cwd=cwd))


def keep_old_settings(project):
    """The changelog's step for going on as before. It exits 1 where there is no client, and still records."""
    status, out, err = call("project", "upgrade", project, "--old-settings", "--json")
    assert status in (0, 1) and out, err


def statuses(project):
    return {story["id"]: story["status"] for story in shown("story", "list", project)}


def board(root):
    return create_app(Home(root / "home"))


def commands(root):
    return dict(_arguments("perpetuum", build_parser()))


def _arguments(command, parser):
    demands, position = set(), 0
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for word, child in action.choices.items():
                yield from _arguments(f"{command} {word}".removeprefix("perpetuum "), child)
            continue
        position += not action.option_strings
        names = action.option_strings or [f"#{position}"]
        if action.required:
            demands.add(f"!{names[-1]}")
        if "--help" in names or "--home" in names:
            demands.update(names)
        else:
            yield from ((f"{command} {name}", _argument_facts(action)) for name in names)
    yield command, demands


def _argument_facts(action):
    facts = {"switch" if action.nargs == 0 else "value", *(f"choice={each}" for each in action.choices or ())}
    if action.nargs in ("+", "*") or isinstance(action, argparse._AppendAction):
        facts.add("many")
    if action.choices:
        facts.add("!choice")
    if not action.option_strings:
        facts.add(f"means={_word(action.metavar or action.dest)}")
    if not action.required and action.nargs != 0:
        facts.add(f"default={_word(action.default)}")
    return facts


def json_keys(root):
    found = {}
    (root / "notes/TODO.md").write_text("- [ ] Sort orders\n- [x] Count orders\n")
    for command in JSON_COMMANDS:
        printed = call(*command.split(), "--json", cwd=root / "notes")[1]
        found[command] = set(_keys("", json.loads(printed or "null")))
    return found


def _keys(path, value):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield f"{path}.{key}"
            yield from _keys(f"{path}.{key}", inner)
    elif isinstance(value, list):
        yield from [] if path else ["[]"]
        for inner in value:
            yield from _keys(f"{path}[]", inner)


def exit_codes(root):
    return {command: {str(call(*command.split(), cwd=root / "notes")[0])} for command in EXITS}


def routes(root):
    found = {}
    for rule in board(root).url_map.iter_rules():
        found.setdefault(re.sub("<.*?>", "*", rule.rule), set()).update(rule.methods - {"HEAD", "OPTIONS"})
    return found


def settings(root):
    home = Home(root / "settings")
    (home.path / "projects/shop").mkdir(parents=True)
    (home.path / "projects/shop/project.yaml").touch()
    project = home.project("shop")
    readers = {
        "activation.yaml": home.settings,
        "project.yaml": project.config,
        "schedule.yaml": lambda: read_schedule(project),
        "team.md": project.team,
    }

    def read(file, attribute, given):
        if attribute.startswith("forge."):
            given = {"workspace": "pr"} | given
        text = "".join(f"{key}: {value}\n" for key, value in (_REQUIRED.get(file, {}) | given).items())
        folder = home.path if file == "activation.yaml" else project.folder
        (folder / file).write_text(f"---\n{text}---\n" if file == "team.md" else text)
        value = whole = readers[file]()
        for name in attribute.split("."):
            if name == "allowance":
                value = read_allowance(home.settings_path)
            elif value is not None:
                value = value.get(name) if isinstance(value, Mapping) else getattr(value, name)
        if attribute == "agents":
            value = {role: choice.client for role, choice in value.items()}
        return _word(value) + "(warned)" * bool(whole.warnings)

    found = {}
    for file, keys in SETTINGS.items():
        for key, (attribute, *values) in keys.items():
            top, *below = key.split(".")
            facts = found[f"{file} {key}"] = set()
            if key != "timezone" and top not in _REQUIRED.get(file, {}):  # A zone's default is the machine's.
                facts.add(f"default={read(file, attribute, {})}")
            for value in values:
                nested = reduce(lambda inner, name: f"{{{name}: {inner}}}", reversed(below), value)
                facts.add(f"{value}={read(file, attribute, {top: nested})}")
    return found


def units(root):
    """Each file's name, and for a service the command that it gives."""
    found = {}
    for target in ("systemd", "launchd"):
        call("install-units", "--target", target, "--output", root / target)
        for file in (root / target).glob("*"):
            starts = unit_commands(file.read_text())
            found[f"{target} {file.name}"] = {",".join(words[2:]) for words in starts}
    return found


def unit_commands(text):
    """The words after `-m perpetuum` in a systemd unit, which begin with `--home DIR`."""
    lines = (shlex.split(line) for line in re.findall(r"(?m)^Exec\w+=(.*)", text))
    return [words[words.index("perpetuum") + 1 :] for words in lines if "perpetuum" in words]


def _word(value):
    if isinstance(value, timedelta):
        return f"{value.total_seconds():.0f}s"
    if isinstance(value, frozenset):
        value = sorted(value)
    return json.dumps(value, default=str, separators=(",", ":")).replace('"', "").replace(" ", "_")


LISTINGS = (commands, routes, settings, units, json_keys, exit_codes)


def write(release, listing, root):
    found = sorted(listing(root).items())
    lines = (" ".join([f"{subject}:", *sorted(facts)]) + "\n" for subject, facts in found)
    (release / f"{listing.__name__}.txt").write_text("".join(lines), encoding="utf-8")


def read(release, name):
    lines = (f"{line} ".partition(": ") for line in (release / f"{name}.txt").read_text("utf-8").splitlines())
    return {subject: set(facts.split()) for subject, _, facts in lines}


def missing(then, now):
    for subject, facts in then.items():
        if subject not in now:
            yield f"{subject}: is gone"
            continue
        yield from (f"{subject}: lacks {fact}" for fact in sorted(facts - now[subject]) if fact[0] != "!")
        yield from (f"{subject}: now demands {fact[1:]}" for fact in now[subject] - facts if fact[0] == "!")
