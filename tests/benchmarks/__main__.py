"""Run the benchmarks, or those named, and print one Markdown table. Started by packaging/benchmark."""

import os
import pkgutil
import sys
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path

if not os.environ.get("PERPETUUM_SANDBOX"):
    sys.exit("The benchmarks run real clients and units. Start them with packaging/benchmark.")

modules = {each.name for each in pkgutil.iter_modules([Path(__file__).parent])} - {"__main__"}
known = sorted(name for name in modules if hasattr(import_module(f"tests.benchmarks.{name}"), "measure"))
if unknown := set(sys.argv[1:]) - set(known):
    sys.exit(f"There is no benchmark {', '.join(unknown)}. There are: {', '.join(known)}.")

print("| Measure | Figure | Bound | Method |\n|---|--:|--:|---|")
missed = 0
for name in sys.argv[1:] or known:
    with redirect_stdout(sys.stderr):  # Only the table goes to standard output.
        rows = list(import_module(f"tests.benchmarks.{name}").measure())
    for row in rows:
        bound = "" if row.bound is None else f"{row.bound:g}{'' if row.holds else ' MISSED'}"
        figure = f"{row.value:.3g}" if row.value < 1000 else f"{row.value:.0f}"
        print(f"| {row.measure} | {figure} {row.unit} | {bound} | {row.note} |", flush=True)
        missed += not row.holds
sys.exit(f"{missed} bounds were missed." if missed else 0)
