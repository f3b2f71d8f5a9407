"""A private view of the mounts, for what Landlock cannot do.

It lets the commands' user reach a Python under a closed home folder, and it stops changes to the
modes and times of files outside the workspace.
"""

import os
import struct
from pathlib import Path

from .libc import call

CLONE_NEWNS, CLONE_NEWUSER = 0x20000, 0x10000000
MS_BIND, MS_REC, MS_PRIVATE = 0x1000, 0x4000, 0x40000
SYS_MOUNT_SETATTR, AT_FDCWD, AT_RECURSIVE, MOUNT_ATTR_RDONLY = 442, -100, 0x8000, 1


def enter_namespace() -> None:
    user, group = os.geteuid(), os.getegid()
    call("unshare", CLONE_NEWNS | (CLONE_NEWUSER if user else 0))
    if user:
        Path("/proc/self/setgroups").write_bytes(b"deny")
        Path("/proc/self/uid_map").write_bytes(b"%d %d 1" % (user, user))
        Path("/proc/self/gid_map").write_bytes(b"%d %d 1" % (group, group))
    call("mount", None, "/", None, MS_REC | MS_PRIVATE, None)


def uncover(closed: list[str], exposed: list[str]) -> None:
    """Put an empty, open folder over each closed one, and each exposed tree back in its place."""
    trees = {path: os.open(path, os.O_PATH) for path in exposed}
    for folder in closed:
        call("mount", "tmpfs", folder, "tmpfs", 0, "mode=755")
    for path, tree in trees.items():
        Path(path).mkdir(parents=True, exist_ok=True)
        call("mount", f"/proc/self/fd/{tree}", path, None, MS_BIND | MS_REC, None)


def freeze_all_but(workspace: str) -> None:
    # One mount for the whole workspace: a file cannot be renamed from one mount to another.
    call("mount", workspace, workspace, None, MS_BIND | MS_REC, None)
    _change_mount("/", AT_RECURSIVE, add=MOUNT_ATTR_RDONLY)
    _change_mount(workspace, 0, remove=MOUNT_ATTR_RDONLY)


def _change_mount(path: str, flags: int, *, add: int = 0, remove: int = 0) -> None:
    attributes = struct.pack("=4Q", add, remove, 0, 0)
    call("syscall", SYS_MOUNT_SETATTR, AT_FDCWD, path, flags, attributes, len(attributes))
