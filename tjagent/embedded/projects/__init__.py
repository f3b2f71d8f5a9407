"""The projects that the Server serves: their files, and the worker processes that read them."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tjagent.embedded.projects.catalog import open_catalog
    from tjagent.embedded.projects.project import Project
    from tjagent.embedded.projects.snapshot import Snapshot

__all__ = ["Project", "Snapshot", "open_catalog"]
_MODULES = {"Project": "project", "Snapshot": "snapshot", "open_catalog": "catalog"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """On first use, so that a worker starts without importing Trio and the settings."""
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
