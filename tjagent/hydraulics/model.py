"""A model that is ready for the engine. Importing this loads neither the engine nor numpy."""

import contextlib
import functools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import attrs

if TYPE_CHECKING:
    from tjagent.hydraulics.engine import Engine
    from tjagent.hydraulics.network import Network


@attrs.frozen
class Model:
    """A folder, written once by `loading.prepare_model`, and never changed."""

    folder: Path

    @property
    def inp(self) -> Path:
        return self.folder / "model.inp"

    @property
    def names_file(self) -> Path:
        return self.folder / "names.json"

    @property
    def network(self) -> "Network":
        return _network(self)

    @contextlib.contextmanager
    def open(self) -> Iterator["Engine"]:
        from tjagent.hydraulics.engine import Engine
        from tjagent.hydraulics.toolkit import opened

        with opened(self.inp) as handle:
            yield Engine(handle, self.network)


@functools.lru_cache(maxsize=4)
def _network(model: Model) -> "Network":
    from tjagent.hydraulics.reading import Names, read_network
    from tjagent.hydraulics.toolkit import opened

    with opened(model.inp) as handle:
        return read_network(handle, Names(**json.loads(model.names_file.read_bytes())))
