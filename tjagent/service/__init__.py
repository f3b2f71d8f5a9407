"""Builds the service's parts, and runs them in one root nursery."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from tjagent.service.configuration import check_settings
from tjagent.service.groundwork import lay_groundwork
from tjagent.settings import Settings

if TYPE_CHECKING:
    from tjagent.scada.history.home import Home
    from tjagent.service.assembly import Service


@asynccontextmanager
async def open_service(
    settings: Settings, projects: Sequence[Path] = (), history: "Home | None" = None
) -> AsyncIterator["Service"]:
    """Serve until the block ends, then drain the runs and stop. Raises StartupError."""
    check_settings(settings, projects)
    async with lay_groundwork(settings) as groundwork:
        # These imports take as long as OpenCode does to start, so the two go side by side.
        from tjagent.service.assembly import assemble

        async with assemble(settings, projects, groundwork, history) as service:
            yield service
