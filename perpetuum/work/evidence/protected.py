"""The files that no Story changes without the human's yes."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from perpetuum.formats.globs import matches

# They run with the forge's secrets, and decide what a pull request is checked by.
CI_WORKFLOWS = (
    *(".github/workflows/", ".github/actions/", ".gitea/workflows/", ".forgejo/workflows/", ".gitlab-ci.yml"),
    *(".gitlab/ci/", ".circleci/", ".buildkite/", ".woodpecker/", ".woodpecker.y*ml", ".drone.yml"),
    *(".travis.yml", "Jenkinsfile", "azure-pipelines.y*ml", "bitbucket-pipelines.yml"),
)


def protected_files(names: Iterable[str], patterns: Sequence[str], subfolder: Path) -> list[str]:
    """Return those that the patterns name, as in .gitignore: the last match counts, and `!` frees a file.

    A pattern starts from the project's folder or from the top of the repository.
    """
    rules = [(_from_top(each.removeprefix("!")), each[0] != "!") for each in (*CI_WORKFLOWS, *patterns)]

    def is_protected(name: str) -> bool:
        spellings = {name, name.removeprefix(f"{subfolder}/")}
        fitting = (holds for rule, holds in reversed(rules) for each in spellings if matches(each, rule))
        return next(fitting, False)

    return list(filter(is_protected, names))


def _from_top(pattern: str) -> str:
    return pattern if "/" in pattern.rstrip("/") else f"**/{pattern}"
