"""The size of what each role must read before it can start."""

import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from perpetuum.formats.markdown import quoted
from perpetuum.harness.home import Home
from perpetuum.templates import SKILLS
from tests.benchmarks.row import Row
from tests.benchmarks.stories import BODY, STORY
from tests.run.prompts import start_prompts
from tests.support import new_repository


def measure():
    sizes = {"reporter": sum(path.stat().st_size for path in SKILLS.glob("perpetuum/*/reporter.*"))}
    with TemporaryDirectory() as name:
        for language in ("en", "zh"):
            prompts = start_prompts(new_repository(Path(name, language)), language, Home(Path(name, "home")))
            sizes |= {f"{role}, {language}": len(prompt.encode()) for role, prompt in prompts.items()}
            repo, home = new_repository(Path(name, f"{language}2")), Home(Path(name, "wall"))
            for role, prompt in start_prompts(repo, language, home, permissions="confined").items():
                sizes[f"{role}, {language}, confined"] = len(prompt.encode())
        growth = _against_history(Path(name))
    largest = max(sizes, key=sizes.get)
    return [
        Row("start prompt with playbook", sizes[largest] / 1000, "KB", 8, f"the largest: {largest}"),
        growth,
    ]


def _against_history(folder):
    """The largest growth of a role's prompt, and that of the list to which the playbooks point."""
    sizes = []
    for count in (50, 5000):
        repo, home = new_repository(folder / f"r{count:04}"), Home(folder / f"h{count:04}")
        prompts = start_prompts(repo, "en", home, furnish=partial(add_done, count=count))
        command = [sys.executable, "-m", "perpetuum", "--home", home.path, "story", "list", "en", "--open"]
        prompts["`story list --open`"] = subprocess.check_output([*command, "--json"], text=True)
        sizes.append({name: len(text.encode()) for name, text in prompts.items()})
    few, many = sizes
    worst = max(few, key=lambda name: many[name] / few[name])
    note = f"the worst: {worst}, {many[worst]} against {few[worst]} bytes"
    title = "start prompts and what they point to, 5,000 done Stories against 50"
    return Row(title, many[worst] / few[worst], "×", 1.1, note)


def add_done(shop, count):
    history = []
    for number in range(count):
        id = f"S-20260104-{number:05}"
        text = STORY.format(id=id, number=number, status="done", priority=1, minute=number % 60, body=BODY)
        (shop.project.stories_folder / f"{id}.md").write_text(text)
        history.append(f"## {id} Story {number} · 2026-01-04 02:00 UTC\n\n{quoted(BODY)}\n")
    shop.project.history_path.write_text("\n".join(history))
