import sys

import pytest
from click.testing import CliRunner

from tjagent.cli import main
from tjagent.protocol.errors import StartupError
from tjagent.sandbox import open_sandbox, policy, runner, startup


async def refusal_of(settings):
    with pytest.raises(StartupError) as raised:
        async with open_sandbox(settings):
            pass
    return str(raised.value)


async def test_the_probe_passes_and_leaves_nothing(settings):
    async with open_sandbox(settings) as sandbox:
        assert sandbox.status["probe"] == "passed" and sandbox.status["landlock_abi"] >= 4
    assert list(settings.conversation_workspace_root.iterdir()) == []


async def test_an_old_kernel_is_refused(settings, monkeypatch):
    monkeypatch.setattr(startup, "kernel_abi", lambda: 3)
    assert "Linux 6.7" in await refusal_of(settings)


async def test_the_probe_notices_a_filter_that_allows_sockets(settings, monkeypatch):
    monkeypatch.setattr(policy, "REFUSED_CALLS", ())
    assert "could open a socket" in await refusal_of(settings)


async def test_the_probe_notices_a_readable_data_folder(settings, open_folder, monkeypatch):
    settings.agent_data_dir.mkdir(exist_ok=True)
    build = runner.build_ruleset

    def too_wide(*arguments, **options):
        with monkeypatch.context() as patch:
            patch.setattr(policy, "SYSTEM_PATHS", (*policy.SYSTEM_PATHS, open_folder))
            return build(*arguments, **options)

    monkeypatch.setattr(runner, "build_ruleset", too_wide)
    assert "could read the data folder" in await refusal_of(settings)


@pytest.mark.parametrize("setting", ["agent_data_dir", "conversation_workspace_root"])
async def test_private_folders_under_a_readable_tree_are_refused(settings, tmp_path, setting):
    (tmp_path / "link").symlink_to(sys.prefix)
    misplaced = settings.model_copy(update={setting: tmp_path / "link/private"})
    assert f"Set {setting.upper()}" in await refusal_of(misplaced)


async def test_a_working_folder_under_a_readable_tree_is_refused(settings, monkeypatch):
    monkeypatch.chdir(sys.prefix)
    assert ".env lies under" in await refusal_of(settings)


async def test_a_workspace_root_that_cannot_be_made_is_named(settings, tmp_path):
    (tmp_path / "file").touch()
    blocked = settings.model_copy(update={"conversation_workspace_root": tmp_path / "file/root"})
    assert "CONVERSATION_WORKSPACE_ROOT" in await refusal_of(blocked)


def tjagent_sandbox(*arguments):
    return CliRunner().invoke(main, ["sandbox", *map(str, arguments)])


def test_the_command_passes_on_arguments_bytes_and_status():
    assert tjagent_sandbox("--", "printf", "%s|", "a b", "$HOME").stdout == "a b|$HOME|"
    done = tjagent_sandbox(r"printf '\xff'; echo no >&2; exit 3")
    assert (done.stdout_bytes, done.stderr, done.exit_code) == (b"\xff", "no\n", 3)


def test_the_command_names_a_timeout():
    done = tjagent_sandbox("--timeout", 0.1, "sleep 600")
    assert done.exit_code == 124 and "timeout of 0.1 s" in done.stderr


def test_the_command_keeps_a_given_workspace_but_refuses_the_services_own_folder(
    tmp_path, monkeypatch
):
    assert tjagent_sandbox("--workspace", tmp_path, "echo ok >files/a").exit_code == 0
    assert (tmp_path / "files/a").read_text() == "ok\n"
    monkeypatch.chdir(tmp_path)
    assert "which commands can read" in tjagent_sandbox("--workspace", ".", "true").stderr
