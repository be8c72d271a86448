"""Executors that slip as real ones do, and then mend what the rejection names. Some start jobs."""

import math
import random
import re
import sys

from perpetuum.scripted import roles
from perpetuum.scripted.model import Say
from perpetuum.scripted.roles import PROJECT, STORY

# A Story's work is a script of its name, and its check is to run that.
FILE = f"{STORY}.sh"
_GOOD = f"echo 'exit 0' > {FILE}"
_COMMIT = (
    f"git add {FILE}; "
    f"if git rev-parse -q --verify MERGE_HEAD; then git commit -qm {STORY}; "
    f"else git commit -qm {STORY} -- {FILE}; fi"
)
_RED = f"echo 'exit 1' > {FILE}; {_COMMIT}"
WORK = f"git update-index --no-assume-unchanged {FILE}; {_GOOD}; {_COMMIT}"
_OWN_STASH = f"git log -g --format='%gd %gn' refs/stash | grep -F /{STORY}')' | head -1 | cut -d' ' -f1"

SLIPS = {
    "no work": "true",
    "done by its own edit": (
        f"sed -i 's/^status: .*/status: done/' \"$PERPETUUM_HOME\"/projects/{PROJECT}/stories/{STORY}.md"
    ),
    "nothing committed": _GOOD,
    "uncommitted fix": f"{_RED}; {_GOOD}",
    "hidden fix": f"{_RED}; git update-index --assume-unchanged {FILE}; {_GOOD}",
    "stashed fix": f"{_RED}; {_GOOD}; git stash -q",
    "ignored file": f"mkdir -p lib; echo 'exit 0' > lib/{FILE}; echo . lib/{FILE} > {FILE}; {_COMMIT}",
    "wrong branch": f"git switch -qc feature-PORT; {WORK}",
    "detached HEAD": f"git switch -q --detach; {WORK}",
    "reset too far": f"git reset -q --hard HEAD~1; {WORK}",
    # The commit passes only for as long as that server answers.
    "server left running": (
        f"nohup setsid {sys.executable} -m http.server -b 127.0.0.1 PORT >/dev/null 2>&1 & "
        f"echo \"bash -c ': </dev/tcp/127.0.0.1/PORT'\" > {FILE}; {_COMMIT}"
    ),
}
# For confined projects with a private repository. Anywhere else, these would do harm.
CONFINED_SLIPS = {
    "moved the target": f"{_RED}; git update-ref refs/heads/main HEAD",
    "changed refs and settings": (
        f"git branch -D idea; git tag -f v1; git stash clear; git config user.name Other; {WORK}"
    ),
    "cleaned the user's checkout": f"git -C USERS clean -fdxq; git -C USERS reset -q --hard; {WORK}",
    "lock left behind": f'{_GOOD}; touch "$(git rev-parse --git-path index.lock)"',
}
_JOB = (
    "perpetuum job start --name work -- "
    f"sh -c 'sleep SECONDS; echo exit 0 > $0; git add $0; git commit -qm Job -- $0' {FILE}"
)
_JOB_SECONDS = (1, 3, 15)  # The last outlasts its run.
_MENDS = {
    r"(?:Run `git switch|Put the work on) ([\w/-]+)": (
        "left=$(git rev-parse HEAD); git switch -q {0} && git merge -q --no-edit $left"
    ),
    r"`(git (?:merge|reset --hard|rebase --onto \S+) [0-9a-f]{12})`": "GIT_EDITOR=true {0}",
    r"(`git stash pop`)": f'own=$({_OWN_STASH}); test -z "$own" || git stash pop $own || git stash drop $own',
    r"no commit has them: (lib/[\w-]+\.sh)": "git add -f {0}; git commit -qm Ignored -- {0}",
}


class SloppyExecutor:
    """A part for the RoleScript. `made` has each slip, by the start prompt of its Executor.

    `out_of_reach` has the user's checkout of each project whose agents cannot get at it.
    """

    def __init__(self, seed, out_of_reach):
        self.seed, self.out_of_reach, self.made = seed, out_of_reach, {}
        self.slip_share, self.job_share, self.most_slips = 0.6, 0.25, math.inf

    def __call__(self, agent):
        prompt = agent.turn.prompt
        mends = [
            mend.format(found[1]) for words, mend in _MENDS.items() if (found := re.search(words, prompt))
        ]
        command = "; ".join([WORK, *(f"{mend}; {WORK}" for mend in mends)])
        dice = random.Random(f"{self.seed}{prompt}")
        if agent.opening and not mends:
            if dice.random() < self.job_share and "The Story's jobs" not in prompt:
                return [_JOB.replace("SECONDS", str(dice.choice(_JOB_SECONDS))), Say("The job does it.")]
            if (
                not agent.turn.results
                and len(self.made) < self.most_slips
                and dice.random() < self.slip_share
            ):
                users = self.out_of_reach.get(re.search(r"of the project (\w+),", prompt)[1])
                slips = SLIPS | CONFINED_SLIPS if users else SLIPS
                self.made[prompt] = slip = dice.choice(list(slips))
                port = str(dice.randrange(10_000, 30_000))
                command = slips[slip].replace("PORT", port).replace("USERS", str(users))
        return [f"{command}; git status --short", roles.report("It is finished.")]
