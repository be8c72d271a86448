"""The rules of confinement that need no process."""

import json
import re
import socket
import subprocess
from pathlib import Path

import pytest

from perpetuum.agents.clients.claude_gate import refusal
from perpetuum.agents.clients.codex.sandbox import confined_settings
from perpetuum.agents.clients.protocol import AgentSandbox
from perpetuum.agents.clients.registry import CLIENTS
from perpetuum.agents.launcher import without_mentions
from perpetuum.commands.configure import save_team, team_fields
from perpetuum.commands.edits import Edit
from perpetuum.errors import Refused, Unreadable
from perpetuum.formats.urls import without_login
from perpetuum.harness.team.allow import Allow, allow_line
from perpetuum.harness.team.settings import read_team
from perpetuum.health.doctor.sandbox import sandbox_advice
from perpetuum.sandbox import advice, mirrors, toolchains
from perpetuum.sandbox.building import policy_for
from perpetuum.sandbox.dirs import current_dirs, project_dirs
from perpetuum.sandbox.package_managers import STARTUP
from perpetuum.sandbox.programs import PACKAGE, VERSION
from perpetuum.sandbox.unsafe_settings import unsafe_settings
from tests.shop import Shop


def allow_of(line):
    return read_team(Path("team.md"), f"---\n{line}\n---\n").allow


def test_allow_is_read_as_people_type_it_and_as_we_propose_it():
    typed = "allow:\n  Hosts: Example.org, *.example.net\n  read: [$HOME/data/, '~/more/**']\n  env: DB_URL"
    assert allow_of(typed) == Allow(("~/data", "~/more"), (), ("example.org", "*.example.net"), ("DB_URL",))
    awkward = {"read": ("~/a, b", "/x: [y]"), "hosts": ("*.example.org",)}
    assert allow_of(allow_line(**awkward)) == Allow(**awkward)
    assert "Did you mean `hosts`?" in allow_of("allow: {host: [example.org]}").warnings[0]


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ("hosts: ['https://example.org:8443/simple']", "Write just example.org,"),
        ("hosts: ['*']", "is no host"),
        ("hosts: ['*.org']", "is no host"),
        *((f"ports: [{port}]", "is no port") for port in (80, 65536, "true", "'localhost:5432'", 1.5)),
        ("ports: [3128]", "The sandbox itself uses"),
        ("read: [data]", "by its full path"),
        ("env: ['TOKEN=dummy']", "'TOKEN' must be just a variable's name"),
    ],
)
def test_a_bad_entry_is_refused_with_its_cause(entry, said):
    with pytest.raises(Unreadable, match=re.escape(said)):
        allow_of(f"allow: {{{entry}}}")


@pytest.mark.parametrize(
    ("key", "entry", "is_unsafe"),
    [
        *(("read", path, True) for path in ("~", "/", "~/.ssh", "~/.config", "~/.claude", "/tmp", "/run")),
        *(("write", path, True) for path in ("~/.bashrc", "~/bin", "~/.codex/rules", "~/.ssh/config")),
        *(("hosts", host, True) for host in ("localhost", "127.0.0.1", "a.localhost", "127.1", "0.0.0.0")),
        ("ports", 8765, True),
        ("ports", 5432, False),
        ("env", "SSH_AUTH_SOCK", True),
        *(("read", path, False) for path in ("~/data", "~/.config/pip", "~/bin", "~/.ssh/known_hosts")),
        ("write", "~/results", False),
        ("hosts", "127.0.0.2", False),
    ],
)
def test_which_entries_are_unsafe(repo, key, entry, is_unsafe):
    dirs, environment = current_dirs(Shop(repo).project), {"PATH": f"{Path.home()}/bin"}
    assert bool(list(unsafe_settings(dirs, Allow(**{key: (entry,)}), environment))) is is_unsafe


def test_a_project_that_holds_the_home_cannot_be_confined():
    [problem] = unsafe_settings(current_dirs(Shop(Path.home()).project), Allow(), {})
    assert "cannot be confined" in problem.problem


@pytest.mark.parametrize(
    ("client", "file", "text", "is_unsafe"),
    [
        ("codex", "rules/a.rules", 'prefix_rule(\n  pattern = ["git", "push"],\n)', True),
        ("codex", "rules/a.rules", 'prefix_rule(pattern=["rm"], decision="forbidden")  # no (never)', False),
        ("codex", "rules/a.rules", '# prefix_rule(pattern=["rm"], decision="allow")', False),
        ("codex", "hooks.json", "{}", True),
        ("claude", "settings.json", '{"hooks": {"Stop": [{"hooks": [{"command": "x", "args": []}]}]}}', True),
        ("claude", "settings.json", '{"hooks": {"Stop": [{"hooks": [{"command": "npm test"}]}]}}', False),
    ],
)
def test_which_settings_of_a_client_are_unsafe(repo, client, file, text, is_unsafe):
    for folder in (Path.home(), repo):
        (path := folder / f".{client}" / file).parent.mkdir(parents=True)
        path.write_text(text)
        assert bool(CLIENTS[client].unsafe_settings(repo, {})) is is_unsafe
        path.unlink()


@pytest.mark.parametrize(
    ("tool", "arguments", "passes"),
    [
        ("Read", {"file_path": "a.py"}, True),
        ("Read", {"file_path": "../secret"}, False),
        ("Read", {"file_path": "~/.ssh/id"}, False),
        ("Read", {"file_path": "/logs/session/tool-results/1.txt"}, True),
        ("Glob", {"pattern": "**/*.py"}, True),
        ("Glob", {"pattern": "/home/*/.ssh/*"}, False),
        ("Grep", {"pattern": "key", "path": "/"}, False),
        ("Edit", {"file_path": ".npmrc"}, True),
        ("Edit", {"file_path": "/data/a"}, False),
        ("Write", {"file_path": "lib/.claude/settings.json"}, False),
        ("NotebookEdit", {"notebook_path": "/elsewhere/a.ipynb"}, False),
        ("WebFetch", {"url": "https://docs.example.org/a"}, True),
        ("WebFetch", {"url": "https://docs.example.org@other.test/"}, False),
        ("Bash", {"command": "cd x && rm -rf $Y"}, True),
    ],
)
def test_claude_codes_own_tools_are_held_to_the_sandbox(tool, arguments, passes):
    policy = {"read": ["/data"], "write": ["/shop"], "frozen": [], "hosts": ["*.example.org"]}
    request = {
        "tool_name": tool,
        "tool_input": arguments,
        "cwd": "/shop",
        "transcript_path": "/logs/session.jsonl",
    }
    assert (not refusal(request, policy)) is passes


def test_a_mention_of_a_file_is_broken_and_other_text_is_not(repo):
    text = 'See @~/.ssh/id, @README.md. @"a/b c" @pytest.fixture ann@example.org `@scope/name`'
    broken = 'See @ ~/.ssh/id, @ README.md. @ "a/b c" @pytest.fixture ann@example.org `@scope/name`'
    assert without_mentions(text, repo) == broken


def test_on_macos_trustd_and_terminals_open_on_request_and_mktemp_keeps_to_tmpdir(repo, monkeypatch):
    shop = Shop(repo, allow={"macos": ["trustd", "pty"]})
    dirs, allow = project_dirs(shop.project), shop.project.team().allow
    monkeypatch.setattr("sys.platform", "darwin")
    plain, opened = (policy_for(dirs, each, dirs.folder, {"PATH": "/usr/bin"}) for each in (Allow(), allow))
    added = opened.runtime_config("darwin").keys() - plain.runtime_config("darwin").keys()
    assert added == {"enableWeakerNetworkIsolation", "allowPty"}
    script = 'test -d "$(mktemp -d -t build)" && ls "$TMPDIR" && mktemp -u /own.XXX && command -v mktemp'
    said = subprocess.check_output(["/bin/sh", "-c", script], env=plain.variables, text=True).split()
    assert said[0].startswith("build.") and said[-2].startswith("/own.") and plain.can_read(Path(said[-1]))


def test_the_policy_for_macos_closes_the_home_and_every_socket_but_its_own(repo):
    built = policy_for(
        project_dirs(Shop(repo).project), Allow(hosts=("example.org",)), repo, {"PATH": "/usr/bin"}
    )
    policy, tmp = json.loads(json.dumps(built.runtime_config("darwin"))), built.variables["TMPDIR"]
    closed = {entry["path"] for entry in policy["filesystem"]["denyRead"]}
    assert {"/Users", str(Path.home())} <= closed and "/" not in closed
    assert policy["network"]["allowUnixSockets"] == [tmp] and "allowAllUnixSockets" not in policy["network"]
    profile = confined_settings(AgentSandbox(built, repo), [], {}, [], "darwin")[
        "permissions.perpetuum-walls"
    ]
    assert profile["network"]["unix_sockets"] == {tmp: "allow"} and "dangerously" not in str(profile)


def test_the_team_form_edits_one_list_of_allow_and_keeps_the_others(repo):
    project = Shop(repo, permissions="confined", allow={"read": ["~/data"]}).project
    save_team(project, Edit({"allow.hosts": ("example.org",)}))
    assert project.team().allow == Allow(read=("~/data",), hosts=("example.org",))
    with pytest.raises(Refused, match="is no host"):
        save_team(project, Edit({"allow.hosts": ("https://example.org",)}))
    assert team_fields(project)["allow.hosts"] == ("example.org",)
    save_team(project, Edit({"allow.ports": ("5432",), "allow.gpu": "true"}))
    assert project.team().allow == Allow(("~/data",), (), ("example.org",), ports=(5432,), gpu=True)
    assert (team_fields(project)["allow.ports"], team_fields(project)["allow.gpu"]) == (("5432",), "true")
    save_team(project, Edit({"allow.hosts": (), "allow.read": (), "allow.ports": (), "allow.gpu": ""}))
    assert "allow" not in project.team_path.read_text()


def test_tools_in_the_home_bring_their_toolchains_and_no_login(repo, tmp_path, monkeypatch):
    home, share = Path.home(), Path.home() / ".local/share"
    venv, python = share / "pipx/venvs/lint", home / "pythons/3.13"
    needed = [venv / "pyvenv.cfg", venv / "bin/lint", python / "bin/python3", python / "lib/os.py"]
    needed += [home / ".rustup/settings.toml", home / ".local/bin/own", tmp_path / "system/rustup"]
    logins = [share / "keyrings/login", share / "uv/credentials/a", home / ".local/state/a"]
    for path in (*needed, *logins):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o755)
    (venv / "bin/python").symlink_to(python / "bin/python3")
    (home / ".local/bin/lint").symlink_to(venv / "bin/lint")
    monkeypatch.setattr(toolchains, "_STOCK", (str(needed.pop().parent),))
    environment = {"PATH": f"{home}/.local/bin:{tmp_path}/system"}
    policy = policy_for(project_dirs(Shop(repo).project), Allow(), repo, environment)
    assert [path for path in (*needed, *logins) if policy.can_read(path)] == needed


def test_a_rustup_that_was_moved_behind_a_link_is_found(repo, tmp_path):
    (tmp_path / "disk").mkdir()
    (Path.home() / ".rustup").symlink_to(tmp_path / "disk")
    policy = policy_for(project_dirs(Shop(repo).project), Allow(), repo, {})
    assert Path(policy.variables["RUSTUP_HOME"]) in policy.read


def test_doctor_names_a_port_without_a_server_and_a_missing_gpu(repo, tmp_path, monkeypatch):
    monkeypatch.setattr(advice, "GPU_DEVICES", (f"{tmp_path}/nvidia*",))
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        project = Shop(repo, permissions="confined", allow={"ports": [port], "gpu": True}).project
        (tmp_path / "nvidia0").touch()
        assert not list(sandbox_advice(project, project.team()))
    (tmp_path / "nvidia0").unlink()
    idle, missing = sandbox_advice(project, project.team())
    assert f"{port}, on which nothing listens" in idle.problem and "no GPU" in missing.problem


def test_the_boards_port_is_never_opened(repo):
    assert policy_for(project_dirs(Shop(repo).project), Allow(ports=(8765, 5432)), repo, {}).ports == (5432,)


@pytest.mark.parametrize(
    ("reduce", "text"),
    [
        (mirrors.pip_settings, "[install]\nextra_index_url =\n https://a:KEY@b@m.test/s?t=KEY\nproxy = KEY"),
        (mirrors.uv_settings, 'publish-url = "KEY"\n[pip]\nindex-url = "https://KEY@m.test/s"'),
        (mirrors.npm_settings, "@a:registry = https://a:KEY@m.test/s\r\n//m.test/:_authToken=KEY\n_auth=KEY"),
        (mirrors.go_settings, "GOPROXY=https://x.test?KEY,https://a:KEY@m.test/s|direct\nGOAUTH=KEY"),
        (
            mirrors.cargo_settings,
            '[registries."a b"]\nindex = "sparse+https://a:KEY@m.test/s"\ntoken = "KEY"',
        ),
        (
            mirrors.maven_settings,
            "<settings><proxies>KEY</proxies><profiles><profile><properties><a>KEY</a></properties>"
            "<repositories><url>https://a:KEY@m.test/s</url></repositories></profile></profiles></settings>",
        ),
    ],
)
def test_a_mirrors_address_is_carried_and_its_login_is_not(reduce, text):
    assert "https://m.test/s" in reduce([text]) and "KEY" not in reduce([text])


def test_damaged_settings_are_not_taken_for_none_and_allowed_ones_are_used_as_they_are(repo):
    dirs = project_dirs(Shop(repo).project)
    (settings := Path.home() / ".pip/pip.conf").parent.mkdir()
    settings.write_text("index-url = https://m.test/s")
    copy = Path(policy_for(dirs, Allow(), repo, {}).variables["PIP_CONFIG_FILE"])
    assert f"cannot read {settings}" in copy.read_text()
    assert "PIP_CONFIG_FILE" not in policy_for(dirs, Allow(read=("~/.pip",)), repo, {}).variables


def test_a_token_in_a_mirrors_path_is_on_no_command_line(repo):
    given = {"PIP_INDEX_URL": "https://m.test/KEY/s", "GOPROXY": "https://a:b@m.test/KEY/it's"}
    policy = policy_for(project_dirs(Shop(repo).project), Allow(), repo, given)
    assert "KEY" not in str([*policy.variables.values()])
    assert [*filter(policy.passes, given)] == ["PIP_INDEX_URL"]
    script = ["/bin/sh", "-c", f'. {STARTUP}; echo "$GOPROXY"']
    assert subprocess.check_output(script, env=policy.variables, text=True) == "https://m.test/KEY/it's\n"


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("ssh://git@m.test:22/a git+ssh://git:KEY@m.test/b", "ssh://git@m.test:22/a git+ssh://m.test/b"),
        ("https://KEY@m.test/a?KEY'KEY,https://me:K EY@#1@m.test", "https://m.test/a,https://m.test"),
        ("registry=https://m.test ; ask ops@other.test", "registry=https://m.test ; ask ops@other.test"),
        ("registry=https://a:KEY@m.test:81 # ops@other.test", "registry=https://m.test:81 # ops@other.test"),
        ("!curl 'https://m.test/a?t=KEY' | cat", "!curl 'https://m.test/a' | cat"),
    ],
)
def test_only_the_login_and_the_query_leave_a_url(text, kept):
    assert without_login(text) == kept


def test_the_tests_install_the_version_that_we_pin():
    assert f"{PACKAGE}@{VERSION} " in (Path(__file__).parents[2] / "packaging/programs.sh").read_text()
