"""A metric's yardstick: the files that decide what it measures, and so always come from the base."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from perpetuum.formats.globs import matches
from perpetuum.git.repository import Repository
from perpetuum.harness.team.metrics import Metric
from perpetuum.work.checks.own_files import is_recipe_file, package_scripts, recipes_of

_WORD = re.compile(r"[\w./@+*-]+")
_FOLDER = re.compile(r"""(?<![\w-])(?:cd|make -C|--prefix|--directory)[ =]+["']?([\w./@+-]+)""")
_MODULE = re.compile(r"(?<!\S)-m +(\w[\w.]*)")
# Any other folder that a command names may be the very thing to improve, as in `du -s src`.
_BENCHMARKS = re.compile(r"(?:.*?/)??(?:bench(?:es|marks?)?|perf|evals?)(?=/|$)")
_PROGRAM = re.compile(
    r"(?:\b(?:python[\d.]*|node|tsx|ts-node|bun|deno|bash|sh|ruby|perl|php|Rscript|run)"
    r"|\$[({](?:PY|NODE|SHELL)\w*[)}])"
    r"(?: +(?:run|-(?!m )\S+))* +((?:-m +)?[\w./@+-]+)|(?:^|[;&|])[\s@-]*([\w.-]+/[\w./@+-]+)",
    re.MULTILINE,
)
_RULE = re.compile(r"^@?([\w./-][^:=\n]*):(?!=).*((?:\n(?:[ \t#].*)?$)+)", re.MULTILINE)


def yardstick_at(metric: Metric, repository: Repository, commit: str, subfolder: Path) -> list[str]:
    """Return the yardstick's files in a commit."""
    metric = _with_recipes(metric, repository, commit, subfolder)
    return yardstick_of(metric, repository.files_in(commit), subfolder)


def yardstick_of(metric: Metric, names: Sequence[str], subfolder: Path) -> list[str]:
    """Return those of these files that belong to it. All are named from the top of the repository."""
    words = {posixpath.normpath(word) for word in _named(metric.command)}
    named = {posixpath.normpath(subfolder / word) for word in words}
    found = filter(None, map(_BENCHMARKS.match, words))
    folders = tuple({f"{posixpath.normpath(subfolder / each[0])}/" for each in found})
    globs = [name for name in named if "*" in name]

    return [
        name
        for name in names
        if name in named
        or name.startswith(folders)
        or is_named_by(name, metric.files, subfolder)
        or any(_in_shell(name, each) for each in globs)
        if not is_named_by(name, metric.editable, subfolder)
    ]


def edited_yardstick(
    metric: Metric, repository: Repository, base: str, commit: str, subfolder: Path
) -> list[str]:
    """Return the files of the yardstick that a commit adds, changes or deletes."""
    whole = _with_recipes(metric, repository, base, subfolder)
    return [
        name
        for name in yardstick_of(whole, repository.changed_files(base, commit), subfolder)
        if not _keeps_scripts(metric, repository, base, commit, name)
    ]


def is_named_by(name: str, patterns: Sequence[str], subfolder: Path) -> bool:
    """Say whether a metric's paths and globs take in a file. One such as `*.csv` holds in every folder."""
    return any(
        matches(name, str(subfolder / ("**" if re.fullmatch(r"\*[^/]*", each) else "") / each))
        for each in patterns
    )


def _in_shell(name: str, pattern: str) -> bool:
    return name.count("/") == pattern.count("/") and matches(name, pattern)


def _with_recipes(metric: Metric, repository: Repository, commit: str, subfolder: Path) -> Metric:
    """Return it with a command that also names the programs which its recipes run, as in `make bench`.

    A recipe's other files are not taken, since most are the sources that it builds.
    """
    if not recipes_of(metric.command):
        return metric
    files = {posixpath.normpath(subfolder / name) for name in _named(metric.command)}
    recipes = [
        recipe
        for name in sorted(files & {*repository.files_in(commit)})
        if is_recipe_file(name)
        for recipe in _recipes_in(name, repository.git("cat-file", "blob", f"{commit}:{name}"))
    ]
    text = metric.command
    while called := [each for each in recipes if each[0] in re.findall(r"[\w:./-]+", text)]:
        recipes = [each for each in recipes if each not in called]
        text += "".join(f"\n{script}" for _, script in called)
    scripts = text.removeprefix(metric.command).replace("\\\n", " ")
    words = [f"cd {folder}" for folder in _FOLDER.findall(scripts)]
    words += ["".join(program) for program in _PROGRAM.findall(scripts)]
    words += filter(_BENCHMARKS.match, _WORD.findall(scripts))
    return replace(metric, command="\n".join([metric.command, *words]))


def _recipes_in(name: str, text: str) -> list[tuple[str, str]]:
    """Return the name and the script of each."""
    if name.endswith(".json"):
        return list((package_scripts(text) or {}).items())
    return [(target, script) for targets, script in _RULE.findall(text) for target in targets.split()]


def _named(command: str) -> Iterator[str]:
    """Yield every path that the command could mean. Most of them are no file."""
    words = _WORD.findall(re.sub(r"\$\{?PWD\}?/", "./", command))
    with suppress(ValueError):
        words += shlex.split(command)  # for a name with a space
    words += recipes_of(command)
    if "bench" in words:  # as `cargo bench` and `node bench` read it
        words += ["benches", "bench.js"]
    for module in _MODULE.findall(command):
        path = module.replace(".", "/")
        words += [f"{top}{path}{end}" for top in ("", "src/") for end in (".py", "/__main__.py")]
    # A lone `*` is more often a product than every file.
    words = [word for word in words if word.strip("*") and not word.startswith("/")]
    for folder in ("", *_FOLDER.findall(command)):
        yield from (posixpath.join(folder, word) for word in words)


def _keeps_scripts(metric: Metric, repository: Repository, base: str, commit: str, name: str) -> bool:
    """`npm run size` names only the scripts of package.json. Dropping a dependency is an honest gain."""
    if posixpath.basename(name) != "package.json" or "package.json" in (metric.command + str(metric.files)):
        return False
    blobs = [repository.resolve(f"{at}:{name}") for at in (base, commit)]
    old, new = (package_scripts(repository.git("cat-file", "blob", blob)) if blob else None for blob in blobs)
    if old is None or new is None:  # It is new, gone or damaged.
        return False
    hooks = {f"{when}{script}" for when in ("pre", "post") for script in old}  # npm runs them too.
    return all(new.get(script) == old.get(script) for script in {*old, *hooks})
