"""What a start prompt holds of the Harness. None of it grows with history."""

import re
from collections.abc import Iterable
from pathlib import Path

from perpetuum.formats.front_matter import split_document
from perpetuum.formats.markdown import one_line
from perpetuum.formats.text import abridged, ending, first_line
from perpetuum.harness.desk.items import Item
from perpetuum.harness.desk.rules import MOST_CHARACTERS, rules_for_agents
from perpetuum.harness.history import lasting_notes
from perpetuum.harness.home import Project
from perpetuum.harness.noticed import noticed_for_explorer
from perpetuum.harness.runtime.jobs import open_jobs, read_jobs
from perpetuum.harness.runtime.records import read_run, run_ids
from perpetuum.harness.stories.reviewing import latest_objections, reverted_stories
from perpetuum.harness.stories.store import load_backlog
from perpetuum.harness.stories.story import Section, Status, Story, section_text, without
from perpetuum.jobs.wording import account_for
from perpetuum.work.unmerged import workable_backlog

# In characters. A longer text is left to its file, since half a contract misleads.
SHORT = 6000
_NOTES, _LINE = 3000, 500
_MOST_RUNNABLE, _MOST_OPEN, _MOST_FINISHED, _MOST_RUNS = 8, 40, 10, 10
_RULES = ("CLAUDE.md", "AGENTS.md", "CONTRIBUTING.md", "README.md", "README.rst", "README")
_DIARY = (Section.PROGRESS, Section.EVIDENCE, Section.RESUME)


def contract_values(project: Project) -> dict[str, object]:
    """For every role."""
    text = project.read(project.team_path, missing="")
    document = split_document(project.team_path, text)
    prose = document.body.strip() if document else text.strip()
    prose = prose if re.sub(r"(?s)<!--.*?-->|\A#[^\n]*", "", prose).strip() else ""
    goal, rules = project.goal(), rules_for_agents(project)
    return {
        "goal": goal if len(goal) <= SHORT else "",
        "team": prose if len(prose) <= SHORT else "",
        "long": [name for name, text in (("goal.md", goal), ("team.md", prose)) if len(text) > SHORT],
        "rules": rules if len(rules) <= MOST_CHARACTERS else "",
        "long_rules": len(rules) > MOST_CHARACTERS,
        "lasting_notes": ending(lasting_notes(project), _NOTES),
    }


def story_values(story: Story) -> dict[str, object]:
    text = "\n\n".join(filter(None, [story.title, story.summary, without(story.body, _DIARY)]))
    return {
        "story_text": text if len(text) <= SHORT else "",
        "progress": ending(section_text(story, Section.PROGRESS), _NOTES),
        "resume": ending(section_text(story, Section.RESUME), _NOTES),
    }


def job_news(project: Project, story: Story, language: str) -> str:
    return account_for(project, [job for job in read_jobs(project) if job.story == story.id], language)


def supervisor_values(project: Project, inputs: Iterable[Item]) -> dict[str, object]:
    runnable = workable_backlog(project).runnable[:_MOST_RUNNABLE]
    return {
        "inputs": describe_items(inputs),
        "runnable": "\n".join(map(_line, runnable)),
        "open_jobs": "\n".join(
            f"{job.id} of {job.story}: {first_line(job.name or job.command_line, 80)}"
            for job in open_jobs(project)
        ),
        "reverted": _reverted(project),
    }


def explorer_values(project: Project) -> dict[str, object]:
    backlog = load_backlog(project, history=False)
    lines = [_line(story) for story in backlog.open[:_MOST_OPEN]]
    if (more := len(backlog.open) - _MOST_OPEN) > 0:
        lines.append(f"and {more} more: perpetuum story list {project.id} --open")
    for status in (Status.DONE, Status.CANCELLED):
        lines += map(_line, backlog.newest(status, _MOST_FINISHED))
    return {
        "backlog": "\n".join(lines),
        "objections": "\n".join(objections) if len(objections := latest_objections(project)) > 1 else "",
        "noticed": "\n".join(f"{note.id} {note.line}" for note in noticed_for_explorer(project)),
        "reverted": _reverted(project),
    }


def closing_words(project: Project, story: str | None) -> str:
    """Return those of the last run in which an agent took part. With a Story, only if that run served it."""
    runs = (read_run(project, id) for id in run_ids(project)[:_MOST_RUNS])
    last = next((run for run in runs if run and run.outcome and run.agents), None)
    if not last or story not in (None, last.story):
        return ""
    named = last.story and last.summary.startswith(f"{last.story} ")
    lead = "" if named else f"{last.story or last.id}, {last.outcome}: "
    return abridged(lead + last.summary, _NOTES)


def describe_items(items: Iterable[Item]) -> str:
    """The human's words, each under its id and what it replies to."""
    return "\n\n".join(map(_item, items))


def _item(item: Item) -> str:
    heading, reply = f"{item.id} ({', '.join([item.kind, *item.stories])})", abridged(item.reply, 20_000)
    if not (asked := item.ask.decision if item.ask else item.prose):
        return f"{heading}\n{reply}"
    lines = [f"{heading}, in reply to: {abridged(asked, 600)}"]
    # "Yes" and "the second" mean nothing without these.
    lines += [f"Recommended: {abridged(item.ask.recommendation, 600)}"] if item.ask else []
    lines += [f"Also offered: {abridged(option, 300)}" for option in item.options]
    return "\n".join([*lines, f"Reply: {reply}" if reply else f"It is {item.state}."])


def _line(story: Story) -> str:
    gist = story.summary if story.status.is_open else ""
    if story.status is Status.CANCELLED:
        gist = section_text(story, Section.DECISIONS).rpartition("**\n")[2].replace("> ", "")
    line = f"{story.id} {story.status} {story.priority} {_inline(story.title)}"
    return f"{line}: {_inline(gist)}" if gist else line


def _reverted(project: Project) -> str:
    lines = (f"{each.id} {_inline(each.title)}: {_inline(each.reason)}" for each in reverted_stories(project))
    return "\n".join(line.removesuffix(": ") for line in lines)


def _inline(text: str) -> str:
    return one_line(abridged(text, _LINE))


def rules_files(folder: Path) -> list[str]:
    """Return the names of the project's own rules that the folder has."""
    return [name for name in _RULES if (folder / name).is_file()]
