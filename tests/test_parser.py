import io
import re

import pytest

from perpetuum import cli
from perpetuum.cli.parsing.table import COMMANDS


def test_only_declared_short_flags_exist(capsys):
    for command in COMMANDS:
        with pytest.raises(SystemExit):
            cli.run([*command.split(), "--help"])
        flags = set(re.findall(r"(?m)(?:^ |,) (-\w)\b", capsys.readouterr().out.partition("options:")[2]))
        declared = {"logs": ("-f", "-n"), "job logs": ("-f", "-n"), "story log": ("-f",)}
        assert flags == {"-h", *declared.get(command, ())}, command


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["agent", "report"], "TEXT is missing or empty"),
        (["agent", "report", "a", "--text-file", "-"], "not both"),
        (["agent", "report", "--text-file", "nowhere.txt"], "no file nowhere.txt"),
        (["agent", "report", "--text-file", "-"], "larger than 1 MiB"),
        (["stroy", "list"], "no command 'stroy'. Did you mean `perpetuum story`?"),
        (["story", "aprove", "1"], "Did you mean `perpetuum story approve`?"),
        (["story", "xyz"], "invalid choice: 'xyz'"),
        (["story", "show", "a", "b", "c"], "--help`"),
    ],
)
def test_bad_usage_is_one_line_and_exit_2(capsys, monkeypatch, words, cause):
    monkeypatch.setattr("sys.stdin", io.StringIO("x" * (2**20 + 1)))
    assert cli.run(words) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line


@pytest.mark.parametrize("role", ["setup", "executor"])
@pytest.mark.parametrize(
    "words",
    [
        "install-units",
        "uninstall-units",
        "start --port 8770",
        "stop --force",
        "restart",
        "activate shop",
        "project add . --cron @daily",
        "project resume shop",
        "project run shop",
        "project run shop --foreground",
        "project stop shop",
    ],
)
def test_an_agent_cannot_start_or_stop_timers_and_runs(capsys, monkeypatch, tmp_path, role, words):
    monkeypatch.setenv("PERPETUUM_ROLE", role)
    monkeypatch.setenv("PERPETUUM_HOME", str(tmp_path / "draft"))
    assert cli.run(words.split()) == 2
    assert "Only the human may run `perpetuum " in capsys.readouterr().err
    assert not (tmp_path / "draft").exists()
