"""Copies of the files that turns showed, by their SHA-256. No command can change them."""

import hashlib
import os
import shutil
from contextlib import suppress
from typing import BinaryIO

import trio

from tjagent.protocol.errors import Gone, NotFound, Refusal
from tjagent.sandbox.totals import measure
from tjagent.sandbox.workspace import Workspace

FOLDER = ".shown"
SHARE_OF_WORKSPACE = 0.5  # The user cannot delete a copy, so copies must never fill it.


async def keep(workspace: Workspace, path: str) -> str | None:
    """The file's digest, or None if it cannot be read. It is copied if there is room."""
    try:
        content = await workspace.read(path)
    except Refusal:
        return None

    def copy() -> str:
        digest = hashlib.sha256(content).hexdigest()
        kept = workspace.path / FOLDER / digest
        room = workspace.max_bytes * SHARE_OF_WORKSPACE - measure(workspace.path)[0]
        if len(content) <= room and not kept.exists():
            with suppress(OSError, Refusal):  # The file itself serves while it is unchanged.
                workspace.check_room(content)
                kept.parent.mkdir(exist_ok=True)
                draft = kept.with_suffix(f".{os.urandom(4).hex()}")
                draft.write_bytes(content)
                draft.replace(kept)
        return digest

    return await trio.to_thread.run_sync(copy)


async def open_as_shown(workspace: Workspace, path: str, digest: str) -> BinaryIO:
    """Never another content under that name. Raises Refusal."""
    with suppress(NotFound):
        return await workspace.open(f"{FOLDER}/{digest}")
    with suppress(NotFound):
        file = await workspace.open(path)
        if await trio.to_thread.run_sync(lambda: hashlib.sha256(file.read()).hexdigest()) == digest:
            file.seek(0)
            return file
        file.close()
    raise Gone(
        f"{path} has been changed or deleted since, and no copy was kept. Make it again.",
        f"{path} 此后已被改动或删除，且未留存副本。请重新生成。",
    )


async def pass_on(parent: Workspace, branch: Workspace) -> None:
    """As hard links, so that a branch costs no disk."""
    if await trio.Path(parent.path, FOLDER).is_dir():
        folders = parent.path / FOLDER, branch.path / FOLDER
        await trio.to_thread.run_sync(
            lambda: shutil.copytree(*folders, copy_function=os.link, dirs_exist_ok=True)
        )
