"""With `workspace: folder`, what could not be saved is said before the work, and never called saved."""

import pytest

from tests.done.rig import COMMIT, Outcome, sh, shop_with
from tests.run.puppets import WORK
from tests.shop import Shop


def test_what_no_copy_holds_is_named_before_and_after_it_is_lost(repo):
    shop, before = shop_with(repo, "folder", start="printf '.env\\nnode_modules\\n' > .gitignore"), []
    sh(
        repo,
        "touch .env notes; truncate -s 110M big; mkdir node_modules; touch node_modules/a; git init -q lib",
    )

    def clean(me):
        before.append(shop.story(me.story).body)
        me.sh(f"git clean -qffdx; {WORK}")

    after = Outcome(shop, clean).story.body
    assert "Not saved, and lost if an agent removes them: big, lib/, .env." in before[0]
    saved = before[0].partition("were saved as")[2]
    assert "notes" in saved and "big" not in saved and "lib/" not in saved
    assert "there is no copy of them: big, lib/, .env" in after and (repo / "notes").exists()


@pytest.mark.parametrize("then", [COMMIT, WORK])
def test_a_dropped_edit_is_not_called_committed(repo, then):
    shop = shop_with(repo, "folder")
    sh(repo, "echo mine >> README.md")
    body = Outcome(shop, f"git checkout -q README.md; echo theirs >> README.md; {then}").story.body
    assert "took in" not in body
    ref = body.partition("overwritten during the run. They are in ")[2].partition(":")[0]
    assert sh(repo, f"git show {ref}:README.md").endswith("mine")


def test_outside_git_nothing_is_saved(tmp_path):
    (folder := tmp_path / "plain").mkdir()
    shop, before = Shop(folder, workspace="folder"), []
    Outcome(shop, lambda me: before.append(shop.story(me.story).body))
    assert "Nothing is saved, since" in before[0]
