"""`jobs` in team.md: the bounds on what agents may leave running."""

import re
import shlex
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum
from typing import Annotated

from perpetuum.errors import Refused
from perpetuum.formats.declared import Setting
from perpetuum.formats.fields import Fields
from perpetuum.formats.values import parse_choice

# With these, sbatch would not submit exactly one job and return.
_NOT_ONE_JOB = re.compile(r"--(array|wait|wrap|test-only)(=.*)?|-a.*|-W")


class JobPlace(StrEnum):
    LOCAL = "local"
    SLURM = "slurm"


def _places(jobs: Fields, key: str) -> tuple[JobPlace, ...]:
    words = " ".join(jobs.texts(key)).replace(",", " ").split()
    try:
        return tuple(dict.fromkeys(parse_choice(word, JobPlace) for word in words))
    except Refused as error:
        raise jobs.error(key, str(error)) from None


def _unconfined(jobs: Fields, key: str) -> tuple[JobPlace, ...]:
    places = _places(jobs, key)
    if JobPlace.LOCAL in places:
        raise jobs.error(key, "only slurm can stand here. A local job is as confined as its agents.")
    return places


def _sbatch(jobs: Fields, _: str) -> tuple[str, ...]:
    """One line as in a shell, a list of such, or a mapping of long options."""
    if isinstance(given := jobs.raw("sbatch"), dict):
        named = Fields(jobs.path, given, given, "jobs.sbatch.")
        words = [
            f"--{key.lstrip('-').replace('_', '-')}"
            + ("" if value is None or value is True else f"={named.text(key)}")
            for key, value in given.items()
        ]
    else:
        try:
            words = [word for text in jobs.texts("sbatch") for word in shlex.split(text)]
        except ValueError:
            raise jobs.error("sbatch", "a quote is not closed.") from None
    for before, word in zip(["", *words], words, strict=False):
        if _NOT_ONE_JOB.fullmatch(word):
            raise jobs.error("sbatch", f"leave out {word}. Each `job start` submits one job, and returns.")
        if not word.startswith("-") and (not before.startswith("-") or "=" in before):
            raise jobs.error("sbatch", f'{word!r} is no option. Write them as in "-p gpu --gres=gpu:1".')
    return tuple(words)


@dataclass(frozen=True)
class JobSettings:
    max: int = 4  # open at once, in the project
    timeout: Annotated[timedelta, Setting(least=1)] = timedelta(hours=12)  # the default, and the longest
    # The first is the default.
    on: Annotated[tuple[JobPlace, ...], Setting(read=lambda *at: _places(*at) or None)] = tuple(JobPlace)
    sbatch: Annotated[tuple[str, ...], Setting(read=_sbatch)] = ()
    grace: timedelta = timedelta(seconds=30)  # how long idle agents stay open for a job's end
    unconfined: Annotated[tuple[JobPlace, ...], Setting(read=_unconfined)] = ()
