"""The Server that a command with no model asks: the configured one, or a private one."""

from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from tjagent.cli._shared import history_beside, own_credential, own_data_folder, private
from tjagent.runtime.listening import listen
from tjagent.server.server import open_server
from tjagent.settings import load_settings
from tjagent.tjwater import Credential, ServerClient, open_client


@asynccontextmanager
async def reach_server(
    project: Path | None,
) -> AsyncIterator[tuple[ServerClient, Callable[[], Credential]]]:
    """With what makes a credential, since one may expire before the block ends."""
    settings = load_settings()
    async with AsyncExitStack() as stack:
        server, url, routes = None, settings.tjwater_api_base_url, settings.tjwater_routes_file
        if project or url is None:
            folder = stack.enter_context(own_data_folder(settings))
            own = open_server(
                private(settings, folder),
                [project] if project else [],
                folder,
                listen("127.0.0.1", 0),
                history=history_beside(settings),
            )
            server = await stack.enter_async_context(own)
            url, routes = server.url, None
        client = await stack.enter_async_context(open_client(url, routes))
        yield client, lambda: own_credential(settings, server)
