"""The engine's copy of a project's model: made once for each version of the file, then shared."""

import contextlib
import fcntl
import functools
import hashlib
import itertools
import json
import shutil
import time
from pathlib import Path
from typing import TYPE_CHECKING

from tjagent.embedded.tables import Finding, bad_file, decode_text
from tjagent.hydraulics.model import Model
from tjagent.protocol.errors import Refusal

if TYPE_CHECKING:
    from tjagent.embedded.projects.snapshot import Snapshot

MAX_MODEL_BYTES = 256 * 1024**2
# A job that began on an earlier version of the file may still be reading its copy.
OUTDATED_AFTER_S = 24 * 3600
_REMARKS = "remarks.json"
_READERS = ("hydraulics/inp.py", "hydraulics/loading.py", "embedded/tables.py")


def read_model(path: Path) -> bytes:
    if not path.is_file() or path.stat().st_size > MAX_MODEL_BYTES:
        text = f"A model must be an ordinary file of at most {MAX_MODEL_BYTES >> 20} MiB."
        raise bad_file(path.name, text)
    return path.read_bytes()


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:24]


def is_prepared(snapshot: "Snapshot") -> bool:
    return _folder(snapshot).exists()


def prepared(snapshot: "Snapshot") -> Model:
    """Raises Refusal."""
    folder = _folder(snapshot)
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        # One worker prepares while the others wait. The kernel frees a killed one's lock.
        with (snapshot.cache / "models.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not folder.exists():
                _remove_outdated(folder.parent)
                _prepare(snapshot, folder)
    return Model(folder)


def findings(snapshot: "Snapshot") -> list[Finding]:
    remarks = json.loads((prepared(snapshot).folder / _REMARKS).read_bytes())
    return [Finding("assumed", snapshot.inp.name, text, line) for text, line in remarks]


def _folder(snapshot: "Snapshot") -> Path:
    basis = (snapshot.model_digest, snapshot.settings.encoding, _readers_digest())
    return snapshot.cache / "models" / digest_of(repr(basis).encode())


@functools.cache
def _readers_digest() -> str:
    """A release that reads models differently must not use what an earlier one prepared."""
    return digest_of(b"".join((Path(__file__).parents[2] / name).read_bytes() for name in _READERS))


def _prepare(snapshot: "Snapshot", folder: Path) -> None:
    from tjagent.hydraulics.loading import BadModel, prepare_model

    unfinished = folder.with_name("unfinished")
    unfinished.mkdir(exist_ok=True)
    try:
        _, remarks = prepare_model(_text(snapshot), unfinished)
    except BadModel as error:
        raise bad_file(snapshot.inp.name, error.remark.text, error.remark.line) from None
    (unfinished / _REMARKS).write_text(json.dumps([(r.text, r.line) for r in remarks]))
    unfinished.rename(folder)


def _text(snapshot: "Snapshot") -> str:
    name, data = snapshot.inp.name, b""
    with contextlib.suppress(FileNotFoundError):
        data = read_model(snapshot.inp)
    if digest_of(data) != snapshot.model_digest:
        raise Refusal(409, "file_changing", f"{name} is being written to. Try again.")
    try:
        return decode_text(data, snapshot.settings.encoding)
    except ValueError:
        text = (
            "It is not an EPANET model in text form. In EPANET, use File > Export > Network. "
            "If it is one, save it as UTF-8, or set `encoding` in project.toml."
        )
        raise bad_file(name, text) from None


def _remove_outdated(root: Path) -> None:
    """Keeps the copy in use until now, and any other that was replaced only lately."""
    folders = sorted((path.stat().st_mtime, path) for path in root.iterdir())
    for (_, folder), (replaced_at, _) in itertools.pairwise(folders):
        if time.time() - replaced_at > OUTDATED_AFTER_S:
            shutil.rmtree(folder)
