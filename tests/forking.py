"""The command line in a process that is forked from a warm one, which spares each call its imports."""

import multiprocessing
import os
import pkgutil
import subprocess
import sys
import time
from multiprocessing import forkserver
from pathlib import Path
from tempfile import TemporaryDirectory

import perpetuum.cli
from tests.support import Cli

_CONTEXT = multiprocessing.get_context("forkserver")


class ForkedCli(Cli):
    """Make it before a test has changed the environment. What a fork cannot be given starts a new Python."""

    def __init__(self):
        commands = [module.name for module in pkgutil.walk_packages(perpetuum.cli.__path__, "perpetuum.cli.")]
        _CONTEXT.set_forkserver_preload(["pytest", __name__, *commands])
        forkserver.ensure_running()
        self._settings = _pythons_settings()

    def run(self, words, timeout, cwd=".", input="", **options):
        if options or _pythons_settings() != self._settings:
            stdin = {} if "stdin" in options else {"input": input}
            return super().run(words, timeout, cwd=cwd, **stdin, **options)
        with TemporaryDirectory(dir="/tmp") as folder:
            streams = [Path(folder, name) for name in ("in", "out", "err")]
            for path, text in zip(streams, (input, "", ""), strict=True):
                path.write_text(text)
            process = _CONTEXT.Process(target=_main, args=(words, dict(os.environ), cwd, streams))
            process.start()
            process.join(timeout)
            if process.exitcode is None:
                process.kill()
                raise subprocess.TimeoutExpired(words, timeout)
            return subprocess.CompletedProcess(words, process.exitcode, *map(Path.read_text, streams[1:]))


def _pythons_settings():
    return {name: value for name, value in os.environ.items() if name.startswith(("PYTHON", "LC_"))}


def _main(words, environment, folder, streams):
    os.environ.clear()
    os.environ.update(environment)
    time.tzset()
    os.chdir(folder)
    for number, (path, mode) in enumerate(zip(streams, "raa", strict=True)):
        with path.open(mode) as file:
            os.dup2(file.fileno(), number)
    sys.stdin, sys.argv = os.fdopen(0, closefd=False), ["perpetuum", *words]
    perpetuum.cli.main()
