"""The programs that we are measured against, each in a virtual environment of its own."""

import subprocess
import sys
from pathlib import Path

from tjagent.settings import cache_folder


def python_with(name: str, *requirements: str) -> Path:
    folder = cache_folder() / f"benchmark-{name}"
    python, stamp = folder / "bin" / "python", folder / "installed"
    wanted = " ".join(requirements)
    if not stamp.exists() or stamp.read_text() != wanted:
        print(f"installing {wanted}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *requirements], check=True)
        stamp.write_text(wanted)
    return python
