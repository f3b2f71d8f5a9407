"""One `npm ci` brings OpenCode and the page's libraries, through the user's registry settings."""

import fcntl
import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

from tjagent.protocol.errors import StartupError
from tjagent.settings import cache_folder

MANIFEST = Path(__file__).parent


def install(manifest: Path = MANIFEST) -> Path:
    """The `node_modules` of a manifest folder's lock file, installed first if need be."""
    digest = hashlib.sha256((manifest / "package-lock.json").read_bytes()).hexdigest()
    folder = cache_folder() / f"npm-{digest[:16]}"
    finished = folder / "installed"
    if not finished.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not finished.exists():
                _run_npm(manifest, folder)
                finished.touch()
    return folder / "node_modules"


def _run_npm(manifest: Path, folder: Path) -> None:
    if shutil.which("npm") is None:
        raise StartupError("Install npm (Debian: apt install npm): it fetches OpenCode.")
    print(f"tjagent: installing npm packages into {folder} (once)", file=sys.stderr)
    for name in ("package.json", "package-lock.json"):
        shutil.copyfile(manifest / name, folder / name)
    npm = subprocess.run(
        ["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if npm.returncode:
        raise StartupError(f"`npm ci` failed; check npm's registry setting.\n{npm.stderr[-1000:]}")
