"""Finding checks that reach back into the user's own checkout, from wherever they are run."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from string import Template

from perpetuum.checks.own_files import scripts_of
from perpetuum.checks.runner import CheckRunner
from perpetuum.checks.spelling import respelled
from perpetuum.files import is_within
from perpetuum.git.program import ask

_PROGRAM = re.compile(
    r"""(?:^|[;&|(]|": *")[\s@]*(?:(?:\w+=\S*|env|exec|time|timeout \S+)\s+)*"""
    r"""("[^"\n]+"|'[^'\n]+'|[^\s;&|()"']+)""",
    re.MULTILINE,
)
_SITES = "import site; print(*site.getsitepackages(), site.getusersitepackages(), sep=chr(10))"
_ABSOLUTE = re.compile(r"""(?<![\w.:/})-])/[^\s"';:&|),]+""")
_PLACEHOLDERS = (".gitkeep", ".gitignore", ".keep", "README.md")
_EDITABLE = ("*.pth", "*.egg-link", "__editable__*.py", "_editable_*.py")


@dataclass(frozen=True)
class Loan:
    """Something in the user's checkout that a check uses."""

    what: str  # a sentence without its full stop
    is_code: bool  # the check would test the user's copy. If not, it only borrows a tool or a file

    @property
    def fix(self) -> str:
        return (
            "Have the check name its files and programs by relative paths, as in `.venv/bin/pytest`, "
            "and install them with `prepare` in team.md."
        )


def find_loan(runner: CheckRunner, commands: Sequence[str], folder: Path, checkout: Path) -> Loan | None:
    """The worst that these commands take from `checkout`, if they are run in `folder`, which may not exist
    yet.
    """
    if is_within(Path.home(), checkout):
        return None
    loans = list(_loans(runner, commands, folder, checkout))
    return max(loans, key=lambda loan: loan.is_code, default=None)


def _loans(runner: CheckRunner, commands: Sequence[str], folder: Path, checkout: Path) -> Iterator[Loan]:
    def is_users(path: Path) -> bool:
        """Not in the folder itself, which may lie inside their checkout."""
        ours = (folder, Path(runner.environment.get("PERPETUUM_HOME", os.devnull)))
        return path.is_relative_to(checkout) and not any(respelled(path, each) for each in ours)

    def loan(what: str, path: Path) -> Loan:
        return Loan(f"{what} {path}, in your own checkout", _is_code(path, checkout))

    texts = {f"The check `{command}`": command for command in commands} | scripts_of(commands, folder)
    for source, text in texts.items():
        text = _expanded(text, runner)
        yield from (loan(f"{source} names", path) for path in _paths(text, checkout) if is_users(path))
        for program in _programs(text, runner, folder):
            # A virtual environment that `copy` has brought still runs the Python of the original.
            for each in filter(None, (program, _python_of(program))):
                if (own := respelled(each, checkout)) and is_users(own):
                    yield loan(f"{source} runs", own)
            for path in (
                path for link in _editable_links(program, runner) for path in _paths(link, checkout)
            ):
                if is_users(path) and _is_code(path, checkout):
                    yield Loan(f"{source} runs {program}, where {path} is installed as editable", True)
    for name in ("PYTHONPATH", "NODE_PATH"):
        paths = _paths(runner.environment.get(name, ""), checkout)
        yield from (loan(f"{name} names", path) for path in paths if is_users(path))
    for link in (link for pattern in ("*", "[!.]*/*") for link in folder.glob(pattern) if link.is_symlink()):
        if (target := respelled(Path(os.path.realpath(link)), checkout)) and is_users(target):
            yield loan(f"{link.name} is a link to", target)


def _expanded(text: str, runner: CheckRunner) -> str:
    variables = {name: value for name, value in runner.environment.items() if name not in ("PWD", "PATH")}
    return Template(re.sub(r"(?<![\w/])~(?=/)|\$\(HOME\)", "${HOME}", text)).safe_substitute(variables)


def _paths(text: str, checkout: Path) -> list[Path]:
    rests = re.findall(rf"""(?<![\w.]){re.escape(str(checkout))}["']?(/[^\s"';:&|)]*|(?![\w.-]))""", text)
    # The first search finds a name with spaces, and the second one that leads through a link.
    named = [*(checkout / rest.lstrip("/") for rest in rests), *map(Path, set(_ABSOLUTE.findall(text)))]
    return list(dict.fromkeys(filter(None, (respelled(path, checkout) for path in named))))


def _is_code(path: Path, checkout: Path) -> bool:
    """Whether git tracks it or anything in it. The packages of an npm workspace are links to tracked ones."""
    links = [*path.glob("*"), *path.glob("@*/*")] if path.name == "node_modules" else []
    names = [path, *(link.resolve() for link in links if link.is_symlink())]
    inside = [f":(literal){name.relative_to(checkout)}" for name in names if name.is_relative_to(checkout)]
    tracked = (ask(checkout, "ls-files", "-z", "--", *inside) or "").split("\0")[:-1]
    return path == checkout or any(Path(name).name not in _PLACEHOLDERS for name in tracked)


def _programs(text: str, runner: CheckRunner, folder: Path) -> list[Path]:
    words = dict.fromkeys(word.strip("\"'") for word in _PROGRAM.findall(text))
    found = (
        shutil.which(folder / word if "/" in word else word, path=runner.environment.get("PATH"))
        for word in words
    )
    return [Path(program) for program in found if program]


def _python_of(program: Path) -> Path | None:
    start = b""
    with suppress(OSError), program.open("rb") as file:
        start = file.read(400)
    shebang = re.match(rb"#! *(/\S*python[\d.]*)\s", start)
    if re.fullmatch(r"python[\d.]*", program.name):
        return program
    if shebang:
        return Path(os.fsdecode(shebang[1]))
    if start.startswith(b"#!") and (b"python" in start or program.parent.name == "shims"):
        return program.with_name("python3")
    return None


def _editable_links(program: Path, runner: CheckRunner) -> Iterator[str]:
    """The files through which the Python behind a program finds packages that lie elsewhere."""
    if not (python := _python_of(program)) or not python.exists():
        return
    [answer] = runner.run([shlex.join([str(python), "-c", _SITES])], Path(os.sep))
    for site in answer.output.splitlines() if answer.passed else ():
        for link in (link for pattern in _EDITABLE for link in Path(site).glob(pattern)):
            with suppress(OSError):
                yield link.read_text(errors="replace")
