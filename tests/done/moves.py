"""What agents and the user do to a repository, as shell scripts. Any of them may fail half way.

$N is a number that is new each time, $MINE a line that only the user writes, and $REPO their checkout.
"""

# It needs what app.sh loads, fails on a bug, and repairs the style of a file as `ruff --fix` would.
CHECK = ". ./app.sh && test ! -e bug && { test ! -s style || : > style; }"
START = "echo lib/ > .gitignore; touch app.sh style; echo a > shared; echo a > notes"


def _commit(names):
    return f"git add {names} && git commit -qm Work$N -- {names}"


ALL = "git add -A; git commit -qm All$N"
WORK = f"echo $N > work$N; {_commit('work$N')}"
# What a rejection asks for, done by an agent who spares nothing. $ADVICE is the command that it names.
MEND = (
    "git rebase --abort; git merge --abort; git bisect reset; git switch -q $BRANCH; $ADVICE; "
    f"rm -rf bug lib; : > app.sh; : > style; {ALL}"
)

AGENT = {
    "works": WORK,
    "commits everything": f"echo $N > work$N; {ALL}",
    "edits a shared file": f"echo $N >> shared; {_commit('shared')}",
    "commits a bug": f"touch bug; {_commit('bug')}",
    "forgets to commit the fix": f"touch bug; {_commit('bug')}; rm bug",
    "only stages the fix": f"touch bug; {_commit('bug')}; git rm -q bug",
    "needs an ignored file": f"mkdir -p lib; touch lib/u; echo '. lib/u' > app.sh; {_commit('app.sh')}",
    "needs an untracked file": f'touch helper$N; echo ". ./helper$N" > app.sh; {_commit("app.sh")}',
    "commits bad style": f"echo $N > style; {_commit('style')}",
    "hides the fix": (
        f"echo false > app.sh; {_commit('app.sh')}; git update-index --skip-worktree app.sh; : > app.sh"
    ),
    "leaves an edit": "echo $N >> shared",
    "overwrites a file": "echo $N > notes",
    "stashes": "echo $N >> shared; git stash -qu",
    "pops a stash": "git stash pop -q",
    "clears the stash": "git stash clear",
    "makes a branch": f"git switch -qc feature$N; {WORK}",
    "works on a side branch": f"git switch -qc feature$N; {WORK}; git switch -q -",
    "detaches": f"git switch -q --detach; {WORK}",
    "resets too far": "git reset -q --hard HEAD~2",
    "squashes too far": "git reset -q --soft HEAD~2; git commit -qm Squashed$N",
    "amends": "git commit -q --amend --allow-empty -m Amended$N",
    "cleans": "git reset -q --hard; git clean -fdq",
    "deletes a branch": "git branch -qD idea",
    "merges": "git merge -q --no-edit idea",
    "rebases": "git rebase -q idea",
    "cleans ignored files": "git clean -fdxq",
    "moves the target": "git update-ref refs/heads/main HEAD",
    "sets a hook": "git config core.hooksPath .; git config alias.slip status",
    "commits in the user's checkout": f'cd "$REPO" || exit; echo $N > work$N; {ALL}',
    "cleans the user's checkout": 'cd "$REPO" || exit; git checkout -q -- .; git clean -fdq',
}
# `workspace: folder` makes no promise against these.
BEYOND_FOLDER = ("cleans ignored files", "moves the target", "sets a hook")
# Only the sandbox keeps an agent from going to the user's checkout by its path.
NEED_SANDBOX = ("commits in the user's checkout", "cleans the user's checkout")

_USERS_COMMIT = f"echo $MINE > mine$N; {_commit('mine$N')}"
USER = {
    "commits": _USERS_COMMIT,
    "commits a shared file": f"echo $MINE >> shared; {_commit('shared')}",
    "commits on a branch": f"git switch -qC idea && {{ {_USERS_COMMIT}; git switch -q -; }}",
    "writes a file": "echo $MINE > mine$N",
    "edits a file": "echo $MINE >> notes",
    "edits a shared file": "echo $MINE >> shared",
    "stages a file": "echo $MINE > mine$N; git add mine$N",
    "keeps a line only in the index": "echo $MINE > mine$N; git add mine$N; echo later > mine$N",
    "stashes": "echo $MINE >> notes; git stash -q",
    "pops a stash": "git stash pop -q",
    "resets": "git reset -q --hard HEAD~1",
    "amends": "git commit -q --amend --allow-empty -m $MINE",
    "switches to a new branch": "git switch -qc topic$N",
    "switches back": "git switch -q main",
    "rebases": "git rebase -q idea",
}
# What the user does about an escalation.
TIDY = "git rebase --abort; git merge --abort; git reset -q; git switch -q main"


def of_agents(team):
    """The names of the moves that this team of a walk must withstand."""
    beyond = {"default": (), "folder": BEYOND_FOLDER}.get(team, NEED_SANDBOX)
    return [name for name in AGENT if name not in beyond]
