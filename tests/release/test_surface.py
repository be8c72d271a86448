"""A program written against a release keeps working."""

import pytest

from tests.release import archive, surface

# The changelog says why, and what to do.
ANNOUNCED = ("team.md permissions: lacks default=guarded", "team.md workspace: lacks default=folder")


@pytest.mark.parametrize("listing", surface.LISTINGS, ids=lambda listing: listing.__name__)
def test_nothing_that_the_release_offered_is_missing(release, root, listing):
    if (root / "lab").exists() and listing in (surface.json_keys, surface.exit_codes):
        surface.keep_old_settings("lab")  # They merge there, which would now need the sandbox.
    missing = surface.missing(surface.read(release, listing.__name__), listing(root))
    if faults := [fault for fault in missing if fault not in ANNOUNCED]:
        pytest.fail("\n".join(["A program written against the release would break:", *faults]), pytrace=False)


def test_the_newest_release_has_the_keys_of_each_command_with_json_pinned():
    newest = archive.RELEASES[-1]
    commands = [name.removesuffix(" --json") for name in surface.read(newest, "commands") if "--json" in name]
    pinned = [f"{words} " for words, keys in surface.read(newest, "json_keys").items() if keys]
    unpinned = [each for each in commands if not any(words.startswith(f"{each} ") for words in pinned)]
    assert unpinned == ["agent screen"]


def test_what_is_dropped_changed_or_newly_demanded_is_a_fault():
    then = {"stop": set(), "--port": {"default=1"}, "add": {"!--cron"}}
    now = {"--port": {"default=2", "many"}, "add": {"!--goal"}, "new": {"!--any"}}
    faults = ["stop: is gone", "--port: lacks default=1", "add: now demands --goal"]
    assert list(surface.missing(then, now)) == faults
