"""A change, sorted into code and tests, and the commits that mix the old of one with the new of the other."""

import difflib
import posixpath
import re
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from perpetuum.files import MIB
from perpetuum.git.program import readable
from perpetuum.git.status import scratch_index
from perpetuum.work.checks.own_files import FileKind, file_kind, own_scripts, recipes_of, run_directly
from perpetuum.work.evidence.declared import Sources, declared_tests
from perpetuum.work.evidence.emptied import is_script_emptied
from perpetuum.work.evidence.grafts import loses_examples, may_hold_tests, with_settings_of, with_tests_of
from perpetuum.work.gates.candidate import Candidate

Entry = tuple[str, str]  # a file's mode and object id. The mode of an absent one is all zeros
_INLINE_TESTS = r"#\[(cfg\((all\()?)?test|import\.meta\.vitest|>>> |//[/!] ```|iex> |^test \""
_MOST_READ, _MOST_FIXTURES = 300, 20  # files
_DATA = re.compile(r"\.(jsonl?|ya?ml|toml|[ct]sv|txt|xml|html|out|dat|bin|sql|png|svg)$")
_COVERAGE_BOUND = re.compile(
    r"(?im)^-.*(fail.under|threshold|check-coverage|\b(lines|branches|functions|statements)\W+\d)"
)
_PROSE = re.compile(r"\.(md|rst)$")
_NEVER_RUN = re.compile(r"\.(json|md|txt|bak|orig|old|off|skip(ped)?|disabled|ignored?)$")


class Change:
    """What a candidate changes. Files are named from the top of the repository."""

    def __init__(self, candidate: Candidate, commands: Sequence[str], subfolder: Path) -> None:
        self.repository, self.commit = candidate.checkout, candidate.commit
        self._commands, self._subfolder = commands, subfolder
        self._texts: dict[str, str] = {}
        self.old: dict[str, Entry] = {}
        self.new: dict[str, Entry] = {}
        for span in candidate.spans:
            self._note(*span)
        self.base = candidate.base
        if candidate.spans not in ((), ((candidate.base, candidate.commit),)) and candidate.base:
            # The user's own commits lie between, and what those did to the tests is not this work's doing.
            self.base = self._commit_with(self.commit, self.old)
            self.old, self.new = {}, {}
            self._note(self.base, self.commit)

    @cached_property
    def kinds(self) -> dict[str, FileKind]:
        own = {posixpath.normpath(self._subfolder / name) for name in self._scripts}
        # The project's folder may itself be called `fixtures`.
        kinds = {name: file_kind(self._short(name)) for name in self.new}
        code = [name for name, kind in kinds.items() if kind is FileKind.CODE]
        new = (name for name, kind in kinds.items() if kind is FileKind.TEST and not self.existed(name))
        kinds |= {name: FileKind.CODE for name in new if self._is_module_of(name, code)}
        return kinds | {name: FileKind.CHECK for name in own if name in code}

    def _is_module_of(self, name: str, code: Sequence[str]) -> bool:
        """Say whether a file is only named like a test, as `spec_parser.py` is, and that code imports it."""
        folder, stem = posixpath.dirname(self._short(name)), posixpath.splitext(_file(name))[0]
        if file_kind(f"{folder}/_") is FileKind.TEST or declared_tests(name, self.new_text(name)):
            return False
        imports = re.compile(rf"(?m)^.*\b(?:import|from|require|mod)\b.*\b{re.escape(stem)}\b")
        return any(imports.search(self.new_text(each)) for each in code[:_MOST_READ] if may_hold_tests(each))

    def of_kind(self, *kinds: FileKind) -> list[str]:
        return [name for name, kind in self.kinds.items() if kind in kinds]

    def programs_of(self, command: str) -> frozenset[str]:
        """Return the changed files that a command runs, and that may be its own script or the product."""
        names = (posixpath.normpath(self._subfolder / name) for name in run_directly(command))
        return frozenset(filter(self.existed, {*names} & {*self.of_kind(FileKind.CODE)}))

    @cached_property
    def likely_fixtures(self) -> frozenset[str]:
        """The changed data files outside the tests' folders that tests name, and no code does."""
        names = [name for name in self.of_kind(FileKind.CODE) if _DATA.search(name) and self.existed(name)]
        comparing = " ".join(each for each in self._commands if re.search(r"\b(diff|cmp)\b", each))

        def is_fixture(name: str) -> bool:
            found = self.repository.query("grep", "-lzIF", "-e", _file(name), self.base, "--") or ""
            users = [line.partition(":")[2] for line in found.split("\0")[:-1]]
            users = [self._short(each) for each in users if not _PROSE.search(each)]
            kinds = {FileKind.CHECK if each in self._scripts else file_kind(each) for each in users}
            is_named = _file(name) in comparing or bool(kinds & {FileKind.TEST, FileKind.CHECK})
            return is_named and FileKind.CODE not in kinds

        doctests = (name for name in self.of_kind(FileKind.CODE) if _PROSE.search(name))
        edited = (name for name in doctests if self.existed(name) and self._loses_doctest(name))
        return frozenset([*filter(is_fixture, names[:_MOST_FIXTURES]), *edited])

    def _loses_doctest(self, name: str) -> bool:
        examples = re.findall(r"(?m)^\s*>>> .*(?:\n.*\S.*)*", self.old_text(name))
        return any(example.strip() not in self.new_text(name) for example in examples)

    @cached_property
    def _scripts(self) -> list[str]:
        return own_scripts(self._commands, self._script)

    @property
    def script_texts(self) -> list[str]:
        """The checks' scripts and recipes, as the base has them."""
        return list(map(self._script, [*self._scripts, *recipes_of(" ".join(self._commands))]))

    @cached_property
    def with_inline_tests(self) -> list[str]:
        """The changed source files that hold tests, before or after."""
        names = [name for name in self.of_kind(FileKind.CODE) if may_hold_tests(name)][: 10 * _MOST_READ]
        paths = (f":(top,literal){name}" for name in names)
        words = ("grep", "-lzE", _INLINE_TESTS, self.base, self.commit, "--", *paths)
        found = (names and self.repository.query(*words)) or ""
        return list(dict.fromkeys(line.partition(":")[2] for line in found.split("\0")[:-1]))

    @cached_property
    def old_tests(self) -> dict[str, Entry]:
        """What to put over the new code, for the tests and the checks' files to be as the base has them."""
        manifests = self.of_kind(FileKind.MANIFEST)
        grafted = {
            name: with_settings_of(name, self.new_text(name), self.old_text(name), self._commands)
            for name in manifests
        }
        listed = "\n".join(grafted.get(name) or self.new_text(name) for name in manifests)
        entries = {
            name: self.old[name]
            for name in self.of_kind(FileKind.TEST, FileKind.CHECK)
            # A build that lists a new test file would break without it.
            if self.existed(name) or self.kinds[name] is FileKind.CHECK or _file(name) not in listed
        }
        grafted |= {
            name: with_tests_of(name, self.new_text(name), self.old_text(self._origins.get(name, name)))
            for name in self.with_inline_tests
        }
        return entries | self._written(grafted, self.new)

    @cached_property
    def new_tests(self) -> dict[str, Entry]:
        """What to put over the old code, for the tests and the checks' files to be as the change has them."""
        grafted = {
            name: with_settings_of(name, self.old_text(name), self.new_text(name), self._commands)
            for name in self.of_kind(FileKind.MANIFEST)
        } | {
            name: with_tests_of(name, self.old_text(name), self.new_text(name))
            for name in self.with_inline_tests
        }
        entries = {name: self.new[name] for name in self.of_kind(FileKind.TEST, FileKind.CHECK)}
        return entries | self._written(grafted, self.old)

    def old_tests_on_new_code(self, programs: Collection[str] = ()) -> str:
        return self._commit_with(self.commit, self.old_tests | {name: self.old[name] for name in programs})

    def new_tests_on_old_code(self) -> str:
        return self._commit_with(self.base, self.new_tests)

    @cached_property
    def before(self) -> Sources:
        return Sources({self._short(name): self.old_text(name) for name in self._declaring(self.old)})

    @cached_property
    def after(self) -> Sources:
        return Sources({self._short(name): self.new_text(name) for name in self._declaring(self.new)})

    def changed_examples(self) -> list[str]:
        """Return the source files with changed tests that cannot be run as they were."""
        return [n for n in self.with_inline_tests if loses_examples(self.old_text(n), self.new_text(n))]

    def emptied_scripts(self, programs: Collection[str]) -> list[str]:
        """Return the scripts of the checks and tests from which commands were only taken away."""
        old = self.old_tests | {name: self.old[name] for name in programs}
        places = {origin: name for name, origin in self._origins.items()} if old else {}
        new = {name: self.new_text(places.get(name, name)) for name in list(old)[:_MOST_READ]}
        return [
            name
            for name in new
            if not any(test.file == self._short(name) for test in self.before.tests)
            if is_script_emptied(name, self._text(old[name]), new[name], (new[n] for n in new if n != name))
        ]

    def changed_setup(self) -> list[str]:
        """Return the checks' own files and the manifests in which a line about tests has come or gone."""
        return [
            name
            for name in self.of_kind(FileKind.CHECK, FileKind.MANIFEST)
            if self.kinds[name] is FileKind.CHECK
            or name in self.old_tests
            or re.search(r"(?im)^\+.*(skip\.?tests?|test\.skip|tests? *= *false|exclude)", self.diff([name]))
        ]

    def lowers_coverage(self) -> bool:
        """Say whether a line is gone that said how much coverage the checks demand."""
        return bool(_COVERAGE_BOUND.search(self.diff(self.changed_setup())))

    def diff(self, names: Sequence[str]) -> str:
        """Return how these changed, without line numbers, which move with the target."""
        parts = []
        for name in names[:_MOST_READ]:
            old, new = self.old_text(name).splitlines(), self.new_text(name).splitlines()
            lines = list(difflib.unified_diff(old, new, n=2, lineterm=""))[3:]
            body = "\n".join("…" if line.startswith("@@") else line for line in lines)
            parts.append(f"{name}\n{body or ' → '.join(each[name][1][:10] for each in (self.old, self.new))}")
        return readable("\n".join(parts))

    def old_text(self, name: str) -> str:
        return self._text(self.old[name])

    def new_text(self, name: str) -> str:
        return self._text(self.new[name])

    def exists(self, name: str) -> bool:
        return _exists(self.new[name])

    def existed(self, name: str) -> bool:
        return _exists(self.old[name])

    @cached_property
    def _origins(self) -> dict[str, str]:
        """From the new name of each moved file to its old one."""
        if all(map(self.exists, self.new)):
            return {}
        words = ("diff-tree", "-r", "-z", "-M", "--diff-filter=R", "--name-status", self.base, self.commit)
        rows = self.repository.git(*words).split("\0")
        return dict(zip(rows[2::3], rows[1::3], strict=True))

    def _declaring(self, entries: Mapping[str, Entry]) -> list[str]:
        names = [name for name in self.of_kind(FileKind.TEST) if not _NEVER_RUN.search(name)]
        inline = [name for name in self.with_inline_tests if not name.endswith(".py")]
        return [name for name in (*inline, *names) if _exists(entries[name])][:_MOST_READ]

    def _short(self, name: str) -> str:
        return name.removeprefix(f"{self._subfolder}/")

    def _note(self, old: str, new: str) -> None:
        rows = self.repository.git("diff-tree", "-r", "-z", "--no-renames", "--raw", old, new).split("\0")
        for facts, name in zip(rows[:-1:2], rows[1::2], strict=True):
            old_mode, new_mode, old_id, new_id, _ = facts[1:].split()
            self.old.setdefault(name, (old_mode, old_id))
            self.new[name] = (new_mode, new_id)

    def _text(self, entry: Entry) -> str:
        """Return a file's text. It is empty for one that is absent, binary or large."""
        mode, id = entry
        if id not in self._texts and mode.startswith("100"):
            fits = int(self.repository.git("cat-file", "-s", id)) <= MIB
            text = self.repository.git("cat-file", "blob", id) + "\n" if fits else ""
            self._texts[id] = "" if "\0" in text and readable(text) != text else text
        return self._texts.get(id, "")

    def _script(self, name: str) -> str:
        """Return a file of the project's folder as the base has it, or else nothing."""
        row = self.repository.git("ls-tree", self.base, "--", f":(top,literal){self._subfolder / name}")
        mode, _, id = row.partition("\t")[0].split() or ("", "", "")
        return self._text((mode, id))

    def _written(self, texts: Mapping[str, str], entries: Mapping[str, Entry]) -> dict[str, Entry]:
        """Store those of the texts that differ from the files which they replace."""
        return {
            name: (entries[name][0], self.repository.git("hash-object", "-w", "--stdin", stdin=text))
            for name, text in texts.items()
            if self._text(entries[name]) not in ("", text)
        }

    def _commit_with(self, commit: str, entries: Mapping[str, Entry]) -> str:
        if not entries:
            return commit
        repository = self.repository
        # Removals come first, since a file may take the place of a folder.
        lines = sorted(f"{mode} {id}\t{name}\0" for name, (mode, id) in entries.items())
        with scratch_index(repository, commit) as variables:
            repository.git("update-index", "-z", "--index-info", stdin="".join(lines), variables=variables)
            tree = repository.git("write-tree", "--missing-ok", variables=variables)
        return repository.new_commit(tree, [commit], "Try one commit's tests on another's code")


def _exists(entry: Entry) -> bool:
    return entry[0] != "000000"


def _file(name: str) -> str:
    return name.rpartition("/")[2]
