"""What team.md asks for that the folder or the machine lacks, told without running a check."""

import re
import shlex
import shutil
from collections.abc import Iterator
from contextlib import suppress

from perpetuum.agents.environment import agent_environment
from perpetuum.errors import PerpetuumError, Refused
from perpetuum.forge.address import bare_address
from perpetuum.git.checkouts import ignored_matches
from perpetuum.git.repository import Repository
from perpetuum.harness.home import Project
from perpetuum.harness.team.settings import Team, clients_of
from perpetuum.i18n import N_, passed_on, translate
from perpetuum.timers.installation import read_installation
from perpetuum.work.workspaces import kind_for

_BUILT_IN = re.compile(":|cd|echo|exit|false|printf|pwd|set|test|true|ulimit|umask|unset")
# After one of these, only running the script would tell which programs it needs, and where it finds them.
_UNTOLD = re.compile(
    r"\.|source|export|eval|exec|command|type|alias|trap|read|wait|time|if|for|while|until|case|function|PATH=.*"
)


def lacks_of(project: Project, language: str = "en") -> list[str]:
    """Return a sentence for each. A file that cannot be read has been named elsewhere."""
    found: list[str] = []
    with suppress(PerpetuumError, OSError):
        if project.config().path.is_dir():
            found += _missing_programs(project, project.team(), language)
            found += _repository_lacks(project, project.team(), language)
    return found


def programs_of(script: str) -> Iterator[str]:
    """Yield the programs that a shell command is sure to need, until its text no longer tells."""
    words = shlex.shlex(script.replace("\\\n", " "), posix=True, punctuation_chars="();<>|&\n")
    words.whitespace, words.whitespace_split, is_first, has_moved = " \t", True, True, False
    with suppress(ValueError):  # an open quote
        for word in words if "||" not in script else ():
            if word.strip("\n") in ("", ";", "&&", "|"):
                is_first = True
            elif "<<" in word or "(" in word or (is_first and _UNTOLD.fullmatch(word)):
                return
            elif is_first and not re.match(r"\w+=", word):
                is_first, has_moved = False, has_moved or word == "cd"
                is_plain = re.fullmatch(r"[\w./+-]+", word) and not (has_moved and "/" in word)
                if is_plain and not _BUILT_IN.fullmatch(word):
                    yield word


def _missing_programs(project: Project, team: Team, language: str) -> Iterator[str]:
    config, installation = project.config(), read_installation(project.home)
    path = (installation and installation.path) or agent_environment({})["PATH"]
    scripts = (*(team.prepare or ()), *team.checks)
    programs = [program for script in scripts for program in programs_of(script)]
    for program in dict.fromkeys([*programs, *clients_of(config, team)]):
        if "/" not in program and not shutil.which(program, path=path):
            message = N_("`{program}` is not on the PATH that runs get.")
            yield translate(language, message, program=program)
        elif "/" in program and not team.prepare and not (config.path / program).exists():
            yield translate(language, "{folder} has no `{program}`.", folder=config.path, program=program)


def _repository_lacks(project: Project, team: Team, language: str) -> Iterator[str]:
    folder, checkout = project.config().path, Repository.of(project)
    if kind_for(team).has_worktree and not (checkout and checkout.head()):
        message = N_("`workspace: {workspace}` needs a git repository with a commit in {folder}.")
        yield translate(language, message, workspace=team.workspace, folder=folder)
    elif team.forge:
        try:
            bare_address(project, team.forge)
        except Refused as error:
            yield passed_on(language, str(error))
    for pattern in team.copy:
        if checkout and not ignored_matches(checkout.at(folder), pattern):
            message = N_("`copy` names {pattern}, but {folder} has no such file that git ignores.")
            yield translate(language, message, pattern=pattern, folder=folder)
