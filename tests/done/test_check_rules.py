"""Any line of a check that fails, fails it. So does writing a tracked file."""

import os
from contextlib import nullcontext
from datetime import timedelta

import pytest

from perpetuum.git.repository import Repository
from perpetuum.work.checks import writes
from perpetuum.work.checks.runner import CheckRunner
from perpetuum.work.checks.shell import run_check
from tests.done.rig import COMMIT, Outcome, sh, shop_with
from tests.support import new_repository

# Each passes when X is `true`, and fails when it is `false`.
SCRIPTS = [
    "X\ntrue",
    "X && true\ntrue",
    "X &&\n  true # it's a comment\n\n# so is this\ntrue\n",
    "! { ! X; }\ntrue",
    "echo a |\n X && :;\ntrue",
    "true \\\n && X \\\n && true\ntrue",
    "X <<'E' && test \"$(cat <<-F\n\ta )\n\tF\n)\" = 'a )'\nit's && (\nE\ntrue",
    "test \"a\n#b\" = 'a\n#b' && X && :\ntrue",
    "if false\nthen false\nelif false && :\nthen :\nelse\n X && :\n true\nfi\ntrue",
    "for a in 1 2\ndo\n test $a = 2 || X && :\ndone\ntrue",
    "for a in 1 2; do test $a = 2 || X; done\ntrue",
    "while false\ndo :\ndone\nuntil X && :\ndo exit 1\ndone",
    "case a in\n b|c) false ;;\n (a)\n X && :\n true\n ;;\nesac\ntrue",
    "f()\n{\n false && :\n return 1\n}\nif f; then exit 1; fi\nX && :\ntrue",
    "{\n false && :\n} || :\n(\n X && :\n) && :\ntrue",
    "sleep 0 &\nwait\nset +e\nfalse\ntest $? = 1 || exit 1\nset -e\nX",
    "a=$(case b in b) echo ${c:-')'} $((1 << 2));; esac) 2>&1\nX && echo done if\ntrue",
    "cd /\nexport A=`echo 1`\ntest $PWD$A${#A} = /11 && X && :\ntrue",
    "false; X\n",
    "false | X",
    "X 2>&1 | tee /dev/null",
    "false | X |\n tee /dev/null | tail -1 >/dev/null # it's shown\ntrue",
    "false | cat || X",
    "true || false | cat\nif (X | cat); then :; else exit 1; fi",
    "yes | cat | head -1; ! false | grep a | cat; case cat in a|cat) X | cat;; esac",
    "test \"$(echo 'a\\tb')\" = 'a\tb' && X <<E | cat\na | cat\nE",
]


@pytest.mark.parametrize("script", SCRIPTS)
def test_any_line_decides(tmp_path, script):
    green, red = (
        run_check(script.replace("X", x), tmp_path, timedelta(minutes=1)) for x in ("true", "false")
    )
    assert (green.status, red.status) == (0, 1), green.output + red.output


def test_a_line_that_fails_in_silence_is_named(tmp_path):
    check = run_check("true\n! true\necho no", tmp_path, timedelta(minutes=1))
    assert check.output == "perpetuum: line 2 failed\n"


def watched(repo, command):
    sh(repo, f"mkdir -p src; echo bad > src/a; {COMMIT}; touch -d yesterday src/a; sleep 0.02")
    checkout = Repository(repo)
    return CheckRunner(os.environ).run_watched([command], checkout, checkout.head())[0]


@pytest.mark.parametrize("inotify", [True, False])
@pytest.mark.parametrize(
    ("command", "passes"),
    [
        ("cp -p src/a b; echo fix > src/a; cp -p b src/a", False),
        ("sed -i s/bad/fix/ src/a; git checkout -q src/a", False),
        ("mv src/a b; mv b src/a", False),
        ("cat src/a; git status; git diff; grep -r bad .; echo new > src/new", True),
        ("ln src/a b", True),
    ],
)
def test_a_write_is_seen_though_it_was_undone(repo, monkeypatch, command, passes, inotify):
    if not inotify:  # as on macOS
        monkeypatch.setattr(writes, "_inotify", lambda *_: nullcontext())
    check = watched(repo, command)
    assert (check.status, check.passed, "It wrote src/a" in check.output) == (0, passes, not passes)


def test_a_touch_a_passing_link_and_a_chmod_are_no_writes(repo):
    assert watched(repo, "touch src/a; ln src/a b; rm b; chmod 644 src/a").passed


@pytest.mark.parametrize("workspace", ["merge", "folder"])
def test_a_check_that_repairs_and_restores_completes_no_story(repo, workspace):
    check = "cp -p a b; echo good > a; grep -q good a; cp -p b a; rm b"
    outcome = Outcome(shop_with(repo, workspace, check, start="echo bad > a"), f"touch c; {COMMIT}")
    assert outcome.story.status != "done" and "It wrote a," in outcome.rejections


def test_a_write_in_a_submodule_is_seen_too(repo, tmp_path):
    sh(repo, f"git -c protocol.file.allow=always submodule -q add {new_repository(tmp_path / 'lib')}")
    assert "It wrote lib/README.md" in watched(repo, "cd lib; echo fix > README.md; git checkout .").output


def test_prepare_may_write_a_file_anew(repo):
    shop = shop_with(repo, "merge", "true", start="echo 1 > lock", prepare=["echo 1 > lock"])
    assert Outcome(shop, f"touch c; {COMMIT}").story.status == "done"
