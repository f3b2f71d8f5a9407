"""Opens and walks folders in which a command may have planted links, FIFOs or a deep tree.

Every step goes from one descriptor to the next and follows no link, so a command that is
changing the tree at that moment cannot lead the service out of it.
"""

import contextlib
import errno
import os
import stat
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from tjagent.sandbox.policy import MAX_FOLDER_DEPTH, command_user

Parts = tuple[str, ...]


@contextlib.contextmanager
def closing(descriptor: int) -> Iterator[int]:
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def folder_at(root: Path, parts: Sequence[str], *, create: bool = False) -> Iterator[int]:
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(closing(_open(None, str(root), stat.S_ISDIR, 0o700)))
        for name in parts:
            made = create and _make_folder(folder, name)
            folder = stack.enter_context(closing(_open(folder, name, stat.S_ISDIR, 0o700)))
            if made:
                hand_over(folder)
        yield folder


def file_at(root: Path, parts: Parts) -> BinaryIO:
    with folder_at(root, parts[:-1]) as folder:
        return os.fdopen(_open(folder, parts[-1], stat.S_ISREG, 0o400), "rb")


def create_file(folder: int, name: str, content: bytes, mode: int = 0o644) -> None:
    """Raises FileExistsError if anything has that name, a link included."""
    descriptor = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=folder)
    try:
        with os.fdopen(descriptor, "wb") as file:
            hand_over(descriptor)
            file.write(content)
    except OSError:
        os.unlink(name, dir_fd=folder)
        raise


def walk(folder: int, above: Parts) -> Iterator[tuple[Parts, os.stat_result]]:
    """Everything below, down to one level beyond the deepest that a workspace may have."""
    with os.scandir(folder) as entries:
        for entry in entries:
            parts = (*above, entry.name)
            # A command may have changed it meanwhile.
            with contextlib.suppress(FileNotFoundError, NotADirectoryError, PermissionError):
                status = entry.stat(follow_symlinks=False)
                yield parts, status
                if stat.S_ISDIR(status.st_mode) and len(parts) <= MAX_FOLDER_DEPTH:
                    with closing(_open(folder, entry.name, stat.S_ISDIR, 0o700)) as inner:
                        yield from walk(inner, parts)


def hand_over(descriptor: int) -> None:
    """Let commands change what the service has made."""
    if (user := command_user()) is not None:
        os.fchown(descriptor, user, user)


def _make_folder(parent: int, name: str) -> bool:
    try:
        os.mkdir(name, dir_fd=parent)
    except FileExistsError:
        return False
    return True


def _open(parent: int | None, name: str, is_kind: Callable[[int], bool], needed_mode: int) -> int:
    """Looks before it opens, so a FIFO cannot block it. Mends a mode that shuts the owner out."""
    with closing(os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=parent)) as handle:
        mode = os.fstat(handle).st_mode
        if not is_kind(mode):
            code = errno.EISDIR if stat.S_ISDIR(mode) else errno.ENOTDIR
            raise OSError(code, f"`{name}` is {_kind_of(mode)}")
        itself = Path(f"/proc/self/fd/{handle}")
        if mode & needed_mode != needed_mode:
            itself.chmod(stat.S_IMODE(mode) | needed_mode)
        return os.open(itself, os.O_RDONLY)


def _kind_of(mode: int) -> str:
    kinds = {stat.S_IFDIR: "a folder", stat.S_IFREG: "a file", stat.S_IFLNK: "a symbolic link"}
    return kinds.get(stat.S_IFMT(mode), "a pipe or a device")
