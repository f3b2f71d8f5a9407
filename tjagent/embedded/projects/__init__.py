"""The projects that the Server serves: their files, and the worker processes that read them."""

from tjagent.embedded.projects.catalog import Catalog, open_catalog
from tjagent.embedded.projects.project import Project
from tjagent.embedded.projects.snapshot import Snapshot

__all__ = ["Catalog", "Project", "Snapshot", "open_catalog"]
