"""Getting the names of a check's tests, with its command unchanged."""

import os
import re
import select
import shlex
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from perpetuum.errors import Unreadable
from perpetuum.files import MIB, file_stamp, read_bytes
from perpetuum.work.checks.junit import read_junit
from perpetuum.work.checks.result import Check

_MOST_BYTES = 64 * MIB  # of all the reports of one check
# Node's own JUnit reporter, into a new file each time, since a check may start several.
_NODE_REPORTER = """\
import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import * as reporters from "node:test/reporters";

export default async function* (events) {
  let text = "";
  for await (const part of reporters.junit?.(events) ?? events) text += part;
  try { writeFileSync(new URL(`${randomUUID()}.xml`, import.meta.url), text); } catch {}
}
"""
_REFUSED = re.compile(
    r"unrecognized arguments:.*--junitxml|'--test-reporter' must match the number|Error.*reporter\.mjs"
    r"|not allowed in NODE_OPTIONS|invalid NODE_OPTIONS|No such built-in module: node:test/reporters"
)
# Tried in turn while a runner refuses our options, as when the command names a reporter or Node is old.
_WAYS = ("both", "own reporter", "pytest", "neither")
_OUR_LINE = re.compile(r"(?m)^.*generated xml file: .*/pytest\.pipe.*\n")


@dataclass(frozen=True)
class Reporting:
    """What makes the test runners write their reports to one folder."""

    folder: Path
    options: Mapping[str, str]

    def added_to(self, environment: Mapping[str, str]) -> dict[str, str]:
        """Return our variables, each after what it holds already."""
        return {name: f"{environment.get(name, '')} {more}".strip() for name, more in self.options.items()}


def run_naming_tests(
    run: Callable[[Reporting | None], Check],
    folder: Path,
    patterns: Sequence[str],
    scratch: Path | None,
    *,
    whole: bool,
) -> Check:
    """Return the check with its tests. `patterns` name the reports that it writes in its folder by itself.

    With `whole`, pytest goes on past a file that does not load.
    """
    before = {path: file_stamp(path) for path in _matching(folder, patterns)}
    for way in _WAYS:
        with TemporaryDirectory(prefix="perpetuum-tests-", dir=scratch, ignore_cleanup_errors=True) as name:
            ours = Path(name).resolve()
            (ours / "reporter.mjs").write_text(_NODE_REPORTER)
            with _listening(ours / "pytest.pipe") as piped:
                check = run(_reporting(ours, way, whole))
            asked_for = [bytes(piped), *_contents(_matching(ours, ["*.xml"]))]
        if not (check.status and _REFUSED.search(check.output)):
            break
    theirs = [path for path in _matching(folder, patterns) if file_stamp(path) != before.get(path)]
    folders = (str(folder), str(folder.resolve()))
    tests = read_junit(_contents(theirs), folders) or read_junit(asked_for, folders)
    return replace(check, tests=tests, output=_OUR_LINE.sub("", check.output))


def _reporting(ours: Path, way: str, whole: bool) -> Reporting | None:
    # In the default family, `record_property` warns, and a project may make errors of warnings.
    pytest = shlex.join([f"--junitxml={ours / 'pytest.pipe'}", "-o", "junit_family=xunit1"])
    pytest += " --continue-on-collection-errors" * whole
    out = "--test-reporter-destination=stdout"
    node = f"--test-reporter={(ours / 'reporter.mjs').as_uri()} {out} {out}"
    options = {"PYTEST_ADDOPTS": pytest}
    if way != "pytest":
        options["NODE_OPTIONS"] = node + " --test-reporter=spec" * (way == "both")
    return None if way == "neither" else Reporting(ours, options)


@contextmanager
def _listening(path: Path) -> Iterator[bytearray]:
    """Give all that is written to a pipe there. In a file, a second pytest would overwrite the first."""
    os.mkfifo(path)
    heard, pipe = bytearray(), os.open(path, os.O_RDWR | os.O_NONBLOCK)
    ended, end = os.pipe()

    def listen() -> None:
        while pipe in select.select([pipe, ended], [], [])[0] and len(heard) < _MOST_BYTES:
            with suppress(BlockingIOError):
                heard.extend(os.read(pipe, MIB))
        os.close(pipe)

    listener = threading.Thread(target=listen, daemon=True)
    listener.start()
    try:
        yield heard
    finally:
        os.close(end)
        listener.join()
        os.close(ended)


def _matching(folder: Path, patterns: Sequence[str]) -> list[Path]:
    """A link could lead out of the sandbox."""
    top = folder.resolve()
    found = (path for pattern in patterns for path in top.glob(pattern))
    files = (file for path in found for file in (path.glob("*.xml") if path.is_dir() else [path]))
    return sorted({file for file in files if file.resolve().is_relative_to(top)})


def _contents(paths: Sequence[Path]) -> Iterator[bytes]:
    left = _MOST_BYTES
    for path in paths:
        with suppress(OSError, Unreadable):
            content = read_bytes(path, limit=left)
            left -= len(content)
            yield content
