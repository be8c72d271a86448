import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import skills_ref

from perpetuum.cli import run
from perpetuum.commands import skills
from perpetuum.templates import SKILLS
from tests.support import snapshot

BARE = {"PATH": "/usr/bin:/bin"}


@pytest.fixture
def claude(monkeypatch):
    monkeypatch.delenv("CLAUDE_CONFIG_DIR", raising=False)
    return Path.home() / ".claude/skills"


@pytest.mark.parametrize("name", skills.NAMES)
def test_a_shipped_skill_is_a_valid_agent_skill(name):
    assert skills_ref.validate(SKILLS / name) == []


def test_the_skill_leads_to_every_reference_and_no_link_is_dead():
    folder = SKILLS / "perpetuum"
    references = set(folder.glob("references/*"))

    def links(page):
        return {page.parent / link for link in re.findall(r"\]\(([\w/.-]+)\)", page.read_text())}

    assert links(folder / "SKILL.md") == references
    assert all(links(page) <= references for page in references)


def test_both_skills_are_installed_for_both_clients_once(claude, capsys):
    assert run(["skill", "install"]) == 0
    for folder in (claude, Path.home() / ".agents/skills"):
        assert sorted(path.name for path in folder.iterdir()) == ["arianna", "perpetuum"]
        assert all(skills_ref.validate(path) == [] for path in folder.iterdir())
    before = snapshot(Path.home())
    capsys.readouterr()
    assert run(["skill", "install"]) == 0
    assert capsys.readouterr().out.count("up to date") == 4
    assert snapshot(Path.home()) == before


def install_older(client, tmp_path, monkeypatch):
    older = shutil.copytree(SKILLS, tmp_path / "older", copy_function=shutil.copyfile)
    (older / "perpetuum/references/dropped.md").write_text("gone in the next version")
    with monkeypatch.context() as patch:
        patch.setattr(skills, "SKILLS", older)
        assert run(["skill", "install", "--agent", client]) == 0


def test_an_untouched_older_copy_is_updated(claude, tmp_path, monkeypatch):
    install_older("claude", tmp_path, monkeypatch)
    assert (claude / "perpetuum/references/dropped.md").exists()
    assert run(["skill", "install", "--agent", "claude"]) == 0
    assert not (claude / "perpetuum/references/dropped.md").exists()
    assert not (Path.home() / ".agents").exists()


def test_a_link_to_the_other_clients_copy_follows_its_update(claude, tmp_path, monkeypatch):
    install_older("codex", tmp_path, monkeypatch)
    claude.mkdir(parents=True)
    (claude / "perpetuum").symlink_to("../../.agents/skills/perpetuum")
    assert run(["skill", "install"]) == 0
    assert (claude / "perpetuum").is_symlink()
    assert not (claude / "perpetuum/references/dropped.md").exists()


def test_where_a_skill_was_set_aside_is_told_even_if_a_later_one_fails(claude, capsys):
    (claude / "perpetuum").mkdir(parents=True)
    (Path.home() / ".agents").write_text("in the way")
    assert run(["skill", "install", "--force"]) == 1
    [backup] = claude.parent.glob("replaced-skill-*/perpetuum")
    assert str(backup) in capsys.readouterr().out


@pytest.mark.parametrize("kind", ["foreign", "linked", "edited", "extended"])
def test_the_users_own_skill_is_kept_unless_forced_and_then_set_aside(claude, tmp_path, capsys, kind):
    mine = claude / "perpetuum" / ("notes.md" if kind == "extended" else "SKILL.md")
    if kind == "foreign":
        mine.parent.mkdir(parents=True)
    elif kind == "linked":
        claude.mkdir(parents=True)
        (tmp_path / "elsewhere").mkdir()
        mine.parent.symlink_to(tmp_path / "elsewhere")
    else:
        run(["skill", "install"])
    mine.write_text("my words")

    assert run(["skill", "install"]) == 1
    assert "--force" in capsys.readouterr().err
    assert mine.read_text() == "my words"
    assert (claude / "arianna/SKILL.md").exists()

    assert run(["skill", "install", "--force"]) == 0
    assert skills_ref.validate(claude / "perpetuum") == []
    [backup] = claude.parent.glob("replaced-skill-*/perpetuum")
    assert str(backup) in capsys.readouterr().out
    assert (backup / mine.name).read_text() == "my words"


@pytest.mark.parametrize("path", ["", "scripts", "environment"])
def test_the_installed_script_runs_perpetuum_whatever_is_on_path(claude, path):
    run(["skill", "install"])
    script = claude / "perpetuum/scripts/perpetuum"
    first = {"": "/nowhere", "scripts": script.parent, "environment": Path(sys.executable).parent}[path]
    environment = os.environ | {"PATH": f"{first}:{BARE['PATH']}"}
    result = subprocess.run([script, "status", "a b"], env=environment, capture_output=True, text=True)
    assert result.returncode == 2
    assert "a b" in result.stderr


def test_the_script_says_so_when_perpetuum_is_gone(claude):
    run(["skill", "install"])
    (claude / "perpetuum/.installed").write_text("python=/moved/bin/python\n")
    result = subprocess.run(
        [claude / "perpetuum/scripts/perpetuum"], env=BARE, capture_output=True, text=True
    )
    assert result.returncode == 127
    assert "perpetuum skill install" in result.stderr
