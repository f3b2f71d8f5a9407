"""A short, seeded soak. scripts/soak runs some hundreds of faults."""

import subprocess
import sys

import pytest

from tests.support.environment import ROOT
from tests.support.postgres import postgres_program


@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    "flags",
    [
        "--rig single --faults 6",
        "--rig replicas --faults 2 --only kill_service --only restart_postgres",
        "--rig feeds --faults 5",
    ],
)
def test_faults_lose_nothing(flags):
    if "single" not in flags:
        postgres_program("initdb")
    command = [sys.executable, "-m", "tests.production.soak", "--users", "2", *flags.split()]
    soak = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert soak.returncode == 0, soak.stdout + soak.stderr
