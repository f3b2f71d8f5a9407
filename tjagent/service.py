"""Builds the service's parts, and runs them in one root nursery."""

import secrets
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import attrs
import structlog
import trio

from tjagent import npm
from tjagent.api.app import build_app
from tjagent.api.bridge import bridge_app
from tjagent.api.monitoring import serve_metrics
from tjagent.api.routing import Api
from tjagent.attachments import open_images
from tjagent.clients.worker import open_worker
from tjagent.datafolder import take_seat
from tjagent.embedded.call import Server
from tjagent.embedded.server import open_server
from tjagent.http import is_loopback
from tjagent.localmodel import is_local, open_local_model
from tjagent.nursery.ownership import keep_lease
from tjagent.nursery.parts import OwnModel, Parts
from tjagent.nursery.prompting import prefix_of_chats
from tjagent.nursery.table import Runs
from tjagent.opencode.config import Endpoint, Setup, named_endpoint, read_operator_config
from tjagent.opencode.runtime import Runtime
from tjagent.protocol.chat import ModelInfo
from tjagent.protocol.errors import Refusal, StartupError
from tjagent.sandbox import Workspaces, open_sandbox
from tjagent.serving import listen, serve, url_of
from tjagent.settings import Settings
from tjagent.store import open_store
from tjagent.store.sessions import now_ms
from tjagent.tjwater import open_client
from tjagent.tools import all_tools

CLIENT_MODE_BRIDGE_PORT = 8789
LOCAL_MODEL_SILENCE_SECONDS = 600  # On a CPU, reading a cold prompt can take minutes.
log = structlog.get_logger()


@attrs.frozen
class Service:
    url: str
    embedded: Server | None
    runs: Runs


@asynccontextmanager
async def open_service(settings: Settings, projects: Sequence[Path] = ()) -> AsyncIterator[Service]:
    """Serve until the block ends, then drain the runs and stop. Raises StartupError."""
    check_settings(settings, projects)
    data_dir = settings.agent_data_dir
    operator = read_operator_config(settings)
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        listener = stack.enter_context(listen(settings.agent_host, settings.agent_port))
        bridge = stack.enter_context(listen("127.0.0.1", bridge_port(settings)))
        database_url = settings.agent_database_url
        is_replica = bool(database_url and settings.tjwater_api_base_url)
        seat = stack.enter_context(take_seat(data_dir, shared=is_replica))
        node_modules = await trio.to_thread.run_sync(npm.install)
        endpoint, local_model = await _model_endpoint(settings, stack)

        # OpenCode is the slowest to start, so the rest is made meanwhile.
        root = await enter(_daemons())
        runtime = Runtime(
            opencode_setup(settings, endpoint, url_of(bridge)), seat.folder / "opencode"
        )
        root.start_soon(runtime.supervise)
        await root.start(serve, bridge_app(runtime), bridge)

        embedded = None
        if (server_url := settings.tjwater_api_base_url) is None:
            private = listen("127.0.0.1", settings.tjwater_server_port)
            embedded = await enter(open_server(settings, projects, data_dir, private))
            server_url = embedded.url
        store_url = database_url.get_secret_value() if database_url else None
        store = await enter(open_store(store_url, data_dir, seat.replica))
        parts = Parts(
            settings=settings,
            store=store,
            images=await enter(open_images(settings, store.database)),
            runtime=runtime,
            server=await enter(open_client(server_url, settings.tjwater_routes_file)),
            workspaces=Workspaces(
                settings.conversation_workspace_root, settings.sandbox_max_workspace_bytes
            ),
            sandbox=await enter(open_sandbox(settings)),
            rules=operator.permissions,
            replica_url=_replica_url(settings, listener),
            local_model=local_model,
        )
        if database_url:
            await parts.store.leases.release(seat.predecessor)
        if cut_off := await parts.store.log.recover():
            log.warning("ended the runs that a crash cut off", count=cut_off)
        root.start_soon(parts.images.sweep)
        if days := settings.agent_workspace_retention_days:
            root.start_soon(_expire_workspaces, parts, days)
        await runtime.wait_ready()

        runs = await enter(_serving(parts, listener, node_modules))
        if embedded and settings.agent_builtin_worker:
            worker = await enter(open_worker(url_of(listener), embedded.worker_token))
            (await enter(_daemons())).start_soon(worker.work, embedded.project_ids)
        yield Service(url_of(listener), embedded, runs)


def check_settings(settings: Settings, projects: Sequence[Path] = ()) -> None:
    """Raises StartupError for settings that cannot work together."""
    if settings.agent_env == "development" and not is_loopback(settings.agent_host):
        raise StartupError("AGENT_ENV=development needs no credential, so --host must be loopback.")
    if projects and settings.tjwater_api_base_url:
        raise StartupError("--project is for the embedded Server, but TJWATER_API_BASE_URL is set.")
    for origin in settings.agent_allowed_origins:
        if urlsplit(origin).path.strip("/") or "://" not in origin:
            raise StartupError(
                f"AGENT_ALLOWED_ORIGINS: {origin!r} is not like https://host[:port]."
            )
    root, theirs = (
        settings.conversation_workspace_root.absolute(),
        settings.tjwater_agent_workspace_root,
    )
    if theirs and not (theirs.is_absolute() and theirs.resolve() == root.resolve()):
        raise StartupError(f"TJWATER_AGENT_WORKSPACE_ROOT must be {root}, the workspace root.")
    if settings.opencode_mode == "client":
        needed = ("opencode_client_base_url", "opencode_client_password", "agent_internal_token")
        if missing := [name.upper() for name in needed if getattr(settings, name) is None]:
            raise StartupError(f"OPENCODE_MODE=client needs {' and '.join(missing)}.")
        if is_local(settings):
            raise StartupError("OPENCODE_MODE=client needs a hosted model in AGENT_MODEL.")


def bridge_port(settings: Settings) -> int:
    """An OpenCode that we did not start must be told the port beforehand."""
    in_client_mode = settings.opencode_mode == "client"
    return settings.agent_bridge_port or (CLIENT_MODE_BRIDGE_PORT if in_client_mode else 0)


def opencode_setup(settings: Settings, endpoint: Endpoint | None, bridge_url: str) -> Setup:
    token = settings.agent_internal_token
    return Setup(
        settings=settings,
        endpoint=endpoint,
        providers=read_operator_config(settings).providers,
        tools=[name for name, tool in all_tools().items() if tool.for_model],
        bridge_url=bridge_url,
        internal_token=token.get_secret_value() if token else secrets.token_urlsafe(32),
    )


async def _model_endpoint(
    settings: Settings, stack: AsyncExitStack
) -> tuple[Endpoint | None, OwnModel | None]:
    """The endpoint, unless the model is one of opencode.json; and the model, if we run it."""
    if not is_local(settings):
        return named_endpoint(settings), None
    local = await stack.enter_async_context(open_local_model(settings))
    endpoint = Endpoint(
        model=ModelInfo(id=local.id, label=local.label, vision=local.vision, notice=local.notice),
        base_url=local.base_url,
        api_key=local.api_key,
        context_tokens=local.context_tokens,
        silence_seconds=LOCAL_MODEL_SILENCE_SECONDS,
        body=local.body,
    )
    own = OwnModel(local.id, local.tiny)

    async def warm() -> None:
        await local.warm(**prefix_of_chats(local.tiny))
        own.warmed.set()

    (await stack.enter_async_context(_daemons())).start_soon(warm)
    return endpoint, own


@asynccontextmanager
async def _serving(
    parts: Parts, listener: socket.socket, node_modules: Path
) -> AsyncIterator[Runs]:
    """Runs end before the routes do, so that every open stream gets its terminal event."""
    async with _daemons() as daemons, trio.open_nursery() as nursery:
        api = Api(Runs(parts, nursery))
        if parts.settings.agent_database_url:
            await daemons.start(keep_lease, api.runs)
        await daemons.start(serve_metrics, api)
        await nursery.start(serve, build_app(api, node_modules), listener, api.stopping)
        yield api.runs
        await api.runs.drain(parts.settings.agent_drain_seconds)
        api.stopping.set()
        nursery.cancel_scope.relative_deadline = 3


@asynccontextmanager
async def _daemons() -> AsyncIterator[trio.Nursery]:
    async with trio.open_nursery() as nursery:
        yield nursery
        nursery.cancel_scope.cancel()


def _replica_url(settings: Settings, listener: socket.socket) -> str:
    """Where a replica listens on every address, the others are given that of its host's name."""
    if settings.agent_replica_url:
        return settings.agent_replica_url
    if settings.agent_database_url and settings.agent_host in ("0.0.0.0", "::"):
        with suppress(OSError):
            address = socket.gethostbyname(socket.gethostname())
            return f"http://{address}:{listener.getsockname()[1]}"
    return url_of(listener)


async def _expire_workspaces(parts: Parts, days: float) -> None:
    while True:
        try:
            in_use = await parts.store.sessions.workspaces_in_use(now_ms() - int(days * 86_400_000))
            await parts.workspaces.expire(days, in_use)
        except (Refusal, OSError) as error:
            log.warning("old workspaces were not removed", cause=str(error))
        await trio.sleep(min(3600, days * 86_400))
