import pytest

from perpetuum.agents.clients.registry import CLIENTS
from perpetuum.scripted.client_settings import prepare_clients
from tests.agents.rig import AGENT, only
from tests.support import new_repository


@only("claude", "codex")
def test_a_folder_is_trusted_under_another_case_only_where_that_is_the_same_folder(client, tmp_path):
    typed, other = new_repository(tmp_path / "code"), new_repository(tmp_path / "notes")
    (tmp_path / "Code").symlink_to(typed)  # what a disk that ignores case would make of that name
    (tmp_path / "Notes").mkdir()
    variables = prepare_clients(tmp_path / "settings", "", [tmp_path / "CODE", tmp_path / "Notes"])
    for path in (tmp_path / "settings" / client).iterdir():
        path.write_text(path.read_text().replace("CODE", "Code"))
    assert [CLIENTS[client].trusts(folder, variables) for folder in (typed, other)] == [True, False]


@pytest.mark.sandbox
@pytest.mark.parametrize(
    ("client", "kind", "trusted"),
    [
        ("claude", "repository", False),
        ("claude", "plain", True),
        ("codex", "repository", False),
        ("codex", "plain", True),
        ("codex", "with settings", False),
        ("opencode", "plain", True),
    ],
)
def test_below_a_trusted_folder_we_foresee_whether_a_conversation_asks(rig, kind, trusted):
    rig.prepare([rig.scratch])
    (rig.scratch / ".git").mkdir()  # as Codex's sandbox leaves it, for as long as a command runs
    folder = rig.folder if kind == "repository" else rig.scratch / "notes"
    folder.mkdir(exist_ok=True)
    if kind == "with settings":
        (folder / ".codex").mkdir()
        (folder / ".codex" / "config.toml").write_text('model_verbosity = "low"\n')
    client = CLIENTS[rig.client]
    assert client.trusts(folder, rig.variables) == trusted

    command = client.conversation("Set this project up.", [rig.settings.parent], rig.usual_model)
    rig.tmux.start(AGENT, ["env", "-C", str(folder), *command], rig.crew.environment(rig.variables))
    rig.until(lambda: rig.model.turns or "Trust this folder?" in rig.tmux.screen(AGENT))
    assert [turn.prompt for turn in rig.model.turns] == ["Set this project up."] * trusted
