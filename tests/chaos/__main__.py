"""The long storm: `packaging/benchmark chaos`. A broken invariant ends it, with its cause and the counts."""

import os
import sys

from tests.chaos.storm import storm
from tests.chaos.tally import Tally

if not os.environ.get("PERPETUUM_SANDBOX"):
    sys.exit("The storm runs real clients and kills a manager. Start it with packaging/benchmark chaos.")

count, seed, *minutes = [*map(int, sys.argv[1:]), *(500, 1)[len(sys.argv) - 1 :]]
tally = Tally()
try:
    storm(tally, count, seed, *minutes)
finally:
    print(tally, flush=True)
print(f"Every invariant held under {tally['Faults'].total()} of {count} faults, and every Story is done.")
