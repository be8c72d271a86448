"""After the yes: offering to mend what would fail at 2 a.m., then starting the timers."""

import os
from collections.abc import Sequence
from functools import partial

from perpetuum.agents.clients.registry import CLIENTS
from perpetuum.commands.setup.person import Person, agrees
from perpetuum.commands.setup.sandbox import offer_programs, propose_hosts
from perpetuum.commands.setup.trust import offer_trust
from perpetuum.commands.units import apply_if_installed, install_units
from perpetuum.errors import PerpetuumError
from perpetuum.files import read_text, write_atomic
from perpetuum.formats.yaml_edit import edit_yaml
from perpetuum.harness.home import Home, Project
from perpetuum.harness.schedule import edit_schedule
from perpetuum.harness.settings import is_heartbeat
from perpetuum.harness.team.settings import clients_of
from perpetuum.health.doctor.diagnosis import misses_ticks_asleep, send_test
from perpetuum.health.doctor.machine import routing_left_behind, timer_environment
from perpetuum.run.announce.channels import remember_channels
from perpetuum.run.announce.heartbeat import call_heartbeat
from perpetuum.run.requirements import machine_problems, workspace_problems
from perpetuum.timers import current_manager
from perpetuum.timers.crontab import crontab_lines


def preflight(project: Project, person: Person) -> None:
    """A step that fails stops no other. What stays wrong is for `doctor` to name."""
    for step in (_variables, _sandbox, _trust, _catch_up, _linger, _notification, _heartbeat, _units):
        try:
            step(project, person)
        except (PerpetuumError, OSError) as error:
            person.say(str(error))


def _variables(project: Project, person: Person) -> None:
    home = project.home
    lead = "Agents get none of your shell's variables."
    _offer(home, person, routing_left_behind(home), lead, default=True)
    names = clients_of(project.config(), project.team())
    keys = [key for name in names for key in CLIENTS[name].key_variables(os.environ | home.environment())]
    keys = [key for key in keys if os.environ.get(key) and key not in home.environment()]
    lead = "A gateway needs its key, but with an API key every run is billed to it and not to a subscription."
    _offer(home, person, keys, lead, default=False)


def _offer(home: Home, person: Person, names: Sequence[str], lead: str, *, default: bool) -> None:
    # Names only: even a proxy's address may hold a password.
    if names and agrees(person, f"{lead}\nCopy {', '.join(names)} into {home.env_path}?", default=default):
        home.extend_environment({name: os.environ[name] for name in names})


def _trust(project: Project, person: Person) -> None:
    team, environment = project.team(), timer_environment(project.home, None)
    if not machine_problems(project, team, environment) and not workspace_problems(project, team):
        offer_trust(project, person, environment)


def _catch_up(project: Project, person: Person) -> None:
    question = "This machine may be asleep when a run is due. Let a run start up to 12 hours late?"
    if misses_ticks_asleep(project) and agrees(person, question):
        edit_schedule(project, catch_up="12h")


def _linger(project: Project, person: Person) -> None:
    question = "Timers stop when you log out. Keep them going, with `loginctl enable-linger`?"
    manager = current_manager(project.home)
    if manager and manager.backend.linger() is False and agrees(person, question):
        manager.backend.enable_linger()


def _notification(project: Project, person: Person) -> None:
    home = project.home
    if urls := home.settings().notify:
        person.say("\n".join(send_test(home, urls)) or "A test notification is on its way.")
        return
    question = (
        "\nWhere should reports and questions go? An Apprise URL, such as ntfy://my-topic, or Enter to skip: "
    )
    while url := person.ask(question):
        if warnings := send_test(home, [url]):
            person.say(f"{warnings[0].removesuffix('.').partition('. ')[0]}. It was not saved.")
            continue
        _save_setting(home, "notify", [url])
        person.say("A test notification is on its way.")
        return


def _heartbeat(project: Project, person: Person) -> None:
    question = (
        "\nIf this machine or its timers stop, only a monitor elsewhere can tell you.\n"
        "A heartbeat URL of Healthchecks or Uptime Kuma to call daily, or Enter to skip: "
    )
    while not project.home.settings().heartbeat and (url := person.ask(question)):
        warning = call_heartbeat(project.home, url) if is_heartbeat(url) else "It must start with https://."
        if not warning:
            _save_setting(project.home, "heartbeat", url)
        person.say(f"{warning} It was not saved." if warning else "The monitor has had its first call.")


def _save_setting(home: Home, key: str, value: object) -> None:
    with home.locked():
        path = home.settings_path
        write_atomic(path, edit_yaml(path, read_text(path), {key: value}), mode=0o600)
    remember_channels(home)


def offer_sandbox(home: Home, person: Person) -> None:
    try:
        offer_programs(home, partial(agrees, person, default=False))
    except PerpetuumError as error:
        person.say(str(error))


def _sandbox(project: Project, person: Person) -> None:
    if project.team().confined:
        offer_sandbox(project.home, person)
        propose_hosts(project, person.say, partial(agrees, person))


def _units(project: Project, person: Person) -> None:
    home = project.home
    if not (manager := current_manager(home)):
        lead = "\nNeither systemd nor launchd answers here. Add these lines with `crontab -e`:"
        person.say("\n".join([lead, *crontab_lines(home)]))
        return
    # Installing afresh would change the other projects' PATH, and undo a `perpetuum stop`.
    for warning in apply_if_installed(home) if manager.installed() else install_units(home).warnings:
        person.say(warning)
