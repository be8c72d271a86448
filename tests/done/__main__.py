"""The long run: `packaging/benchmark sequences [COUNT [SEED [TEAM...]]]`. It goes on after a failure."""

import sys
import time
from collections import Counter

from tests.done.walk import SEQUENCES, walks


def told(tally):
    return ", ".join(f"{number} {what}" for what, number in tally.most_common())


count, first = [*map(int, sys.argv[1:3]), *(10_000, 1)[len(sys.argv) - 1 :]]
tally, failed, started = Counter(), [], time.monotonic()
for walk in walks(range(first, first + -(-count // SEQUENCES)), sys.argv[3:] or ["default"]):
    tally += walk.tally
    if walk.failure:
        failed.append(walk.seed)
        print(f"FAILED: {walk}", flush=True)
    if walk.seed % 10 == 0:
        print(f"After seed {walk.seed} and {time.monotonic() - started:.0f} s: {told(tally)}", flush=True)
print(f"In all: {told(tally)}")
sys.exit(f"These seeds failed: {failed}" if failed else 0)
