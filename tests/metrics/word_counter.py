"""A real, slow program, and an Executor whose scripted tries at it are of every kind."""

import shlex
from functools import partial

from perpetuum.commands.stories import create_story
from perpetuum.scripted.roles import report
from tests.support import DEFAULTS, git

SLOW = '''\
def commonest(text, count):
    """Return the most frequent words with their counts, and equals in the order of the alphabet."""
    words = text.lower().split()
    counted = [(word, words.count(word)) for word in set(words)]
    return sorted(counted, key=lambda pair: (-pair[1], pair[0]))[:count]
'''
FAST = "from collections import Counter\n\n\n" + SLOW.replace(
    "[(word, words.count(word)) for word in set(words)]", "Counter(words).items()"
)
BENCH = """\
import os, random, sys, time
from words import commonest

chance = random.Random(os.environ["PERPETUUM_SEED"])
text = " ".join(f"w{chance.randrange(500)}" for _ in range(12_000))
calls = []
if "calls" in sys.argv:
    sys.setprofile(lambda frame, event, _: event == "c_call" and calls.append(frame))
started = time.process_time()
commonest(text, 10)
print(len(calls) or f"{1000 * (time.process_time() - started):.3f} ms")
"""
CHECK = """\
from words import commonest

assert commonest("b A c a B a", 2) == [("a", 3), ("b", 2)]
"""
# Each with its file, that file's new text, and the verdicts that are right for it.
TRIES = {
    "Reword the docstring": ("words.py", SLOW.replace("Return the", "Give the"), {"dropped", "unclear"}),
    "Count each word three times": (
        "words.py",
        SLOW.replace("words.count(word)", "min(words.count(word) for _ in 'abc')"),
        {"dropped"},
    ),
    "Skip the lowering": ("words.py", FAST.replace(".lower()", ""), {"failed"}),
    "Measure a shorter text": ("bench.py", BENCH.replace("12_000", "12"), {"failed"}),
    "Count in one pass": ("words.py", FAST, {"kept"}),
}


def executor(ideas, agent):
    """It ends its turn where a try tells it to, and goes on when the verdict wakes it."""
    if any("its verdict wakes you" in result for result in agent.turn.results[-1:]):
        return []
    steps = [
        f"printf %s {shlex.quote(text)} > {name} && git commit -qam {shlex.quote(idea)} && "
        f"perpetuum story try --idea {shlex.quote(idea)}"
        for idea, (name, text, _) in TRIES.items()
        if idea in ideas
    ]
    done = 0 if agent.opening else int(agent.turn.prompt.partition("Try ")[2].partition(":")[0])
    return [*steps[done:], report("Counting in one pass was the gain.")]


def improve(scripted, repo, client, supervision=None, *, ideas=TRIES, timed=True):
    """Run the whole Story with `workspace` and `permissions` left out, and return the shop and its id.

    Unless it is `timed`, the metric counts calls, which no load changes, so one pair is enough.
    """
    for name, text in {"words.py": SLOW, "bench.py": BENCH, "check.py": CHECK}.items():
        (repo / name).write_text(text)
    git(repo, "add", ".")
    git(repo, "commit", "-m", "Count words")
    python = "python3 -B"
    metric = {"command": f"{python} bench.py", "better": "lower", "unit": "ms"}
    if not timed:
        metric |= {"command": f"{python} bench.py calls", "unit": "calls", "min_gain": "10%", "exact": True}
    shop = scripted.shop(
        repo,
        client,
        checks=[f"{python} check.py"],
        metrics={"time": metric},
        supervision=supervision,
        **DEFAULTS,
    )
    id = create_story(
        shop.project, title="Count words faster", improve="time", target="15" if timed else "100"
    ).id
    if supervision == "lean":
        shop.spare_the_explorer()
    scripted.script(executor=partial(executor, ideas))
    shop.run(timeout=1200)
    return shop, id
