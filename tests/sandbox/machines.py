"""Runs a program as it would run on another kind of machine.

python -m tests.sandbox.machines [normal-user] [no-namespaces] [closed-home] -- PROGRAM...
"""

import errno
import os
import sys

import pyseccomp

from tests.support.environment import ROOT
from tjagent.sandbox import policy
from tjagent.sandbox.launcher import mounts
from tjagent.sandbox.runner import closed_folders

NOBODY = 65534


def main(traits, program):
    if os.geteuid() == 0 and "closed-home" not in traits:
        hidden = closed_folders([*policy.python_trees(), ROOT])
        if hidden:
            mounts.enter_namespace()
            mounts.uncover(sorted(set(map(str, hidden.values()))), sorted(map(str, hidden)))
    if os.geteuid() == 0 and "normal-user" in traits:
        os.setgroups([])
        os.setresgid(NOBODY, NOBODY, NOBODY)
        os.setresuid(NOBODY, NOBODY, NOBODY)
    if "no-namespaces" in traits:  # The way of Docker's default profile.
        rules = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
        rules.add_rule(pyseccomp.ERRNO(errno.EPERM), "unshare")
        rules.load()
    os.execv(program[0], program)


if __name__ == "__main__":
    split = sys.argv.index("--")
    main(sys.argv[1:split], sys.argv[split + 1 :])
