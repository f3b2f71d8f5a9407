"""The sandbox holds as root and as a user, with and without namespaces, and on older kernels."""

import os
import subprocess
import sys

import pytest

from tests.support.environment import ROOT

PYTEST = "-m pytest -q -x -p pytest_trio.plugin -p pytest_timeout -p no:cacheprovider"


def run_on(traits, *arguments, **environment):
    machine = [sys.executable, "-m", "tests.sandbox.machines", *traits.split(), "--"]
    return subprocess.run(
        [*machine, sys.executable, *arguments],
        cwd=ROOT,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )


@pytest.fixture(scope="module", autouse=True)
def long_command(open_folder):
    """Started first, so that it sleeps while the other tests work."""
    with subprocess.Popen(
        [sys.executable, "-m", "tjagent", "sandbox", "sleep 12; echo ok"],
        env=os.environ | {"TMPDIR": str(open_folder)},
        cwd=open_folder,
        stdout=subprocess.PIPE,
    ) as process:
        yield process
        process.terminate()


@pytest.mark.parametrize(
    ("traits", "abi", "suite"),
    [
        ("normal-user", 5, "refusals commands limits"),
        ("no-namespaces", 4, "refusals commands"),
        ("normal-user no-namespaces", 6, "refusals commands"),
    ],
)
def test_the_same_tests_pass_on(traits, abi, suite):
    done = run_on(
        traits,
        *PYTEST.split(),
        "--confcutdir=tests/sandbox",
        *(f"tests/sandbox/test_{name}.py" for name in suite.split()),
        PYTEST_DISABLE_PLUGIN_AUTOLOAD="1",
        TEST_LANDLOCK_ABI=str(abi),
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="only root's commands run as another user")
def test_root_with_a_closed_folder_and_no_namespaces_is_told_the_remedy(tmp_path):
    arguments = ["-m", "tjagent", "sandbox", "echo ok"]
    assert run_on("closed-home", *arguments, TMPDIR=str(tmp_path)).stdout == "ok\n"
    done = run_on("closed-home no-namespaces", *arguments, TMPDIR=str(tmp_path))
    assert (done.returncode, done.stdout) == (1, "")
    assert "cannot enter" in done.stderr and "run tjagent as a normal user" in done.stderr


def test_a_command_outlasts_the_ten_seconds_of_an_idle_trio_thread(long_command):
    assert long_command.communicate()[0] == b"ok\n"
