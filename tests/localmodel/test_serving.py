import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
import trio
from gguf import GGUFWriter

from tests.localmodel.hub import Hub, toy_granite
from tjagent import localmodel
from tjagent.localmodel import diagnose, is_local, open_local_model
from tjagent.localmodel.catalogue import QWEN, TINY, prefix_folder
from tjagent.localmodel.convert import convert
from tjagent.protocol.errors import StartupError
from tjagent.settings import Settings


@pytest.fixture(autouse=True)
def hub(tmp_path, monkeypatch):
    with Hub() as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        yield hub
        hub.shutdown()


@pytest.fixture(scope="module")
def gguf(tmp_path_factory):
    folder = tmp_path_factory.mktemp("模型 files")
    for name, content in toy_granite().items():
        (folder / name).write_bytes(content)
    convert(folder, folder / "toy.gguf")
    return folder / "toy.gguf"


def named(model=None, **more):
    return Settings(_env_file=None, agent_model=model and str(model), **more)


async def complete(model, key=None, system="ab"):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": "hi"}]
    async with httpx.AsyncClient(trust_env=False, timeout=None) as client:
        return await client.post(
            f"{model.base_url}/chat/completions",
            headers={"Authorization": f"Bearer {key or model.api_key}"},
            json=model.body | {"messages": messages, "max_tokens": 1},
        )


def llama_of(parent):
    lists = Path(f"/proc/{parent}/task").glob("*/children")
    children = [int(pid) for path in lists for pid in path.read_text().split()]
    return [pid for pid in children if b"localmodel" in Path(f"/proc/{pid}/cmdline").read_bytes()]


def test_only_our_names_and_gguf_files_are_local():
    assert all(is_local(named(name)) for name in (None, "local/tiny", "~/Models/a.GGUF"))
    assert not is_local(named("deepseek/deepseek-chat"))
    assert not is_local(named("a.gguf", agent_model_base_url="http://127.0.0.1:1/v1"))


@pytest.fixture
def toy_adapter(tmp_path, monkeypatch):
    """The shipped one fits only the real weights."""
    writer = GGUFWriter(tmp_path / "adapter.gguf", "granite")
    writer.add_type("adapter")
    writer.add_string("adapter.type", "lora")
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    monkeypatch.setattr(localmodel, "ADAPTER", tmp_path / "adapter.gguf")


async def test_the_tiny_model_is_the_default_and_qwen_has_a_name(hub, gguf, toy_adapter, capsys):
    hub.repositories[TINY.repository] = toy_granite()
    assert "fetched at the next start" in diagnose(named())
    async with open_local_model(named()) as model:
        assert (model.id, model.tiny) == ("local/tiny", True)
        assert (await complete(model)).status_code == 200
        assert (await complete(model, key="wrong")).status_code == 401
    told = capsys.readouterr().err
    assert "one analysis" in model.notice
    assert model.notice in told

    hub.repositories[QWEN.repository] = {QWEN.file: gguf.read_bytes()}
    async with open_local_model(named("local/qwen3-4b")) as model:
        assert (model.id, model.tiny, model.notice) == ("local/qwen3-4b", False, None)
    assert str(TINY.path) in diagnose(named("local/default"))
    assert llama_of(os.getpid()) == []


async def test_a_named_model_that_fails_is_never_swapped(hub, gguf, tmp_path):
    hub.repositories[TINY.repository] = toy_granite()
    (tmp_path / "page.gguf").write_text("<html>")
    (tmp_path / "cut.gguf").write_bytes(gguf.read_bytes()[:20_000])
    for name, cause in {
        "local/qwen3-4b": "answered 403.*HF_ENDPOINT",
        tmp_path / "absent.gguf": "No such file",
        tmp_path / "page.gguf": "not a GGUF file",
        tmp_path / "cut.gguf": "cannot load.*incomplete",
    }.items():
        with pytest.raises(StartupError, match=cause):
            async with open_local_model(named(name)):
                pass


async def test_the_server_wants_its_key_and_comes_back_at_the_same_address(gguf):
    async with open_local_model(named(gguf)) as model:
        assert model.base_url.startswith("http://127.0.0.1:")
        assert (await complete(model, key="wrong")).status_code == 401
        [first] = llama_of(os.getpid())
        os.kill(first, signal.SIGKILL)
        while True:
            with contextlib.suppress(httpx.TransportError):
                if (await complete(model)).is_success and first not in llama_of(os.getpid()):
                    break
            await trio.sleep(0.1)


async def test_a_warmed_prefix_is_read_back_by_the_next_start(gguf):
    system = "Some instructions. " * 20
    saved = []
    for _ in range(2):
        async with open_local_model(named(gguf)) as model:
            await model.warm(system, [])
            usage = (await complete(model, system=system)).json()["usage"]
        assert usage["prompt_tokens_details"]["cached_tokens"] >= len(system)
        saved.append([file.stat().st_mtime_ns for file in prefix_folder().iterdir()])
    assert saved[0] == saved[1] != []


async def test_the_server_dies_with_a_killed_parent(gguf):
    script = (
        "import trio, tjagent.localmodel, tjagent.settings\n"
        "async def main():\n"
        "    async with tjagent.localmodel.open_local_model(tjagent.settings.Settings()):\n"
        "        print(flush=True)\n"
        "        await trio.sleep_forever()\n"
        "trio.run(main)"
    )
    environment = os.environ | {"AGENT_MODEL": str(gguf)}
    command = [sys.executable, "-c", script]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as parent:
        try:
            parent.stdout.readline()
            [llama] = llama_of(parent.pid)
            ended = os.pidfd_open(llama)
        finally:
            parent.kill()
    with trio.fail_after(30):
        await trio.lowlevel.wait_readable(ended)
    os.close(ended)
