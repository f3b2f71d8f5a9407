"""What `tjagent doctor` checks. Each check says what it found, or raises with the remedy."""

import tempfile
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from pathlib import Path

import attrs
import httpx
import trio

from tjagent import localmodel
from tjagent.api.bridge import bridge_app
from tjagent.daemons import daemons
from tjagent.embedded.server import open_server
from tjagent.http import http_client
from tjagent.listening import listen, url_of
from tjagent.opencode.config import Endpoint, named_endpoint
from tjagent.opencode.runtime import Runtime
from tjagent.protocol.base import Empty
from tjagent.protocol.chat import ModelInfo
from tjagent.protocol.errors import StartupError
from tjagent.protocol.server import operations
from tjagent.protocol.server.project import VERIFY
from tjagent.sandbox import chinese_font_advice, open_sandbox
from tjagent.service.configuration import bridge_port, check_settings, opencode_setup
from tjagent.serving import serve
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
        settings, endpoint = self._settings, named_endpoint(self._settings)
        if settings.opencode_mode == "embedded":  # Beside a running service, whose ports are taken.
            settings = settings.model_copy(update={"opencode_port": 0, "agent_bridge_port": 0})
        if localmodel.is_local(settings):  # The check stops short of the model, so none is started.
            info = ModelInfo(id="local", label="local", vision=False)
            endpoint = Endpoint(
                model=info, base_url="http://127.0.0.1:0", api_key="", context_tokens=8192
            )
        with (
            listen("127.0.0.1", bridge_port(settings)) as bridge,
            tempfile.TemporaryDirectory() as folder,
        ):
            runtime = Runtime(opencode_setup(settings, endpoint, url_of(bridge)), Path(folder))
            async with daemons() as nursery:
                await nursery.start(serve, bridge_app(runtime), bridge)
                nursery.start_soon(runtime.supervise)
                await runtime.wait_ready()
        return f"{runtime.version}, with the plugin and all {len(runtime.setup.tools)} tools"

    async def model(self) -> str:
        if localmodel.is_local(self._settings):
            return localmodel.diagnose(self._settings)
        if (endpoint := named_endpoint(self._settings)) is None:
            return f"{self._settings.agent_model}, of opencode.json; `tjagent smoke` tries it"
        hello = [{"role": "user", "content": "Say hello."}]
        body = {"model": endpoint.model.id, "messages": hello, "max_tokens": 16, "stream": True}
        key = {"Authorization": f"Bearer {endpoint.api_key}"}
        try:
            async with http_client(
                endpoint.base_url, headers=key, timeout=endpoint.silence_seconds
            ) as http:
                status = (await http.post("chat/completions", json=body)).status_code
        except httpx.HTTPError as error:
            raise StartupError(
                f"No answer ({type(error).__name__}). Check AGENT_MODEL_BASE_URL."
            ) from None
        if status != 200:
            suspect = (
                "AGENT_MODEL_API_KEY" if status in (401, 403) else "AGENT_MODEL and its base URL"
            )
            raise StartupError(f"The endpoint answered {status}. Check {suspect}.")
        return f"{endpoint.model.id} answers"

    async def server(self) -> str:
        settings = self._settings
        async with AsyncExitStack() as stack:
            url, credential = settings.tjwater_api_base_url, None
            if url is None:
                folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
                projects = [self._project] if self._project else []
                own = open_server(settings, projects, folder, listen("127.0.0.1", 0))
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
