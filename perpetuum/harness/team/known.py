"""What team.md is known to have held, so that a file which has lost it is not read as asking for less.

Each fact is an empty file under runtime/, which no damage to its content can undo.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any

from perpetuum.errors import Unreadable
from perpetuum.files import read_text
from perpetuum.formats.fields import read_fields
from perpetuum.formats.front_matter import split_document
from perpetuum.harness.team.settings import absent_keys, read_team
from perpetuum.stored import read_stored

_SETTINGS, _CHECKS, _NOTED = "had-settings", "had-checks", "team-noted"
_LATEST_STORIES = 3


def refuse_lost_settings(path: Path, text: str) -> None:
    """Raise if this text of team.md, which names no check, lacks what the project has had."""
    if split_document(path, text) is None:
        if _mark(path, _SETTINGS).exists() or _began_with_settings(path) or _had_checks(path):
            state = "has lost its front matter" if text.strip() else "is empty"
            raise Unreadable(
                path,
                f"it {state if path.exists() else 'is missing'}, so no run starts. Restore it. To go on with "
                "no checks and the default settings, start it with `---`, `checks: []` and `---` on three "
                "lines.",
            )
    elif absent_keys(path, text, ["checks"]) and _had_checks(path):
        raise Unreadable(
            path,
            "it has lost its `checks`, so no run starts. Put them back, or write `checks: []` to go on "
            "with none.",
        )


def note_team(path: Path, text: str) -> None:
    """Remember what team.md holds now. What it has lost stays remembered, and raises."""
    if not (checks := read_team(path, text).checks):
        refuse_lost_settings(path, text)
    for name, holds in ((_SETTINGS, split_document(path, text)), (_CHECKS, checks), (_NOTED, True)):
        if not holds:
            _mark(path, name).unlink(missing_ok=True)
        elif not (mark := _mark(path, name)).exists():
            mark.parent.mkdir(exist_ok=True)
            mark.touch()


def _had_checks(path: Path) -> bool:
    """Formats 1 and 2 left no marks, but the records of their latest Stories tell."""
    if _mark(path, _CHECKS).exists():
        return True
    if _mark(path, _NOTED).exists():
        return False
    records = sorted(path.parent.glob("runtime/stories/S-*.json"), key=lambda each: each.lstat().st_mtime)
    return any(
        _ran_team_checks(each, path.parent / "stories" / f"{each.stem}.md")
        for each in records[-_LATEST_STORIES:]
    )


def _ran_team_checks(record_path: Path, story_path: Path) -> bool:
    """Whether a Story was claimed with the team's checks, or accepted on one that is not its own."""
    # A damaged record or Story is not team.md's fault, and is named as what it is.
    with suppress(Unreadable, OSError, LookupError, TypeError, AttributeError):
        record = read_stored(record_path, dict[str, Any])
        if (record.get("workplace") or {}).get("team_checks"):
            return True
        story = split_document(story_path, read_text(story_path))
        own = read_fields(story_path, story.head if story else "", ["checks"]).texts("checks")
        return any(check["command"] not in own for check in record["results"][-1]["checks"])
    return False


def _began_with_settings(path: Path) -> bool:
    """We have always written front matter. The earlier perpetuum never did, and alone wrote `updated_at`."""
    config = read_text(path.with_name("project.yaml"), missing="")
    return "\ncreated_at:" in config and "updated_at" not in config


def _mark(path: Path, name: str) -> Path:
    return path.with_name("runtime") / name
