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
