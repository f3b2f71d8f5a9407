"""One session's folder, as the service reads and writes it."""

import contextlib
import itertools
import os
import re
import secrets
import stat
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import BinaryIO

import attrs
import trio

from tjagent.protocol.errors import Forbidden, NotFound, Refusal, TooLarge
from tjagent.sandbox import untrusted
from tjagent.sandbox.policy import (
    MAX_FILE_BYTES,
    MAX_FOLDER_DEPTH,
    MAX_WORKSPACE_ENTRIES,
    WRITABLE_FOLDERS,
    command_user,
)
from tjagent.sandbox.totals import Disk, measure
from tjagent.sandbox.untrusted import Parts


@attrs.frozen
class Entry:
    path: str
    size: int
    modified: float


@attrs.frozen
class Workspace:
    """Paths are relative to the folder, as in `files/a.csv`. A bad one raises Refusal."""

    path: Path
    max_bytes: int
    user: str = attrs.field(default="", eq=False)  # Whom its commands and files count against.
    _disk: Disk = attrs.field(factory=Disk, eq=False)

    @property
    def name(self) -> str:
        return self.path.name

    async def open(self, path: str) -> BinaryIO:
        parts = self._split(path) or (".",)
        with _refusing(path):
            return await trio.to_thread.run_sync(untrusted.file_at, self.path, parts)

    async def read(self, path: str, limit: int = MAX_FILE_BYTES) -> bytes:
        with await self.open(path) as file:
            size = os.fstat(file.fileno()).st_size
            if size > limit:
                raise TooLarge(
                    f"{path} has {size} bytes; the limit is {limit}.",
                    f"{path} 有 {size} 字节，上限为 {limit}。",
                )
            return await trio.to_thread.run_sync(file.read, size)

    async def write(self, path: str, content: bytes) -> None:
        """Make or replace a file, and the folders above it. A reader never sees half of it."""
        *folders, name = self.check_writable(path)

        def write() -> None:
            self.check_room(content)
            draft = f".draft-{secrets.token_hex(8)}"
            with untrusted.folder_at(self.path, folders, create=True) as folder:
                mode = 0o755 if content.startswith(b"#!") else 0o644
                untrusted.create_file(folder, draft, content, mode)
                try:
                    os.rename(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
                except OSError:
                    os.unlink(draft, dir_fd=folder)
                    raise

        with _refusing(path):
            await trio.to_thread.run_sync(write)

    async def save(self, name: str, content: bytes) -> str:
        """Keep a new file under a safe name that is free, and return its `files/...` path."""

        def save() -> str:
            self.check_room(content)
            with untrusted.folder_at(self.path, ["files"], create=True) as folder:
                names = _names_like(name)
                while True:
                    path = f"files/{next(names)}"
                    with contextlib.suppress(FileExistsError):
                        untrusted.create_file(folder, self._split(path)[-1], content)
                        return path

        with _refusing(name):
            return await trio.to_thread.run_sync(save)

    async def list(self, path: str) -> list[Entry]:
        """The files below a folder that `read` would take, in the order of their paths."""
        above = self._split(path)

        def scan() -> list[Entry]:
            with untrusted.folder_at(self.path, above) as folder:
                found = itertools.islice(untrusted.walk(folder, above), MAX_WORKSPACE_ENTRIES)
                return [
                    Entry("/".join(parts), status.st_size, status.st_mtime)
                    for parts, status in found
                    if stat.S_ISREG(status.st_mode) and not _fault_of(parts)
                ]

        with _refusing(path):
            return sorted(await trio.to_thread.run_sync(scan), key=lambda entry: entry.path)

    def check_writable(self, path: str) -> Parts:
        parts = self._split(path)
        if len(parts) < 2 or parts[0] not in WRITABLE_FOLDERS:
            raise _refused(path, "only files under files/ and tmp/ can be written")
        return parts

    async def is_full(self, unlinked_bytes: int = 0) -> bool:
        """By its own limits, or because its user or the volume has no more room."""
        return await trio.to_thread.run_sync(self._is_full, 0, unlinked_bytes)

    async def prepare(self) -> None:
        """Lay the folder out for a command, and mend any mode that an earlier one changed."""

        def prepare() -> None:
            with untrusted.folder_at(self.path, []) as root:
                user, mode = command_user(), stat.S_IMODE(os.fstat(root).st_mode)
                if user is not None and mode & 0o005 != 0o005:
                    os.fchown(root, -1, user)
                    os.fchmod(root, mode | 0o050)
            for name in WRITABLE_FOLDERS:
                with untrusted.folder_at(self.path, [name], create=True) as folder:
                    untrusted.hand_over(folder)

        with _refusing(self.name):
            await trio.to_thread.run_sync(prepare)

    async def provide(self, folder: str, files: Mapping[str, bytes]) -> None:
        """Make a read-only folder hold just these files. Those that are right are left alone."""
        wanted = {self._split(f"{folder}/{path}"): content for path, content in files.items()}
        with _refusing(folder):
            await trio.to_thread.run_sync(self._provide, folder, wanted)

    def _provide(self, folder: str, wanted: dict[Parts, bytes]) -> None:
        # No command can put a link here, so plain paths are safe.
        folders = {parts[:depth] for parts in wanted for depth in range(1, len(parts))}
        for parts in sorted({(folder,), *folders}):
            self.path.joinpath(*parts).mkdir(exist_ok=True)
            self.path.joinpath(*parts).chmod(0o755)
        with untrusted.folder_at(self.path, [folder]) as top:
            present = dict(untrusted.walk(top, (folder,)))
        for parts in sorted(present.keys() - wanted.keys() - folders, reverse=True):
            with contextlib.suppress(FileNotFoundError):
                stale = self.path.joinpath(*parts)
                stale.rmdir() if stale.is_dir() else stale.unlink()
        for parts, content in wanted.items():
            file = self.path.joinpath(*parts)
            intact = parts in present and stat.S_IMODE(present[parts].st_mode) == 0o755
            if not intact or file.read_bytes() != content:
                draft = self.path / f".draft-{secrets.token_hex(8)}"
                draft.write_bytes(content)
                draft.chmod(0o755)
                draft.replace(file)

    def _split(self, path: str) -> Parts:
        pure = PurePosixPath(path)
        if pure.is_relative_to(self.path):  # As `pwd` shows it to a command.
            pure = pure.relative_to(self.path)
        if fault := _fault_of(pure.parts):
            raise _refused(path, fault)
        return pure.parts

    def check_room(self, content: bytes) -> None:
        if len(content) > MAX_FILE_BYTES:
            raise TooLarge(
                f"A file may have at most {MAX_FILE_BYTES} bytes.",
                f"单个文件最大 {MAX_FILE_BYTES} 字节。",
            )
        if self._is_full(len(content)):
            raise TooLarge(
                f"The workspace may hold {self.max_bytes} bytes in {MAX_WORKSPACE_ENTRIES} files, "
                f"{MAX_FOLDER_DEPTH} folders deep, and all workspaces share a limited disk. "
                "This would be too much: delete some files, or some of your conversations.",
                f"工作区最多容纳 {self.max_bytes} 字节、{MAX_WORKSPACE_ENTRIES} 个文件、"
                f"{MAX_FOLDER_DEPTH} 层文件夹，且各工作区共用有限的磁盘。此操作会超出限额："
                "请删除一些文件或对话。",
                "workspace_full",
            )

    def _is_full(self, more: int, unlinked_bytes: int = 0) -> bool:
        size, is_uncounted = measure(self.path)
        size += unlinked_bytes
        is_full = is_uncounted or size + more > self.max_bytes
        has_room = self._disk.has_room(self.name, self.user, size, 0 if is_full else more)
        return is_full or not has_room


def _fault_of(parts: Parts) -> str | None:
    if ".." in parts or any("/" in part for part in parts):
        return "it leads out of the workspace; give a path such as files/a.csv"
    if ".env" in parts:
        return "a .env file may hold secrets"
    if len(parts) > MAX_FOLDER_DEPTH:
        return f"it is more than {MAX_FOLDER_DEPTH} folders deep"
    if re.search("[\0\ud800-\udfff]", "".join(parts)):
        return "the name is not text"
    return None


def _names_like(name: str) -> Iterator[str]:
    """`a.csv`, `a-2.csv` and so on, with no folder, control character or excess length."""
    last = re.split(r"[/\\]", name)[-1]
    plain = "".join(char if char.isprintable() else "_" for char in last).strip()
    file = PurePosixPath(plain if plain.strip(".") else "file")
    stem, suffix = file.stem.encode()[:160].decode(errors="ignore"), file.suffix[:16]
    yield stem + suffix
    yield from (f"{stem}-{number}{suffix}" for number in itertools.count(2))


def _refused(path: str, reason: str) -> Refusal:
    return Forbidden(
        f"{path!r} is refused: {reason}.", f"不能使用路径 {path!r}：{reason}。", "path_refused"
    )


@contextlib.contextmanager
def _refusing(path: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise NotFound(
            f"There is no {path!r} in this session's workspace.", f"本会话的工作区中没有 {path!r}。"
        ) from None
    except OSError as error:
        raise _refused(path, error.strerror or str(error)) from None
