"""What people and models expect of a shell still works in the sandbox."""

import shlex
import sys

import pytest
import trio


def python(code):
    return shlex.join(["python", "-c", code])


POOL = """
import concurrent.futures, multiprocessing
context = multiprocessing.get_context({!r})
with context.Pool(2) as pool:
    print(pool.map(abs, [-1, -2]))
with concurrent.futures.ProcessPoolExecutor(2, context) as pool:
    print(pool.submit(abs, -3).result())
"""
ASYNCIO = """
import asyncio, time
async def main():
    await asyncio.to_thread(time.sleep, 0.01)
    await (await asyncio.create_subprocess_exec("echo", "ok")).wait()
asyncio.run(main())
"""
SUBPROCESS_TIMEOUT = """
import subprocess
try:
    subprocess.run(["sleep", "600"], timeout=0.01)
except subprocess.TimeoutExpired:
    print("ok")
"""
SQLITE = """
import sqlite3
database = sqlite3.connect("files/a.db")
print(*database.execute("pragma journal_mode=wal").fetchone())
database.execute("create table a (b)")
"""

WORKS = {
    "devices": ("echo x >/dev/null; head -c 8 /dev/urandom | wc -c; echo y >/dev/stdout", "8\ny\n"),
    "stderr by name": ("exec 2>&1; echo y >/dev/stderr", "y\n"),
    "mktemp": ("dirname $(realpath --relative-to . $(mktemp -d))", "tmp\n"),
    "tee": ("exec > >(tee tmp/log) 2>&1; echo done", "done\n"),
    "broken pipe": ("yes | head -1", "y\n"),
    "here-document": ("cat <<END\nok\nEND", "ok\n"),
    "substitution": ("cat <(echo ok)", "ok\n"),
    "spilling sort": ("seq 50000 | sort -rn -S 64k | sed -n 1p", "50000\n"),
    "job kill": ("sleep 600 & kill -9 %1; wait 2>/dev/null; echo ok", "ok\n"),
    "timeout": ("timeout 0.01 sleep 600; echo $?", "124\n"),
    "copies": ("cd tmp; touch a; cp -p a b; tar cf c b; rm b; tar xf c; ls", "a\nb\nc\n"),
    "no input": ("cat; echo ok", "ok\n"),
    "a leading dash": ("-x 2>/dev/null; echo $?", "127\n"),
    "rename": ("touch tmp/a; " + python("import os; os.rename('tmp/a', 'files/a')"), ""),
    "our python": (python("import sys; print(sys.prefix)"), f"{sys.prefix}\n"),
    "the user": (
        python("import getpass, os; print(getpass.getuser(), os.cpu_count() > 0)"),
        "sandbox True\n",
    ),
    "asyncio": (python(ASYNCIO), "ok\n"),
    "subprocess timeout": (python(SUBPROCESS_TIMEOUT), "ok\n"),
    "fork pool": (python(POOL.format("fork")), "[1, 2]\n3\n"),
    "spawn pool": (python(POOL.format("spawn")), "[1, 2]\n3\n"),
    "sqlite": (python(SQLITE), "wal\n"),
    "posix_fallocate": (
        python("import os; os.posix_fallocate(os.open('tmp/a', os.O_CREAT | os.O_RDWR), 0, 9)")
        + "; wc -c <tmp/a",
        "9\n",
    ),
}


@pytest.mark.parametrize("name", WORKS)
def test_it_works(shell, name):
    command, expected = WORKS[name]
    outcome = shell(command)
    assert (outcome.stdout.decode(), outcome.stderr.decode()) == (expected, "")
    assert (outcome.exit_code, outcome.stop) == (0, None)


def test_the_exit_status_is_as_a_shell_gives_it(shell):
    assert shell("exit 7").exit_code == 7
    assert shell("kill -TERM $$").exit_code == 143


def test_a_command_can_change_what_the_service_wrote(shell, workspace):
    trio.run(workspace.write, "files/a/run", b"#!/bin/sh\necho ok\n")
    outcome = shell("files/a/run && echo >>files/a/run && touch files/a/b && rm -r files/a")
    assert (outcome.stdout, outcome.exit_code) == (b"ok\n", 0)


def test_modes_that_a_command_broke_are_mended(shell, workspace):
    shell("mkdir files/a; echo ok >files/a/b; chmod 000 files/a/b files/a files tmp . 2>/dev/null")
    assert trio.run(workspace.read, "files/a/b") == b"ok\n"
    assert shell("touch files/c tmp/c").exit_code == 0


def test_a_very_deep_and_closed_tree_is_removed(shell, workspace, workspaces):
    dig = "import os\nos.chdir('tmp')\nfor _ in range(1200): os.mkdir('deep'); os.chdir('deep')"
    assert shell(python(dig + "\nos.chmod('..', 0)")).stop == "workspace_limit"
    assert trio.run(workspace.list, "tmp") == []
    trio.run(workspaces.remove, workspace.name)
    assert not workspace.path.exists()
