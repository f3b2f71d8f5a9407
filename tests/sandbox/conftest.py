import os
import queue
import subprocess
import tempfile
import threading
from functools import partial
from pathlib import Path
from unittest import mock

import attrs
import pytest
import trio

from tjagent.sandbox import Workspaces, open_sandbox, startup
from tjagent.settings import Settings


@pytest.fixture(scope="module")
def open_folder():
    """Unlike pytest's own, any user can enter it, so it is the sandbox that refuses."""
    folder = Path(tempfile.mkdtemp(prefix="tjagent-test-"))
    folder.chmod(0o755)
    yield folder
    subprocess.run(["chmod", "-R", "u+rwX", folder])
    subprocess.run(["rm", "-rf", folder], check=True)


@pytest.fixture(scope="module")
def settings(open_folder):
    return Settings(
        _env_file=None,
        agent_data_dir=open_folder / "data",
        conversation_workspace_root=open_folder / "workspaces",
    )


@pytest.fixture(scope="module")
def workspaces(settings):
    return Workspaces(settings.conversation_workspace_root, settings.sandbox_max_workspace_bytes)


@pytest.fixture
def workspace(workspaces):
    workspace = trio.run(workspaces.open, None)
    trio.run(workspace.prepare)
    return workspace


@pytest.fixture(scope="module")
def shared_sandbox(settings):
    """One sandbox for a module, in a Trio run of its own; and a way to call into that run."""
    abi = min(startup.kernel_abi(), int(os.environ.get("TEST_LANDLOCK_ABI", 99)))
    ready, done = queue.Queue(), threading.Event()

    async def hold():
        try:
            async with open_sandbox(settings) as sandbox:
                token = trio.lowlevel.current_trio_token()
                ready.put((sandbox, partial(trio.from_thread.run, trio_token=token)))
                await trio.to_thread.run_sync(done.wait)
        except Exception as error:
            ready.put(error)

    thread = threading.Thread(target=trio.run, args=[hold])
    with mock.patch.object(startup, "kernel_abi", return_value=abi):
        thread.start()
        opened = ready.get()
    if isinstance(opened, Exception):
        raise opened
    yield opened
    done.set()
    thread.join()


@pytest.fixture
def shell(shared_sandbox, workspace):
    sandbox, call = shared_sandbox

    def run(command, timeout=120, *, workspace=workspace, **limits):
        limited = attrs.evolve(sandbox, settings=sandbox.settings.model_copy(update=limits))
        return call(limited.run, workspace, command, timeout)

    return run
