"""The files that no Story changes without the human's yes."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

# They run with the forge's secrets, and decide what a pull request is checked by.
CI_WORKFLOWS = (
    *(".github/workflows/", ".github/actions/", ".gitea/workflows/", ".forgejo/workflows/", ".gitlab-ci.yml"),
    *(".gitlab/ci/", ".circleci/", ".buildkite/", ".woodpecker/", ".woodpecker.y*ml", ".drone.yml"),
    *(".travis.yml", "Jenkinsfile", "azure-pipelines.y*ml", "bitbucket-pipelines.yml"),
)
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def protected_files(names: Iterable[str], patterns: Sequence[str], subfolder: Path) -> list[str]:
    """Return those that the patterns name, as in .gitignore: the last match counts, and `!` frees a file.

    A pattern starts from the project's folder or from the top of the repository.
    """
    rules = [(_compiled(each.removeprefix("!")), each[0] != "!") for each in (*CI_WORKFLOWS, *patterns)]

    def is_protected(name: str) -> bool:
        spellings = {name, name.removeprefix(f"{subfolder}/")}
        return next((holds for rule, holds in reversed(rules) if any(map(rule.match, spellings))), False)

    return list(filter(is_protected, names))


def _compiled(pattern: str) -> re.Pattern[str]:
    def piece(text: str) -> str:
        if len(text) > 2 and text[0] == "[":
            inner = text[1:-1].replace("\\", "\\\\").replace("[", "\\[")
            # As a class, and as it stands: many a route is called `[id].ts`.
            return f"(?:[{re.sub('^!', '^', inner)}]|{re.escape(text)})"
        return _WILDCARDS.get(text) or re.escape(text)

    start = "" if "/" in pattern.rstrip("/") else _WILDCARDS["**/"]
    pieces = re.findall(r"\*\*/?|\[[^\]/]+\]|.", pattern.removeprefix("./").strip("/"))
    try:
        return re.compile(f"(?s){start}{''.join(map(piece, pieces))}(?:/|\\Z)")
    except re.error:  # Its brackets make no class.
        return re.compile(f"(?s){start}{''.join(_WILDCARDS.get(p) or re.escape(p) for p in pieces)}(?:/|\\Z)")
