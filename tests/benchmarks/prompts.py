"""The size of what each role must read before it can start."""

from pathlib import Path
from tempfile import TemporaryDirectory

from perpetuum.harness.home import Home
from perpetuum.templates import SKILLS
from tests.benchmarks.row import Row
from tests.run.prompts import start_prompts
from tests.support import new_repository


def measure():
    sizes = {"reporter": sum(path.stat().st_size for path in SKILLS.glob("perpetuum/*/reporter.*"))}
    with TemporaryDirectory() as name:
        for language in ("en", "zh"):
            prompts = start_prompts(new_repository(Path(name, language)), language, Home(Path(name, "home")))
            sizes |= {f"{role}, {language}": len(prompt.encode()) for role, prompt in prompts.items()}
    largest = max(sizes, key=sizes.get)
    return [Row("start prompt with playbook", sizes[largest] / 1000, "KB", 8, f"the largest: {largest}")]
