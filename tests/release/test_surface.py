"""A program written against a release keeps working."""

import pytest

from tests.release import python_names, surface


def require_none(faults):
    if faults := list(faults):
        pytest.fail("\n".join(["A program written against the release would break:", *faults]), pytrace=False)


@pytest.mark.parametrize("listing", surface.LISTINGS, ids=lambda listing: listing.__name__)
def test_nothing_that_the_release_offered_is_missing(release, root, listing):
    require_none(surface.missing(surface.read(release, listing.__name__), listing(root)))


def test_every_module_and_public_name_still_imports(release):
    require_none(python_names.missing_names(surface.read(release, "modules")))


def test_the_stable_rooms_accept_the_same_calls(release):
    require_none(python_names.broken_calls(surface.read(release, "signatures")))


@pytest.mark.parametrize(
    ("old", "new", "kept"),
    [
        ("(a,b=)", "(a,b=,c=,*,d=)", True),
        ("(a,*,b)", "(a=,b=)", True),
        ("(a,/)", "(b)", True),
        ("(*,a,b)", "(**more)", True),
        ("(a)", "(b)", False),
        ("(a,b)", "(b,a)", False),
        ("(a,b=)", "(a,b)", False),
        ("(a,b=)", "(a,*,b=)", False),
        ("(a)", "(a,/)", False),
        ("(a)", "(a,*,b)", False),
        ("(a,*,b=)", "(a)", False),
        ("(a,**more)", "(a,b=)", False),
        ("(*more)", "(a=,*more)", False),
        ("", "()", False),
    ],
)
def test_which_changes_of_a_signature_keep_its_calls(old, new, kept):
    assert python_names.keeps_calls(old, new) == kept
