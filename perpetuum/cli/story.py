"""`story show`, `create`, `update` and `cancel`."""

from contextlib import suppress
from functools import partial
from typing import Any

from perpetuum.cli.output import print_json, warn
from perpetuum.cli.parsing.options import (
    arg,
    attach_flag,
    given_flags,
    json_flag,
    project_arg,
    story_args,
    text,
    together,
)
from perpetuum.cli.speech import LANGUAGE, named, padded, say, spoken
from perpetuum.cli.story_list import describe_status
from perpetuum.commands.attachments import detach as detach_files
from perpetuum.commands.attachments import find_attachments, with_attachments
from perpetuum.commands.stories import cancel_story, create_story, update_story
from perpetuum.errors import Refused, Unreadable
from perpetuum.forge.pull_status import pull_of
from perpetuum.formats.markdown import one_line, printable, stamp
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.records import describe_tokens
from perpetuum.harness.runtime.usage import read_usage
from perpetuum.harness.stories import results
from perpetuum.harness.stories.attachments import attachments_of
from perpetuum.harness.stories.file import story_warnings
from perpetuum.harness.stories.links import SOURCE, link_of
from perpetuum.harness.stories.measurements import describe_measurement, describe_value
from perpetuum.harness.stories.record import StoryRecord, read_record
from perpetuum.harness.stories.store import find_story, load_story
from perpetuum.harness.stories.story import Status, Story
from perpetuum.harness.stories.tries import describe_try, read_search
from perpetuum.run.spending.story_bound import StoryBound, story_bound

_PLURALS = {"label": "labels", "check": "checks"}
_reason_flag = text("--reason", required=False, help="why; it is noted under the Story's Decisions")
_field_flags = together(
    arg("--status", help="candidate, ready, in_progress, waiting, done or cancelled"),
    arg("--priority", help="from P0, which comes first, to P3"),
    arg("--label", action="append", help="a word to find it by; repeats"),
    text("--body", required=False, help="the Markdown body: outcome, scope, acceptance criteria"),
    arg(
        "--depends-on",
        action="append",
        metavar="STORY",
        help="must be done first; repeats; api/S-1 is one of the project api",
    ),
    arg("--check", action="append", metavar="CMD", help="must pass, besides the team's; repeats"),
    arg(
        "--repeat", metavar="WHEN", help="make a fresh ready copy at these times: a cron line or plain words"
    ),
    arg("--kind", help="delivery, for a plan that an Orchestrator delivers"),
    arg("--improve", metavar="METRIC", help="keep only the tries that improve this metric of team.md"),
    arg("--target", metavar="VALUE", help="with --improve: the value that is good enough"),
    attach_flag,
)


@story_args
@json_flag
def show(project: Project, story: str, *, json: bool = False) -> None:
    """Show one Story, with its verdict, rounds and tokens.

    Example:
      perpetuum story show shop S-20270104-002
    """
    shown = load_story(project, story)
    if json:
        print_json(_as_json(project, shown))
    else:
        print(printable(_as_text(project, shown)))
    warn(*story_warnings(shown, partial(find_story, project)))


@project_arg
@text("--title", help="the result, in a few words")
@text("--summary", required=False, help="a sentence or two, from which agents choose what to do next")
@arg("--id", help="S-, then letters, digits, _ or - (default: S-YYYYMMDD-NNN)")
@_field_flags
def create(project: Project, *, attach: object = None, **flags: Any) -> None:
    """Write a new Story, ready and P1 unless you say otherwise, and print its id.

    Example:
      perpetuum story create shop --title 'Export orders' --summary 'Orders download as CSV.' --label api
    """
    fields = given_flags(flags, **_PLURALS)
    print(with_attachments(project, attach, lambda: create_story(project, **fields)).id)


@story_args
@text("--title", required=False, help="the result, in a few words")
@text("--summary", required=False, help="a sentence or two, from which agents choose what to do next")
@_field_flags
@arg("--waiting-on", metavar="KIND", help="human, control or external; makes it wait")
@arg("--section", metavar="NAME", help="--body is only this section: acceptance, scope, progress, …")
@arg("--append", help="with --section: add a dated note to it, and keep what is there")
@arg(
    "--detach", action="append", metavar="NAME", help="remove an attachment (an agent's: ROLE/NAME); repeats"
)
@_reason_flag
def update(
    project: Project,
    story: str,
    *,
    append: bool = False,
    attach: object = None,
    detach: list[str] | None = None,
    **flags: Any,
) -> None:
    """Change a Story. A list's flag replaces the whole list, and '' empties it; --attach adds.

    Example:
      perpetuum story update shop S-20270104-002 --priority P0 --status ready
      perpetuum story update shop S-20270104-002 --section acceptance --body '- It opens in Excel.'
    """
    fields = given_flags(flags, **_PLURALS)
    if not (fields or attach or detach):
        raise Refused(
            "Say what to change, as with --status or --priority. See `perpetuum story update --help`."
        )
    unwanted = find_attachments(project, load_story(project, story), detach) if detach else []
    if attach and detach:
        raise Refused("Give --detach and --attach one after the other, since the two may name one file.")
    _confirm(with_attachments(project, attach, lambda: update_story(project, story, append=append, **fields)))
    detach_files(project, unwanted)


@story_args
@_reason_flag
def cancel(project: Project, story: str, *, reason: str | None = None) -> None:
    """Cancel a Story, and end its agents and its jobs. Its file stays.

    Example:
      perpetuum story cancel shop S-20270104-002 --reason 'The new shop has its own export.'
    """
    cancelled = cancel_story(project, story, reason or "")
    _confirm(cancelled)
    if jobs := _jobs(project, cancelled):
        say(f"Its jobs: {jobs}")


def describe_record(record: StoryRecord) -> dict[str, list[str]]:
    """Return the sentences about a done Story's work, by their labels."""
    return {
        "Change": results.describe_attempts(record, LANGUAGE.get()),
        "Tests": results.describe_proof(record, LANGUAGE.get()),
        "Agents": results.describe_agents(record, LANGUAGE.get()),
        "Caution": results.review_cautions(record, LANGUAGE.get()),
    }


def _confirm(story: Story) -> None:
    print(f"{story.id}  {named(story.status)}  {story.priority}  {one_line(story.title)}")


def _as_json(project: Project, story: Story) -> dict[str, object]:
    facts: dict[str, object] = {"metadata": story.metadata(), "body": story.body, "path": story.path}
    if bound := _bound(project, story):
        facts["budget"] = {
            "tokens": bound.spent,
            "max_tokens": bound.most,
            "question": bound.question or None,
        }
    if attachments := attachments_of(project, story):
        facts["attachments"] = attachments
    if (tries := read_search(project, story.id).tries) or story.improve:
        facts["tries"] = tries
    facts["result"] = _record(project, story).result
    if pull := pull_of(project, story):
        facts["pull_request"] = pull
    return facts


def _as_text(project: Project, story: Story) -> str:
    rows = [(name, one_line(value)) for name, value in _facts(project, story).items() if value]
    rows += [("Attached", f"{each.path} ({each.by})") for each in attachments_of(project, story)]
    table = "\n".join(f"{padded(spoken(name), 11)} {value}" for name, value in rows)
    tries = "\n".join(spoken(f"Try {describe_try(each)}") for each in read_search(project, story.id).tries)
    parts = (f"{story.id}  {one_line(story.title)}", story.summary, table, tries, story.body)
    return "\n\n".join(filter(None, parts))


def _record(project: Project, story: Story) -> StoryRecord:
    """Empty unless a run made the Story done."""
    return read_record(project, story.id) if story.is_done_by_agents else StoryRecord()


def _bound(project: Project, story: Story) -> StoryBound | None:
    """None while team.md cannot be read, which must not hide the Story."""
    with suppress(Unreadable):
        return story_bound(project, project.team(), story.id)
    return None


def _facts(project: Project, story: Story) -> dict[str, str | None]:
    tokens = read_usage(project).stories.get(story.id)
    bound = _bound(project, story) if tokens and story.status.is_open else None
    of = f" of {describe_tokens(bound.most)}" if bound else ""
    of += spoken(", by its own agents") if tokens and tokens.total else ""
    untouched = tokens is None and story.status in (Status.READY, Status.CANDIDATE)
    return {
        "Status": named(describe_status(story)),
        "Taken to": story.taken_to,
        "Priority": story.priority,
        "Labels": ", ".join(story.labels),
        "Kind": story.kind,
        "Improves": _improves(project, story),
        "Depends on": ", ".join(story.depends_on),
        "Questions": ", ".join(story.question_ids),
        "Checks": ", ".join(f"`{check}`" for check in story.checks),
        "Repeats": story.repeat,
        "Repeat of": story.repeat_of,
        "Recheck": stamp(story.recheck_at) if story.recheck_at else None,
        "Jobs": _jobs(project, story),
        "Verdict": named(story.verdict_text or "none recorded") if story.status is Status.DONE else None,
        **{name: " ".join(lines) for name, lines in describe_record(_record(project, story)).items()},
        "Source": link_of(story, SOURCE),
        "PR": str(pull_of(project, story) or ""),
        "Rounds": str(story.rounds or ""),
        "Tokens": None if untouched else describe_tokens(tokens.total if tokens else None) + of,
        "Created": stamp(story.created_at),
        "Updated": stamp(story.updated_at),
        "Done": stamp(story.done_at) if story.done_at else None,
        "File": str(story.path),
    }


def _improves(project: Project, story: Story) -> str | None:
    if not story.improve:
        return None
    figures = story.status.is_open and read_search(project, story.id).so_far
    target = "" if story.target is None else f", to {describe_value(story.target)}"
    so_far = spoken(f". So far: {describe_measurement(figures, LANGUAGE.get())}") if figures else ""
    return story.improve + target + so_far


def _jobs(project: Project, story: Story) -> str:
    if not project.jobs_path.exists():
        return ""
    from perpetuum.jobs.listing import listed_jobs

    jobs = listed_jobs(project, wanted=lambda job: job.story == story.id)
    return ", ".join(f"{job.id} {named(job.state)}" for job in jobs)
