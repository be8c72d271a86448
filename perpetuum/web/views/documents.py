"""The goal, the rules, the history and the reports."""

import re
from pathlib import Path

from flask import Response, abort, request

from perpetuum.commands.configure import edit_rules, save_goal
from perpetuum.errors import if_readable
from perpetuum.harness.desk.rules import MOST_CHARACTERS, read_rules, rules_length, rules_path
from perpetuum.harness.history import read_history
from perpetuum.harness.home import Project
from perpetuum.web.edit_forms import edit_form
from perpetuum.web.frame import ProjectRoutes, done, file_text, form, project_page, unless_unchanged
from perpetuum.web.once import files_only
from perpetuum.web.wording import gettext

routes = ProjectRoutes("documents", __name__)
ENTRIES_PER_PAGE = 30
TextForm = edit_form("TextForm", ["text"])


@routes.get("/goal")
@unless_unchanged
def goal(project: Project) -> Response:
    goal = _without_hints(if_readable(project.goal) or "")
    return project_page("goal.html", project, goal=goal, text=file_text(project, project.goal_path))


@routes.post("/goal")
@files_only
def change_goal(project: Project) -> Response:
    save_goal(project, form(TextForm).edit())
    return done(gettext("Saved {file}.", file=project.goal_path.name))


@routes.get("/rules")
@unless_unchanged
def rules(project: Project) -> Response:
    return project_page(
        "rules.html",
        project,
        rules=if_readable(read_rules, project),
        length=if_readable(rules_length, project) or 0,
        most=MOST_CHARACTERS,
        text=file_text(project, rules_path(project)),
    )


@routes.post("/rules")
@files_only
def change_rules(project: Project) -> Response:
    edit_rules(project, form(TextForm).edit())
    return done(gettext("Saved {file}.", file=rules_path(project).name))


@routes.get("/history")
@unless_unchanged
def history(project: Project) -> Response:
    entries = _entries(read_history(project))[::-1]
    start = max(0, request.args.get("skip", 0, type=int))
    end = start + ENTRIES_PER_PAGE
    return project_page("history.html", project, entries=entries[start:end], older=entries[end:] and end)


@routes.get("/reports")
@routes.get("/reports/<day>")
@unless_unchanged
def reports(project: Project, day: str | None = None) -> Response:
    found = _reports(project)
    if day and day not in found:
        abort(404, gettext("{project} has no report {day}.", project=project.id, day=repr(day)))
    day = day or next(iter(found), None)
    text = project.read(found[day]) if day else ""
    return project_page("reports.html", project, days=list(found), day=day, text=_without_hints(text))


def _reports(project: Project) -> dict[str, Path]:
    """Newest first. A link that leads out of the Harness is not a report."""
    harness = project.folder.resolve()
    paths = sorted(project.reports_folder.glob("[!.]*.md"), reverse=True)
    found = {path.stem: path for path in paths if path.resolve().is_relative_to(harness)}
    return {day: path for day, path in found.items() if day != "latest"} or found


def _entries(history: str) -> list[str]:
    """One for each second-level heading, and one for whatever else comes before the first."""
    untitled = re.sub(r"\A\s*# .*", "", _without_hints(history))
    entries, in_fence = [[""]], False
    for line in untitled.splitlines(keepends=True):
        in_fence ^= line.startswith("```")
        if line.startswith("## ") and not in_fence:
            entries.append([])
        entries[-1].append(line)
    return [text for lines in entries if (text := "".join(lines).strip())]


def _without_hints(text: str) -> str:
    """Our templates speak to whoever edits the file, in comments that take a line each."""
    return re.sub(r"^<!--.*-->$", "", text, flags=re.MULTILINE)
