"""One sync with a project's forge. It asks no model, and every step of it is safe to repeat."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial

from perpetuum.errors import PerpetuumError, Refused
from perpetuum.files import locked
from perpetuum.forge import branches
from perpetuum.forge.address import ForgeAddress, locate, secrets_path
from perpetuum.forge.following import follow, revive, settle
from perpetuum.forge.gitea import Gitea
from perpetuum.forge.github import GitHub
from perpetuum.forge.issues import take_issues, withdraw_gone
from perpetuum.forge.ledger import ForgeLedger, Outage, PullState, read_ledger, write_ledger
from perpetuum.forge.publishing import publish, unpublished
from perpetuum.forge.questions import exchange_questions
from perpetuum.forge.server import ForgeServer, Issue
from perpetuum.forge.visit import Visit
from perpetuum.forge.web_api import ForgeDown, ForgeFault, KeptPage, WebApi
from perpetuum.harness.desk.actions import escalate, recover
from perpetuum.harness.desk.items import Ask
from perpetuum.harness.home import Project
from perpetuum.harness.team.forge import ForgeKind, ForgeSettings
from perpetuum.harness.team.settings import Team
from perpetuum.i18n import passed_on, translate
from perpetuum.secrecy.known import known_secrets
from perpetuum.stored import stored_or, write_stored

OUTAGE = "forge"  # the key of its escalation
_LASTING_SYNCS, _LASTING = 3, timedelta(hours=1)


@dataclass(frozen=True)
class Synced:
    project: str
    done: tuple[str, ...] = ()
    faults: tuple[str, ...] = ()


def sync_forge(project: Project) -> Synced:
    """Does nothing for a project without a forge. A fault of the forge is returned, not raised."""
    team = project.team()
    if not team.forge:
        return Synced(project.id)
    with locked(project.runtime / "forge.lock"):
        outage = read_ledger(project).outage
        if outage and outage.quiet_until and outage.quiet_until > datetime.now(UTC):
            return Synced(project.id, faults=(outage.cause,))
        lines: list[str] = []
        faults: list[str] = []
        until = None
        try:
            _visit(project, team, team.forge, lines, faults)
        except PerpetuumError as fault:
            faults.append(str(fault))
            until = fault.until if isinstance(fault, ForgeDown) else None
        _escalate_lasting(project, team.language, faults, until)
    return Synced(project.id, tuple(lines), tuple(dict.fromkeys(faults)))


def connect(project: Project, address: ForgeAddress, kept: dict[str, KeptPage]) -> ForgeServer:
    if not address.token:
        other = ", or run `gh auth login`" if address.kind is ForgeKind.GITHUB else ""
        raise Refused(
            f"There is no token for {address.url}. "
            f"Put {address.variable}=… in {secrets_path(project.home)}{other}."
        )
    api = WebApi(address, kept, known_secrets(project).mask)
    only = (project.team().forge or ForgeSettings()).writers
    return GitHub(api, only) if address.kind is ForgeKind.GITHUB else Gitea(api, only)


def _visit(
    project: Project, team: Team, settings: ForgeSettings, lines: list[str], faults: list[str]
) -> None:
    address, pages = locate(project, settings), project.runtime / "forge-pages.json"
    kept = stored_or(pages, dict[str, KeptPage], dict[str, KeptPage]())
    server, ledger = connect(project, address, kept), read_ledger(project)
    if ledger.place.split("/")[-2:] != address.repo.lower().split("/"):  # Numbers mean nothing elsewhere.
        ledger = ledger if _was_renamed(server, ledger.place) else ForgeLedger(outage=ledger.outage)
        ledger.place = address.page.lower()
    if ledger.label != settings.label:
        ledger.label, ledger.cursor = settings.label, None
    visit = Visit(project, team, settings, server, ledger, lines, faults)
    with closing(server.api), visit.step():
        changes = server.issues(settings.label, ledger.cursor)
        take_issues(visit, [each for each in changes if not each.is_pull])
        _note_changes(visit, changes)
        with visit.step():
            withdraw_gone(visit)
        with visit.step():
            _pull_requests(visit)
        if settings.questions:
            exchange_questions(visit)
        _save(visit)
        if server.api.used != kept:
            write_stored(pages, server.api.used)


def _was_renamed(server: ForgeServer, place: str) -> bool:
    """Say whether the forge leads from that earlier address to the repository of today."""
    address = server.api.address
    prefix = f"{address.url.lower()}/"
    if not place.startswith(prefix):
        return False
    try:
        found = server.api.get(f"{address.api}/repos/{place.removeprefix(prefix)}")
    except ForgeFault:
        return False
    return bool(found.get("full_name", "").lower() == address.repo.lower())


def _note_changes(visit: Visit, changes: Sequence[Issue]) -> None:
    """Mark the pull requests that need reading. Only then may the cursor pass their changes."""
    ledger, times = visit.ledger, {each.number: each.updated_at for each in changes}
    now_open = {each.number for each in changes if each.is_open}
    for id, entry in ledger.pulls.items():
        if entry.state is PullState.CLOSED and entry.number in now_open:
            revive(visit, id)
        if not ledger.cursor or times.get(entry.number, entry.stamp) != entry.stamp:
            entry.stamp = None
    if not visit.faults and (began := visit.server.api.began):
        # It moves only with a change, so that the address, and with it the ETag, stays the same.
        latest = max(times.values(), default=None) if ledger.cursor else began
        if latest:
            ledger.cursor = min(latest + timedelta(seconds=1), began - timedelta(seconds=2))
    _save(visit)


def _pull_requests(visit: Visit) -> None:
    changed = {}
    followed = [id for id, entry in visit.ledger.pulls.items() if entry.state is PullState.OPEN]
    for id in followed:
        with visit.step():
            entry = visit.ledger.pulls[id]
            if not entry.stamp:
                changed[id] = visit.server.pull(entry.number)
                entry.base = changed[id].base  # A maintainer may have retargeted it.
    bases = {visit.ledger.pulls[id].base for id in followed} | set(unpublished(visit).values())
    if not bases and not visit.team.opens_pull_requests:
        return
    gone = branches.fetch_base(visit.folder, visit.address, visit.settings.base, bases)
    for id, pull in changed.items():
        with visit.step():
            if not pull.is_open:
                settle(visit, id, pull)
    for id, base in unpublished(visit).items():
        with visit.step():
            if id not in followed or id in changed or visit.ledger.pulls[id].stamp:  # known to be open
                publish(visit, id, branches.base_name(visit.project, visit.folder) if base in gone else base)
    for id in followed:
        with visit.step():
            if visit.ledger.pulls[id].state is PullState.OPEN and (id not in changed or changed[id].is_open):
                follow(visit, id, changed[id].updated_at if id in changed else None)


def _save(visit: Visit) -> None:
    if visit.ledger != read_ledger(visit.project):
        write_ledger(visit.project, visit.ledger)


def _escalate_lasting(project: Project, language: str, faults: Sequence[str], until: datetime | None) -> None:
    """A fault that lasts is escalated once, and the first clean sync takes that back."""
    ledger, now, gettext = read_ledger(project), datetime.now(UTC), partial(translate, language)
    if not faults and not ledger.outage:
        return
    with project.changing():
        if not faults:
            ledger.outage = None
            recover(project, OUTAGE, gettext("A later run got past it."))
        else:
            outage = ledger.outage = ledger.outage or Outage(now, "")
            outage.cause, outage.quiet_until, outage.count = faults[-1], until, outage.count + 1
            if not outage.escalated and (outage.count >= _LASTING_SYNCS or now - outage.since >= _LASTING):
                cause = passed_on(language, outage.cause)
                problem = gettext("The forge cannot be synced: {cause}", cause=cause)
                impact = gettext(
                    "Work goes on, but no issue comes in and no pull request goes out. Nothing is lost."
                )
                fix = gettext(
                    "Check the server, `forge` in team.md and the token in {file}. Then run `perpetuum sync "
                    "{project}`.",
                    file=secrets_path(project.home),
                    project=project.id,
                )
                escalate(project, Ask(problem, impact, "\n".join(faults[-5:]), fix, problem), key=OUTAGE)
                outage.escalated = True
        write_ledger(project, ledger)
