"""Loaded by Python in the sandbox, so that process pools work there.

The C library keeps their locks in /dev/shm, which the whole machine shares and the sandbox
therefore refuses. These are the same semaphores, kept in files under TMPDIR.
"""

import _multiprocessing  # type: ignore[import-not-found]
import os
from typing import Any

_FOLDER = os.environ.get("TMPDIR", "tmp")
_SEMAPHORE_BYTES = 64


def _path(name: str) -> str:
    return f"{_FOLDER}/.semaphore-{name.lstrip('/')}"


def _unlink(name: str) -> None:
    os.unlink(_path(name))  # noqa: PTH108 (importing pathlib would slow every start)


class SemLock(_multiprocessing.SemLock):  # type: ignore[misc]
    name: str | None = None

    def __new__(cls, kind: int, value: int, maxvalue: int, name: str, unlink: bool) -> Any:
        import ctypes

        lock = cls._rebuild(0, kind, maxvalue, name, os.O_CREAT | os.O_EXCL)
        ctypes.CDLL(None).sem_init(ctypes.c_void_p(lock.handle), 1, value)
        if unlink:
            _unlink(name)
            lock.name = None
        return lock

    @classmethod
    def _rebuild(cls, handle: int, kind: int, maxvalue: int, name: str, flags: int = 0) -> Any:
        import ctypes
        import mmap

        with os.fdopen(os.open(_path(name), os.O_RDWR | flags, 0o600), "r+b") as file:
            file.truncate(_SEMAPHORE_BYTES)
            memory = ctypes.c_char.from_buffer(mmap.mmap(file.fileno(), _SEMAPHORE_BYTES))
        # Given no name, it takes the handle as the semaphore's address.
        lock = super()._rebuild(ctypes.addressof(memory), kind, maxvalue, None)
        lock.name, lock.memory = name, memory
        return lock


_multiprocessing.SemLock, _multiprocessing.sem_unlink = SemLock, _unlink
