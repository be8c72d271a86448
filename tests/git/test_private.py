"""The keeper's repository."""

from perpetuum.git.private import PrivateRepository
from tests.shop import Shop
from tests.support import git


def test_a_commit_that_the_keeper_has_lost_is_fetched_again(repo):
    private, tip = PrivateRepository.of(Shop(repo).project), git(repo, "rev-parse", "main")
    private.follow_user()
    (private.keeper / "objects" / tip[:2] / tip[2:]).unlink()
    private.follow_user()
    assert private.keeper.tip("main") == tip
