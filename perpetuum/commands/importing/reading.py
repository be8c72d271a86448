"""Telling what kind of backlog a file or folder is, and reading Backlog.md's task files."""

import re
import sys
from dataclasses import replace
from pathlib import Path

from perpetuum.commands.importing.checklist import read_checklist
from perpetuum.commands.importing.json_lists import read_json
from perpetuum.commands.importing.listed import ListedWork, unread_keys
from perpetuum.errors import Refused
from perpetuum.files import MIB, read_text
from perpetuum.formats.fields import read_fields
from perpetuum.formats.front_matter import split_document
from perpetuum.formats.markdown import one_line
from perpetuum.harness.stories.story import Status

_LIMIT = 16 * MIB
_TASK_KEYS = (
    "id",
    "title",
    "status",
    "priority",
    "labels",
    "dependencies",
    "parent_task_id",
    "ordinal",
    "milestone",
)


def read_backlog(path: Path, language: str) -> list[ListedWork]:
    if path.is_dir():
        files = (
            each for each in path.rglob("*.md") if each.parent.name not in ("docs", "decisions", "milestones")
        )
        tasks = [task for each in sorted(files, key=_natural) if (task := _task(each, _text(each)))]
        found = [work for _, work in sorted(tasks, key=lambda task: task[0])]
    else:
        text = _text(path)
        if re.match(r"\s*(\[\s*[{\]]|\{)", text) and not re.match(r"\s*\[ ?\] +\S", text):
            return read_json(path, text, language)
        task = _task(path, text)
        found = [task[1]] if task else read_checklist(path, text, language)
    if not found:
        raise Refused(
            f"{path} holds nothing to import. Give a checklist of `- [ ] …` lines, Backlog.md's task files, "
            "or the JSON of `gh issue list`, beads, Taskmaster or ralph."
        )
    return found


def _text(path: Path) -> str:
    try:
        if path != Path("-"):
            return read_text(path, limit=_LIMIT)
        if len(text := sys.stdin.read(_LIMIT + 1)) > _LIMIT:
            raise Refused(f"Standard input is larger than {_LIMIT // MIB} MiB. Split it.")
        return text.removeprefix("\ufeff").replace("\r\n", "\n")
    except FileNotFoundError:
        raise Refused(f"There is no file {path}.") from None


def _natural(path: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(9), path.name)


def _task(path: Path, text: str) -> tuple[float, ListedWork] | None:
    """Return the task of a file of Backlog.md's, after its place on their board."""
    if not (document := split_document(path, text)):
        return None
    # Backlog.md has written `assignee: @name`, which YAML refuses, and which we do not need.
    head = re.sub(r"(?m)^(assignee|reporter):.*(\n[ \t-].*)*", "", document.head)
    fields = read_fields(path, head, _TASK_KEYS)
    if not (id := fields.text("id", "")) or not (title := fields.text("title", "")):
        return None
    parent, place = fields.text("parent_task_id", ""), fields.text("ordinal", "")
    needed = re.findall(r"[^\s,]+", " ".join(fields.texts("dependencies")))
    work = ListedWork(
        _task_source(id, id),
        one_line(title),
        re.sub(r"(?m)^<!-- [A-Z_:]+:(BEGIN|END) -->\n?", "", document.body),
        labels=tuple(filter(None, map(one_line, (*fields.texts("labels"), fields.text("milestone", ""))))),
        after=tuple(_task_source(each, id) for each in needed),
        parent=parent and _task_source(parent, id),
        is_history="archive" in path.parts[-3:-1],
    )
    work = work.with_status(fields.text("status", "")).with_priority(fields.text("priority", ""))
    if work.status is Status.READY and path.parent.name == "drafts":
        work = replace(work, status=Status.CANDIDATE)
    others = (key for key in re.findall(r"(?m)^(\w+):(?! *\[\])", head) if key not in _TASK_KEYS)
    return float(place if re.fullmatch(r"\d+(\.\d+)?", place) else "inf"), work.doubting(*unread_keys(others))


def _task_source(id: str, own_id: str) -> str:
    """`TASK-007`, `task-7` and `7` name one task, and so does `BACK-7` once the prefix has been changed."""
    prefix = own_id.rpartition("-")[0] or "task"
    if prefix.lower() != "draft":
        id = re.sub(r"(?i)^task-(?=\d)", "", id)
    return "Backlog.md " + re.sub(r"\b0+(?=\d)", "", f"{prefix}-{id}" if id[0].isdigit() else id).lower()
