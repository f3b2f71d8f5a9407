"""The sample town: a synthetic project, made by seeded code in the user's cache folder."""

import hashlib
from pathlib import Path

from tjagent.settings import cache_folder

ID = "sample-town"
GENERATE_JOB = f"{__name__}.writing:generate"


def folder() -> Path:
    """Where this release's town is, once a Server or `tjagent check` has made it."""
    code = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    return cache_folder().absolute() / "sample" / hashlib.sha256(code).hexdigest()[:12] / ID
