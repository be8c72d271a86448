"""When an Executor is at work. What is written in the user's folder at any other time is the user's."""

import time
from contextlib import suppress

from perpetuum.errors import PerpetuumError
from perpetuum.git.safekeeping import watch
from perpetuum.git.snapshot import Saved, save_uncommitted
from perpetuum.git.status import changed_at
from perpetuum.harness.runtime.log import say
from perpetuum.work.site import Site

_MOST_TURNS = 200
_CLOCK_LAG = 0.02  # A file's time may lag behind the clock by a tick of the kernel's.


def note_turn(site: Site, building: bool) -> None:
    """Call it before the Executor hears that it may go on."""
    turns = site.place.turns
    if not site.in_git or building == bool(turns and turns[-1][1] is None):
        return
    if not building:
        site.change(turns=(*turns[:-1], (turns[-1][0], time.time())))
        return
    resaved = site.place.resaved
    with suppress(PerpetuumError, OSError):  # The keeper also watches whenever a reflog changes.
        watch(site.checkout, site.label, site.mark, site.place.claimed)
    if (saved := save_again(site)) and not site.worktree and (names := _users_news(site, saved)):
        resaved = tuple(dict.fromkeys((*resaved, (saved.ref, names))))
    site.change(turns=(*turns, (time.time() - _CLOCK_LAG, None))[-_MOST_TURNS:], resaved=resaved)


def save_again(site: Site) -> Saved | None:
    """Copy what the user's checkout holds now. From a worktree too, an agent may stray into it."""
    try:
        return save_uncommitted(site.checkout, site.story, modest=True)
    except (PerpetuumError, OSError) as error:
        say(site.project, f"warning: the uncommitted files in {site.checkout} were not saved: {error}")
        return None


def _users_news(site: Site, saved: Saved) -> tuple[str, ...]:
    times = {name: changed_at(site.checkout / name) or 0 for name in saved.files}
    return tuple(name for name, at in times.items() if at > site.place.claimed and not site.in_a_turn(at))
