"""What `tjagent doctor` checks. Each check says what it found, or raises with the remedy."""

import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import attrs
import trio

from tjagent import localmodel
from tjagent.api.bridge import bridge_app
from tjagent.cli._trial import uses_a_result
from tjagent.contract import operations
from tjagent.localmodel.catalogue import DOWNLOADS, TINY
from tjagent.opencode.config import Endpoint, named_endpoint
from tjagent.opencode.runtime import Runtime
from tjagent.prompt.steps import prefix_of_chats
from tjagent.protocol.base import Empty
from tjagent.protocol.chat import ModelInfo
from tjagent.protocol.errors import StartupError
from tjagent.protocol.server.project import VERIFY
from tjagent.runtime.daemons import daemons
from tjagent.runtime.listening import listen, url_of
from tjagent.runtime.serving import serve
from tjagent.sandbox import chinese_font_advice, open_sandbox
from tjagent.scada.history.home import Home
from tjagent.server.server import open_server
from tjagent.service.configuration import bridge_port, check_settings, endpoint_of, opencode_setup
from tjagent.settings import Settings
from tjagent.store import open_store
from tjagent.tjwater import Credential, open_client


class Advice(Exception):
    """The service works without this, but not at its best."""


@attrs.frozen
class Doctor:
    _settings: Settings
    _project: Path | None

    def checks(self) -> list[Callable[[], Awaitable[str]]]:
        return [
            self.settings,
            self.kernel,
            self.fonts,
            self.opencode,
            self.model,
            self.server,
            self.store,
        ]

    async def settings(self) -> str:
        check_settings(self._settings)
        return f"{self._settings.agent_env}, with data in {self._settings.agent_data_dir}"

    async def kernel(self) -> str:
        async with open_sandbox(self._settings) as sandbox:
            return f"the sandbox's probe passed, on Landlock ABI {sandbox.status['landlock_abi']}"

    async def fonts(self) -> str:
        if advice := chinese_font_advice():
            raise Advice(advice)
        return "plots can carry Chinese labels"

    async def opencode(self) -> str:
        endpoint = named_endpoint(self._settings)
        if localmodel.is_local(self._settings):  # This check starts no model.
            info = ModelInfo(id="local", label="local", vision=False)
            endpoint = Endpoint(
                model=info, base_url="http://127.0.0.1:0", api_key="", context_tokens=8192
            )
        async with self._runtime(endpoint) as runtime:
            return f"{runtime.version}, with the plugin and all {len(runtime.setup.tools)} tools"

    async def model(self) -> str:
        settings, endpoint, is_tiny = self._settings, named_endpoint(self._settings), False
        async with AsyncExitStack() as stack:
            if localmodel.is_local(settings):
                found = localmodel.diagnose(settings)
                download = DOWNLOADS.get(settings.agent_model or TINY.id)
                if download and not download.path.exists():  # A check downloads no gigabytes.
                    raise Advice(f"not tried yet: {found}")
                local = await stack.enter_async_context(localmodel.open_local_model(settings))
                await local.warm(**prefix_of_chats())
                endpoint, is_tiny = endpoint_of(local), local.tiny
            runtime = await stack.enter_async_context(self._runtime(endpoint))
            is_used = await uses_a_result(runtime, is_tiny=is_tiny)
        name = runtime.setup.default_model
        if not is_used:
            raise Advice(
                f"{name} called a tool, but its answer ignored the result. "
                "`tjagent evaluate` shows how good it is."
            )
        return f"{name} called a tool, and answered from its result"

    @asynccontextmanager
    async def _runtime(self, endpoint: Endpoint | None) -> AsyncIterator[Runtime]:
        settings = self._settings
        if settings.opencode_mode == "embedded":  # Beside a running service, whose ports are taken.
            settings = settings.model_copy(update={"opencode_port": 0, "agent_bridge_port": 0})
        with (
            listen("127.0.0.1", bridge_port(settings)) as bridge,
            tempfile.TemporaryDirectory() as folder,
        ):
            runtime = Runtime(opencode_setup(settings, endpoint, url_of(bridge)), Path(folder))
            async with daemons() as nursery:
                await nursery.start(serve, bridge_app(runtime), bridge)
                nursery.start_soon(runtime.supervise)
                await runtime.wait_ready()
                yield runtime

    async def server(self) -> str:
        settings = self._settings
        async with AsyncExitStack() as stack:
            url, credential = settings.tjwater_api_base_url, None
            if url is None:
                folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
                projects = [self._project] if self._project else []
                listener, history = listen("127.0.0.1", 0), Home(folder, is_visited=True)
                own = open_server(settings, projects, folder, listener, history=history)
                server = await stack.enter_async_context(own)
                url, credential = (
                    server.url,
                    Credential(server.accounts.mint_token(), server.project_ids[0]),
                )
            elif settings.agent_token and settings.agent_project_id:
                credential = Credential(
                    settings.agent_token.get_secret_value(), settings.agent_project_id
                )
            client = await stack.enter_async_context(open_client(url, settings.tjwater_routes_file))
            if credential:
                await client.call(VERIFY, Empty(), credential)
            tried = [operation for operation in operations().values() if client.offers(operation)]
            lacking = [
                operation.name for operation in tried if not await client.has_route(operation)
            ]
        if lacking:
            raise StartupError(f"It lacks {', '.join(lacking)}. See TJWATER_ROUTES_FILE.")
        if credential is None:
            raise Advice(
                f"All {len(tried)} operations are there. Set AGENT_TOKEN and AGENT_PROJECT_ID "
                "to try a token too."
            )
        return f"project {credential.project_id}; all {len(tried)} operations are there"

    async def store(self) -> str:
        url, folder = self._settings.agent_database_url, self._settings.agent_data_dir
        await trio.Path(folder).mkdir(mode=0o700, parents=True, exist_ok=True)
        async with open_store(url.get_secret_value() if url else None, folder) as store:
            return f"{store.database.kind}, in this release's format"
