"""The long storm: `packaging/benchmark chaos [FAULTS [SEED]]`. A broken invariant ends it with its cause."""

import os
import sys

from tests.chaos.storm import storm

if not os.environ.get("PERPETUUM_SANDBOX"):
    sys.exit("The storm runs real clients and kills a manager. Start it with packaging/benchmark chaos.")

count, seed = [*map(int, sys.argv[1:]), *(200, 1)[len(sys.argv) - 1 :]]
tally = storm(count, seed)
for title, counts in (("Faults", tally.faults), ("Phases hit", tally.phases), ("Runs", tally.outcomes)):
    print(f"{title}: {counts.total()} ({', '.join(f'{n} {name}' for name, n in counts.most_common())})")
print(f"All {tally.stories} Stories are done, and all {tally.instructions} instructions are kept.")
