"""Each action fails in the sandbox, and succeeds outside it. All targets are the test's own."""

import ctypes
import os
import secrets
import shlex
import socket
import subprocess
import sys

import pyseccomp
import pytest
import trio

from tjagent.sandbox import policy

PRELUDE = """
import ctypes, fcntl, os, resource, signal, socket
if os.geteuid() == 0:  # Outside too, it is the commands' user who tries.
    os.setresgid(10001, 10001, 10001)
    os.setresuid(10001, 10001, 10001)
def syscall(*arguments):
    if ctypes.CDLL(None, use_errno=True).syscall(*arguments) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
"""
REFUSALS = ("Permission denied", "not permitted", "Read-only file system", "cross-device link")
PTRACE_SEIZE, CLONE_NEWUSER, PR_SET_PTRACER = 0x4206, 0x10000000, 0x59616D61


def number_of(call):
    return pyseccomp.resolve_syscall(pyseccomp.Arch.NATIVE, call)


@pytest.fixture
def refused(shell, workspace):
    def check(action):
        # The `exit` keeps bash from becoming Python, which could not call setsid as the leader.
        command = shlex.join([sys.executable, "-S", "-c", PRELUDE + action]) + "; exit $?"
        inside = shell(command)
        assert inside.exit_code == 1
        assert any(text in inside.stderr.decode().splitlines()[-1] for text in REFUSALS), inside
        outside = subprocess.run(["bash", "-c", command], cwd=workspace.path, capture_output=True)
        assert outside.returncode == 0, outside.stderr

    return check


def give_to_commands(*paths):
    """So that no ordinary permission stands in their way."""
    if user := policy.command_user():
        for path in paths:
            os.chown(path, user, user)


@pytest.fixture
def outside(open_folder):
    folder = open_folder / secrets.token_hex(4)
    folder.mkdir()
    (folder / "secret").write_text("secret")
    give_to_commands(folder, folder / "secret")
    return folder


@pytest.fixture
def target():
    """A process of the same user as the commands."""
    user = policy.command_user()

    def let_anyone_trace():
        ctypes.CDLL(None).prctl(PR_SET_PTRACER, ctypes.c_long(-1), 0, 0, 0)

    with subprocess.Popen(
        ["sleep", "600"], user=user, group=user, preexec_fn=let_anyone_trace, process_group=0
    ) as process:
        yield process
        process.kill()


@pytest.mark.parametrize(
    "action",
    [
        "open('new', 'w')",
        "open('fixed', 'a')",
        "os.truncate('fixed', 0)",
        "os.link('fixed', 'files/link')",
        "os.rename('.cache', 'files/cache')",
        "open('skills/a/run.py', 'a')",
        "open('skills/a/new.py', 'w')",
    ],
)
def test_only_three_folders_of_the_workspace_are_writable(refused, workspace, action):
    trio.run(workspace.provide, "skills", {"a/run.py": b"print(1)"})
    (workspace.path / "fixed").write_text("fixed")
    paths = ("", "fixed", "skills/a", "skills/a/run.py")
    give_to_commands(*(workspace.path / path for path in paths))
    refused(action)


@pytest.mark.parametrize(
    "action",
    [
        "open('{0}/secret').read()",
        "os.listdir('{0}')",
        "open('{0}/new', 'w')",
        "os.unlink('{0}/secret')",
        "open('files/pointer').read()",
        "os.link('{0}/secret', 'files/link')",
    ],
)
def test_files_outside_are_out_of_reach(refused, workspace, outside, action):
    (workspace.path / "files/pointer").symlink_to(outside / "secret")
    refused(action.format(outside))


def test_another_sessions_files_are_out_of_reach(refused, workspaces):
    other = trio.run(workspaces.open, None)
    trio.run(other.prepare)
    refused(f"open('{other.path}/{trio.run(other.save, 'a.txt', b'a')}').read()")


def test_a_python_environment_is_read_only(refused, shell, outside, monkeypatch):
    trees = [*policy.python_trees(), outside]
    monkeypatch.setattr(policy, "python_trees", lambda: trees)
    assert shell(f"cat {outside}/secret").stdout == b"secret"
    refused(f"open('{outside}/secret', 'a')")


def test_modes_and_times_of_files_outside_stay(shell, open_folder):
    file = open_folder / "ours"
    file.touch(0o644)
    before = file.stat()
    command = f"chmod 666 {file}; touch -c -d 2001-01-01 {file}"
    shell(command)
    assert (file.stat().st_mode, file.stat().st_mtime) == (before.st_mode, before.st_mtime)
    subprocess.run(["bash", "-c", command], check=True)
    assert file.stat().st_mode != before.st_mode and file.stat().st_mtime != before.st_mtime


@pytest.mark.parametrize(
    ("family", "kind", "address"),
    [
        ("AF_INET", "SOCK_STREAM", ("127.0.0.1", 0)),
        ("AF_INET", "SOCK_DGRAM", ("127.0.0.1", 0)),
        ("AF_UNIX", "SOCK_STREAM", "{}/socket"),
        ("AF_UNIX", "SOCK_STREAM", "\0{}"),
    ],
)
def test_a_listener_cannot_be_reached(refused, outside, family, kind, address):
    with socket.socket(getattr(socket, family), getattr(socket, kind)) as listener:
        listener.bind(address.format(outside) if isinstance(address, str) else address)
        give_to_commands(*outside.iterdir())
        if kind == "SOCK_STREAM":
            listener.listen()
        refused(
            f"socket.socket(socket.{family}, socket.{kind}).connect({listener.getsockname()!r})"
        )


@pytest.mark.parametrize("kind", ["SOCK_DGRAM", "SOCK_RAW"])
def test_a_socket_pair_cannot_send_outside(refused, outside, kind):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(f"{outside}/socket")
        give_to_commands(outside / "socket")
        refused(f"socket.socketpair(type=socket.{kind})[0].sendto(b'x', '{outside}/socket')")


@pytest.mark.parametrize(
    "action",
    [
        "socket.socket(socket.AF_INET6)",
        "socket.socket(socket.AF_NETLINK, socket.SOCK_RAW)",
        "os.setsid()",
        "os.setpgid(0, 0)",
    ],
)
def test_no_other_socket_can_be_made_and_the_group_cannot_be_left(refused, action):
    refused(action)


@pytest.mark.parametrize(
    "action",
    [
        "os.kill({0}, signal.SIGCONT)",
        "os.killpg({0}, signal.SIGCONT)",
        "signal.pidfd_send_signal(os.pidfd_open({0}), signal.SIGCONT)",
        "fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, {0})",
        "open('/proc/{0}/cmdline').read()",
        "open('/proc/{0}/environ').read()",
        "resource.prlimit({0}, resource.RLIMIT_CORE)",
        "os.setpriority(os.PRIO_PROCESS, {0}, 19)",
        "os.sched_setaffinity({0}, os.sched_getaffinity(0))",
    ],
)
def test_another_process_cannot_be_signalled_or_inspected(refused, target, action):
    refused(action.format(target.pid))


def test_raw_calls_cannot_reach_another_process(refused, target):
    pid = target.pid
    refused(f"syscall({number_of('tgkill')}, {pid}, {pid}, signal.SIGCONT)")
    # The kernel ignores the upper half of this argument.
    refused(f"syscall({number_of('kill')}, ctypes.c_long({pid + 2**32}), signal.SIGCONT)")
    refused(f"syscall({number_of('ptrace')}, {PTRACE_SEIZE}, {pid}, None, None)")


def test_a_command_cannot_signal_its_keeper(shell):
    assert b"not permitted" in shell("kill -CONT $PPID").stderr


def test_no_namespace_can_be_made(refused):
    if subprocess.run(["unshare", "--user", "true"], capture_output=True).returncode:
        pytest.skip("this machine allows none outside the sandbox either")
    refused(f"syscall({number_of('unshare')}, {CLONE_NEWUSER})")


def test_roots_commands_have_a_user_of_their_own(shell):
    ids = shell("id -u; id -g").stdout.split()
    if os.geteuid() == 0:
        assert ids == [b"10001", b"10001"] and shell("id -G").stdout == b"10001\n"
        assert b"PermissionError" in shell("python -S -c 'import os; os.setuid(0)'").stderr
    else:
        assert ids == [b"%d" % os.geteuid(), b"%d" % os.getegid()]


def test_nothing_of_the_service_is_inherited(shell, workspace):
    names = {line.partition("=")[0] for line in shell("env").stdout.decode().splitlines()}
    assert names - {"PWD", "SHLVL", "_"} == set(policy.environment(workspace.path))
    list_open = "for n in {0..99}; do [ -e /proc/self/fd/$n ] && echo $n; done"
    assert shell(list_open).stdout.split() == [b"0", b"1", b"2"]
