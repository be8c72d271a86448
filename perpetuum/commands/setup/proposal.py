"""What set-up proposes for a folder before anyone has been asked."""

from pathlib import Path

from perpetuum.git.checkouts import ignored_matches
from perpetuum.git.repository import Repository
from perpetuum.harness.team import WorkspaceKind

# For each language, the first file that git tracks decides. Go, Cargo, Maven and Gradle fetch as they build.
_INSTALLS = (
    {
        "uv.lock": "uv sync --frozen",
        "poetry.lock": "poetry install",
        "pdm.lock": "pdm sync",
        "pixi.lock": "pixi install --frozen",
        "Pipfile.lock": "PIPENV_VENV_IN_PROJECT=1 pipenv sync --dev",
        "requirements-dev.txt": "python3 -m venv .venv && .venv/bin/pip install -q -r requirements-dev.txt",
        "requirements.txt": "python3 -m venv .venv && .venv/bin/pip install -q -r requirements.txt",
    },
    {
        "pnpm-lock.yaml": "pnpm install --frozen-lockfile",
        "bun.lock": "bun install --frozen-lockfile",
        "bun.lockb": "bun install --frozen-lockfile",
        ".yarnrc.yml": "yarn install --immutable",
        "yarn.lock": "yarn install --frozen-lockfile",
        "package-lock.json": "npm ci",
        "npm-shrinkwrap.json": "npm ci",
    },
    {"Gemfile.lock": "bundle install"},
    {"composer.lock": "composer install --no-interaction"},
    {"mix.lock": "mix deps.get"},
)


def proposed_team(folder: Path) -> dict[str, object]:
    """Keys of team.md. Outside a repository with a commit, the defaults stand."""
    here = Repository.open(folder)
    if not here.top_level() or not here.head():
        return {}
    names = [name for installs in _INSTALLS for name in installs]
    tracked = here.git("ls-files", "--", *names).split()
    commands = (
        next((installs[name] for name in installs if name in tracked), None) for installs in _INSTALLS
    )
    proposed = {
        "prepare": list(filter(None, commands)),
        "copy": list(map(str, ignored_matches(here, ".env"))),
    }
    proposed["copy"] = [
        name for name in proposed["copy"] if (folder / name).is_file()
    ]  # a folder is a virtualenv
    return {"workspace": WorkspaceKind.MERGE.value} | {key: value for key, value in proposed.items() if value}
