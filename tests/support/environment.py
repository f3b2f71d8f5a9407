"""What the tests need from the machine. A user's run skips without it; CI fails."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PUBLIC_DATA = ROOT.parent / "shared" / "data"


def require(available, reason):
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def public_data(name):
    require(PUBLIC_DATA.is_dir(), "the public networks are not in ../shared/data")
    return PUBLIC_DATA / name


def program(name, package):
    path = shutil.which(name)
    require(path, f"{name} is not installed (Debian: apt install {package})")
    return path
