"""Where a command puts the files that a tool made."""

from pathlib import Path

import trio


async def save_download(folder: Path, name: str, content: bytes) -> str:
    """Save under `files/` in the folder, overwriting nothing, and return that relative path."""
    files = trio.Path(folder, "files")
    await files.mkdir(parents=True, exist_ok=True)
    wanted = path = files / Path(name).name
    copy = 1
    while await path.exists():
        copy += 1
        path = wanted.with_stem(f"{wanted.stem}-{copy}")
    await path.write_bytes(content)
    return f"files/{path.name}"
