"""The policy on files, as a Landlock ruleset."""

import ctypes
import os
from pathlib import Path

from landlock import FSAccess, landlock_abi_version, plumbing

from tjagent.sandbox import policy
from tjagent.sandbox.untrusted import closing

MINIMUM_ABI = 4
SIGNAL_SCOPE_ABI = 6

_SCOPE_SIGNAL = 2
_RULE_PATH_BENEATH = 1
_READ = FSAccess.EXECUTE | FSAccess.READ_FILE | FSAccess.READ_DIR
_FOR_FILES = FSAccess.READ_FILE | FSAccess.WRITE_FILE
_DELETE = FSAccess.REMOVE_FILE | FSAccess.REMOVE_DIR | FSAccess.TRUNCATE
_WRITE = (
    FSAccess.WRITE_FILE
    | FSAccess.MAKE_REG
    | FSAccess.MAKE_DIR
    | FSAccess.MAKE_SYM
    | FSAccess.MAKE_FIFO
    | FSAccess.REFER
)


def kernel_abi() -> int:
    """0 where the kernel has no Landlock."""
    ctypes.set_errno(0)  # The package judges each call by errno, and never clears it.
    try:
        return int(landlock_abi_version())
    except (OSError, ValueError):  # The second is its own fault in describing the first.
        return 0


def build_ruleset(abi: int, workspace: Path, *, delete_only: bool) -> int:
    """A descriptor, which the caller closes."""
    ruleset = _create(abi)
    try:
        for path in (*policy.readable_paths(), workspace):
            _allow(ruleset, path, _READ)
        for device in policy.WRITABLE_DEVICES:
            _allow(ruleset, Path(device), _READ | _WRITE)
        for name in policy.WRITABLE_FOLDERS:
            _allow(ruleset, workspace / name, _DELETE if delete_only else _DELETE | _WRITE)
    except OSError:
        os.close(ruleset)
        raise
    return ruleset


def _create(abi: int) -> int:
    # The package's own structure ends before the scopes. The network is left to seccomp.
    rights = FSAccess.all() if abi >= 5 else FSAccess.all() & ~FSAccess.IOCTL_DEV
    fields = (ctypes.c_uint64 * 3)(rights, 0, _SCOPE_SIGNAL if abi >= SIGNAL_SCOPE_ABI else 0)
    pointer = ctypes.cast(fields, ctypes.POINTER(plumbing.RulesetAttr))
    ctypes.set_errno(0)
    return int(plumbing.get_create_ruleset()(pointer, ctypes.sizeof(fields), 0))


def _allow(ruleset: int, path: Path, rights: FSAccess) -> None:
    if not path.is_dir():
        rights &= _FOR_FILES
    with closing(os.open(path, os.O_PATH)) as handle:
        rule = plumbing.PathBeneathAttr(rights, handle)
        ctypes.set_errno(0)
        plumbing.get_add_rule()(ruleset, _RULE_PATH_BENEATH, ctypes.byref(rule), 0)
