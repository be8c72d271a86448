import pytest

from perpetuum.agents.clients.claude_permit import permits


@pytest.mark.parametrize(
    ("command", "permitted"),
    [
        (
            "mkdir -p .husky &&\n  printf '%s\\n' 'npm test' > .husky/push && chmod +x .husky/push",
            True,
        ),
        ("cat <<'END' >> .npmrc\nrm -rf `pwd` .claude\nEND\necho done", True),
        ("cd web && echo $HOME | tee .npmrc > /dev/null", True),
        ("cp .npmrc.example .npmrc", True),
        ("mkdir -p web && cd web && echo x | tee -a .npmrc", True),
        ("cp .npmrc.example \\\n  .npmrc", True),
        ("cp .npmrc \\\n.claude/settings.json", False),
        ("cp --target-directory=.claude settings.json", False),
        ("mv -t.claude settings.json", False),
        ("cd missing; echo x > ../.npmrc", False),
        ("cd - && echo x > .npmrc", False),
        ("cat <<END > .npmrc\n$(git push)\nEND", False),
        ("echo `git push` > .npmrc", False),
        ("echo x > .npmrc\ngit push", False),
        ("echo x > .npmrc & git push", False),
        ("echo x > .npmrc || git push", False),
        ("cd .. && echo x > .npmrc", False),
        ("cd && echo x > .bashrc", False),
        ("cd ~ && echo x > .bashrc", False),
        ("cd .claude; echo x > settings.json", False),
        ("echo x > $D/.npmrc", False),
        ("mv .Codex old", False),
        ("echo 'half > .npmrc", False),
        ("cat .npmrc", False),
    ],
)
def test_a_command_is_permitted_only_if_it_plainly_just_writes_ordinary_files(tmp_path, command, permitted):
    request = {"tool_name": "Bash", "tool_input": {"command": command}, "permission_suggestions": []}
    assert permits(request | {"cwd": str(tmp_path)}, [tmp_path.resolve()]) == permitted


@pytest.mark.parametrize(
    ("link", "target", "written"),
    [
        (".claude", "config", ".claude/settings.json"),
        (".claude", ".vscode", ".vscode/settings.json"),
        ("web/.claude", "../config", "web/.claude/settings.json"),
        (".mcp.json", ".vscode/mcp.json", ".mcp.json"),
        (".npmrc", "../outside", ".npmrc"),
    ],
)
def test_settings_are_kept_at_either_end_of_a_link(tmp_path, link, target, written):
    folder = tmp_path.resolve()
    request = {"tool_name": "Write", "cwd": str(folder), "permission_suggestions": []}
    (folder / "web").mkdir()
    (folder / link).symlink_to(target)
    assert permits(request | {"tool_input": {"file_path": ".yarnrc"}}, [folder])
    assert not permits(request | {"tool_input": {"file_path": written}}, [folder])
