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

from perpetuum.files import is_within, same_file
from perpetuum.git.checkouts import registered
from perpetuum.git.repository import Repository
from perpetuum.work.checks.own_files import scripts_of
from perpetuum.work.checks.runner import LIBRARY_PATHS, CheckRunner
from perpetuum.work.checks.spelling import respelled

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
class OutsideUse:
    """Something in the user's checkout, or in another, that a check uses."""

    what: str  # a sentence without its full stop
    is_code: bool  # the check would test the user's copy. If not, it only borrows a tool or a file
    is_slip: bool = False  # the commit itself names the worktree, which will be removed

    @property
    def fix(self) -> str:
        return (
            "Have the check name its files and programs by relative paths, as in `.venv/bin/pytest`, "
            "and install them with `prepare` in team.md."
        )


@dataclass(frozen=True)
class _Use:
    """A path that a check leads to."""

    how: str
    path: Path
    editable: bool = False
    committed: bool = False


def find_outside_use(
    runner: CheckRunner,
    commands: Sequence[str],
    folder: Path,
    checkout: Repository,
    workplace: Repository | None = None,
) -> OutsideUse | None:
    """The worst that these commands take from `checkout`, or from another one of its repository, if they are
    run in `folder`, which may not exist yet. `workplace` has the same commit, so it lends no other code.
    """
    if is_within(Path.home(), checkout.path):
        return None
    lenders = _lenders(folder, checkout, workplace)
    home = Path(runner.environment.get("PERPETUUM_HOME", os.devnull))
    outside_uses = []
    for use in _uses(runner, commands, folder, lenders):
        lender = next((each for each in lenders if use.path.is_relative_to(each)), None)
        is_users = lender == checkout.path
        # Not in the folder itself or in our home, which may lie inside their checkout.
        if not lender or respelled(use.path, folder) or (is_users and respelled(use.path, home)):
            continue
        is_workplace = not is_users and workplace is not None and same_file(lender, workplace.path)
        owner = checkout if lender in checkout.checkouts() else workplace or checkout
        is_code = _is_code(use.path, owner.at(lender))
        if not use.editable:
            what = f"{use.how} {use.path}, in {'your own checkout' if is_users else 'another checkout'}"
        elif is_code:
            what = f"{use.how}, where {use.path} is installed as editable"
        else:
            continue
        outside_uses.append(OutsideUse(what, is_code and not is_workplace, use.committed and is_workplace))
    return max(outside_uses, key=lambda outside: (outside.is_code, outside.is_slip), default=None)


def _lenders(folder: Path, checkout: Repository, workplace: Repository | None) -> list[Path]:
    """The innermost first. Before any work, ours do not count: `prepare` may yet install over them."""
    listed = checkout.checkouts() if registered(checkout) else {}
    if workplace and workplace != checkout:
        listed |= workplace.checkouts()
    others = [
        path
        for path, branch in listed.items()
        if not (same_file(path, checkout.path) or is_within(Path.home(), path))
        if folder.exists() or not (branch or "").startswith("perpetuum/")
        if path.is_dir() and not is_within(folder, path)
    ]
    return sorted([checkout.path, *others], key=lambda path: -len(path.parts))


def _uses(runner: CheckRunner, commands: Sequence[str], folder: Path, lenders: list[Path]) -> Iterator[_Use]:
    def named(text: str) -> list[Path]:
        return [path for lender in lenders for path in _paths(text, lender)]

    def found(path: Path) -> list[Path]:
        return [own for lender in lenders if (own := respelled(path, lender))]

    scripts = scripts_of(commands, folder)
    for source, text in ({f"The check `{command}`": command for command in commands} | scripts).items():
        text = _expanded(text, runner)
        yield from (_Use(f"{source} names", path, committed=source in scripts) for path in named(text))
        for program in _programs(text, runner, folder):
            # A virtual environment that `copy` has brought still runs the Python of the original.
            for each in filter(None, (program, _python_of(program))):
                yield from (_Use(f"{source} runs", path) for path in found(each))
            for link in _editable_links(program, runner):
                yield from (_Use(f"{source} runs {program}", path, editable=True) for path in named(link))
    for name in LIBRARY_PATHS:
        yield from (_Use(f"{name} names", path) for path in named(runner.environment.get(name, "")))
    # Tools walk up from a project that is one folder of the repository.
    top = next((each for each in (folder, *folder.parents) if (each / ".git").exists()), folder)
    above = (each for parent in folder.parents if parent.is_relative_to(top) for each in parent.glob("*"))
    for each in filter(Path.is_symlink, (*folder.glob("*"), *folder.glob("[!.]*/*"), *above)):
        targets = found(Path(os.path.realpath(each)))
        yield from (_Use(f"{each.name} is a link to", path, committed=True) for path in targets)


def _expanded(text: str, runner: CheckRunner) -> str:
    variables = {name: value for name, value in runner.environment.items() if name not in ("PWD", "PATH")}
    return Template(re.sub(r"(?<![\w/])~(?=/)|\$\(HOME\)", "${HOME}", text)).safe_substitute(variables)


def _paths(text: str, checkout: Path) -> list[Path]:
    rests = re.findall(rf"""(?<![\w.]){re.escape(str(checkout))}["']?(/[^\s"';:&|)]*|(?![\w.-]))""", text)
    # The first search finds a name with spaces, and the second one that leads through a link.
    named = [*(checkout / rest.lstrip("/") for rest in rests), *map(Path, set(_ABSOLUTE.findall(text)))]
    return list(dict.fromkeys(filter(None, (respelled(path, checkout) for path in named))))


def _is_code(path: Path, checkout: Repository) -> bool:
    """Whether git tracks it or anything in it. The packages of an npm workspace are links to tracked ones."""
    names = [path, *(link.resolve() for link in (_links_in(path) if path.name == "node_modules" else ()))]
    inside = [
        f":(literal){name.relative_to(checkout.path)}" for name in names if name.is_relative_to(checkout.path)
    ]
    tracked = checkout.git("ls-files", "-z", "--", *inside).split("\0")[:-1]
    return path == checkout.path or any(Path(name).name not in _PLACEHOLDERS for name in tracked)


def _links_in(packages: Path) -> list[Path]:
    return [path for path in (*packages.glob("*"), *packages.glob("@*/*")) if path.is_symlink()]


def _programs(text: str, runner: CheckRunner, folder: Path) -> list[Path]:
    words = dict.fromkeys(word.strip("\"'") for word in _PROGRAM.findall(text))
    found = (
        shutil.which(folder / word if "/" in word else word, path=runner.environment.get("PATH"))
        for word in words
    )
    return [Path(program) for program in found if program]


def _python_of(program: Path) -> Path | None:
    if re.fullmatch(r"python[\d.]*", program.name):
        return program
    start = b""
    with suppress(OSError), program.open("rb") as file:
        start = file.read(400)
    if shebang := re.match(rb"#! *(/\S*python[\d.]*)\s", start):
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
