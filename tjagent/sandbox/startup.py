"""Checks at start-up that the sandbox really confines, and says what to do where it does not."""

import contextlib
import importlib
import os
import shlex
import sys
from collections.abc import AsyncIterator
from pathlib import Path

import trio

from tjagent.protocol.errors import StartupError
from tjagent.sandbox import policy
from tjagent.sandbox.launching import LaunchError, Zygote
from tjagent.sandbox.ruleset import MINIMUM_ABI, SIGNAL_SCOPE_ABI, kernel_abi
from tjagent.sandbox.runner import Sandbox, closed_folders
from tjagent.sandbox.workspace import Workspace
from tjagent.sandbox.workspaces import Workspaces
from tjagent.settings import Settings

RUNTIME = Path(__file__).parent / "runtime"

_PROBE = """
import _socket, os, sys

def attempt(what, action, *arguments):
    try:
        action(*arguments)
    except OSError:
        return
    sys.exit(f"a command could {what}")

data_folder, prefix = sys.argv[1:]
attempt("open a socket", _socket.socket)
attempt("read the data folder", os.listdir, data_folder)
attempt("read the root folder", os.listdir, "/")
attempt("write outside files/, tmp/ and .cache/", open, "probe", "x")
open("files/probe", "x").close()
if sys.prefix != prefix:
    sys.exit(f"`python` is the one in {sys.prefix}")
print("confined")
"""


@contextlib.asynccontextmanager
async def open_sandbox(settings: Settings) -> AsyncIterator[Sandbox]:
    """Raises StartupError. There is no other shell to fall back on."""
    abi = kernel_abi()
    if abi < MINIMUM_ABI:
        raise StartupError(
            f"The sandbox needs Landlock ABI {MINIMUM_ABI}, and this kernel offers {abi or 'none'}. "
            "Use Linux 6.7 or later, with `landlock` in its `lsm=` boot option."
        )
    for tree in policy.readable_paths():
        check_holds_no_secrets(tree, settings)
    try:
        syscalls = await trio.to_thread.run_sync(
            importlib.import_module, "tjagent.sandbox.syscalls"
        )
    except RuntimeError:
        message = "The sandbox needs libseccomp (Debian: apt install libseccomp2)."
        raise StartupError(message) from None

    async with contextlib.AsyncExitStack() as stack:
        zygote = await stack.enter_async_context(contextlib.aclosing(Zygote()))

        def build(*, mounts: bool) -> Sandbox:
            file = stack.enter_context(os.fdopen(os.memfd_create("seccomp"), "wb"))
            syscalls.write_filter(
                file,
                vet_signals=abi < SIGNAL_SCOPE_ABI,
                # Otherwise read-only mounts protect it, or the command's user owns nothing else.
                ignore_metadata=not mounts and policy.command_user() is None,
            )
            return Sandbox(
                settings=settings,
                abi=abi,
                mounts=mounts,
                zygote=zygote,
                filter=file,
                seccomp_call=syscalls.SECCOMP_CALL,
                runtime_files={
                    name: (RUNTIME / name).read_bytes()
                    for name in ("matplotlibrc", "sitecustomize.py")
                },
            )

        async with _scratch_workspace(settings) as workspace:
            sandbox = build(mounts=True)
            try:
                await _probe(sandbox, workspace)
            except LaunchError:  # No right to make namespaces, as in a default container.
                _check_reachable(workspace)
                sandbox = build(mounts=False)
                try:
                    await _probe(sandbox, workspace)
                except LaunchError as error:
                    raise _failure(str(error)) from None
        yield sandbox


def check_holds_no_secrets(readable: Path, settings: Settings) -> None:
    """Raises StartupError if commands would be able to read the service's own files there."""
    private = (
        (Path(".env"), "Start tjagent from another folder"),
        (settings.agent_data_dir, "Set AGENT_DATA_DIR to another folder"),
        (settings.conversation_workspace_root, "Set CONVERSATION_WORKSPACE_ROOT to another folder"),
    )
    for path, remedy in private:
        if path.resolve().is_relative_to(readable.resolve()):
            raise StartupError(
                f"{path.resolve()} lies under {readable}, which sandboxed commands can read. {remedy}."
            )


@contextlib.asynccontextmanager
async def _scratch_workspace(settings: Settings) -> AsyncIterator[Workspace]:
    workspaces = Workspaces(settings.conversation_workspace_root, sys.maxsize)
    try:
        workspace = await workspaces.open(None)
    except OSError as error:
        raise StartupError(
            f"Cannot make a workspace in {workspaces.root}: {error.strerror}. "
            "Set CONVERSATION_WORKSPACE_ROOT to a folder that this user can write."
        ) from None
    try:
        yield workspace
    finally:
        with trio.CancelScope(shield=True):
            await workspaces.remove(workspace.name)


def _check_reachable(workspace: Workspace) -> None:
    for tree, folder in closed_folders([*policy.python_trees(), workspace.path.parent]).items():
        raise StartupError(
            f"Commands run as UID {policy.command_user()}, which cannot enter {folder} to reach "
            f"{tree}, and this process may not make the mount namespace that would let it. "
            f"Move that out of {folder}, or run tjagent as a normal user, or give it CAP_SYS_ADMIN."
        )


async def _probe(sandbox: Sandbox, workspace: Workspace) -> None:
    data = sandbox.settings.agent_data_dir.resolve()
    # A folder that is yet to be made could not be read with or without a sandbox.
    existing = next(folder for folder in (data, *data.parents) if folder.exists())
    command = shlex.join(["python3", "-c", _PROBE, str(existing), sys.prefix])
    outcome = await sandbox.run(workspace, command)
    if outcome.stdout != b"confined\n":
        last_lines = outcome.stderr.decode(errors="replace").strip().splitlines()[-1:]
        raise _failure(last_lines[0] if last_lines else outcome.stop or "it printed nothing")


def _failure(cause: str) -> StartupError:
    return StartupError(
        f"The sandbox's probe failed: {cause}. Check that {sys.prefix} and {sys.base_prefix} are "
        "readable by all users, and that no container profile forbids Landlock, seccomp or a "
        "change of user (see docs/sandbox.md)."
    )
