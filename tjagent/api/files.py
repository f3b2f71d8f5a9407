"""The routes that list, take and send what is under a session's `files/`."""

import os
import time
from collections.abc import AsyncIterator
from datetime import UTC, datetime
from pathlib import PurePosixPath
from typing import BinaryIO
from urllib.parse import quote

import trio
from quart import Response

from tjagent.api.routing import Call, route
from tjagent.api.uploads import read_upload
from tjagent.protocol.chat import FileInfo, Files, FileVersion
from tjagent.protocol.errors import NotFound
from tjagent.sandbox import Entry, shown
from tjagent.sandbox.policy import MAX_FILE_BYTES
from tjagent.store.sessions import Session

CHUNK_BYTES = 256 * 1024
OPAQUE = "application/octet-stream"
# Only types that cannot hold a script, since a page may show a download from its own origin.
MEDIA_TYPES = {
    ".csv": "text/csv",
    ".gif": "image/gif",
    ".jpeg": "image/jpeg",
    ".jpg": "image/jpeg",
    ".json": "application/json",
    ".png": "image/png",
    ".txt": "text/plain",
    ".webp": "image/webp",
}
LAST_INSTANT = datetime(9999, 1, 1, tzinfo=UTC).timestamp()


@route("GET", "session/{session_id}/files", response=Files)
async def list_files(call: Call, session_id: str) -> Files:
    """The files that the session's user may download."""
    workspace = await call.services.workspaces.find((await call.session(session_id)).workspace)
    return Files(files=list(map(_info, await workspace.list("files"))) if workspace else [])


@route("POST", "session/{session_id}/files", upload=["file"], response=FileInfo)
async def upload_file(call: Call, session_id: str) -> FileInfo:
    """Add a file. If its name is taken, it gets a number."""
    session = await call.session(session_id)
    upload = await read_upload(MAX_FILE_BYTES)
    workspace = await call.services.workspace_of(call.caller.owner, session)
    path = await workspace.save(upload.name, upload.content)
    return _info(Entry(path, len(upload.content), time.time()))


@route("GET", "session/{session_id}/files/{path}", request=FileVersion, media_type=OPAQUE)
async def download_file(call: Call, version: FileVersion, session_id: str, path: str) -> Response:
    """A file, as an attachment."""
    return await _download(call, await call.session(session_id), path, version.sha256)


@route("GET", "shared/{share_id}/files/{path}", media_type=OPAQUE, request=FileVersion)
async def download_shared(call: Call, version: FileVersion, share_id: str, path: str) -> Response:
    """A file that a turn of a shared session showed. The rest of its workspace stays private."""
    session = await call.shared_session(share_id)
    messages = await call.services.store.sessions.messages(session)
    outputs = (message.tool_output() for message in messages if message.role == "tool")
    made = {each.file_sha256.get(f"files/{path}") for each in outputs}
    if version.sha256 is None or version.sha256 not in made:
        raise NotFound(
            f"{path} is not shared. Ask the conversation's author for it.",
            f"{path} 未共享。请向会话的作者索取。",
        )
    return await _download(call, session, path, version.sha256)


async def _download(call: Call, session: Session, path: str, digest: str | None) -> Response:
    if (workspace := await call.services.workspaces.find(session.workspace)) is None:
        raise NotFound("This session has no files.", "该会话没有文件。")
    path = f"files/{path}"
    file = await (shown.open_as_shown(workspace, path, digest) if digest else workspace.open(path))
    size, name = os.fstat(file.fileno()).st_size, PurePosixPath(path)
    return Response(
        _chunks(file, size),
        content_type=MEDIA_TYPES.get(name.suffix.lower(), OPAQUE),
        headers={
            "Content-Length": str(size),
            "Content-Disposition": f"attachment; filename*=UTF-8''{quote(name.name, safe='')}",
            "Content-Security-Policy": "sandbox; default-src 'none'",
        },
    )


async def _chunks(file: BinaryIO, left: int) -> AsyncIterator[bytes]:
    """No more than was announced, though a command may be adding to the file."""
    with file:
        while chunk := await trio.to_thread.run_sync(file.read, min(left, CHUNK_BYTES)):
            left -= len(chunk)
            yield chunk


def _info(entry: Entry) -> FileInfo:
    # A command can give a file any time at all.
    modified = datetime.fromtimestamp(min(max(entry.modified, 0), LAST_INSTANT), UTC)
    return FileInfo(
        path=entry.path.removeprefix("files/"),
        size=entry.size,
        modified_at=modified.isoformat(timespec="milliseconds"),
    )
