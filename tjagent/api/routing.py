"""The table of routes. Registration, authentication and the OpenAPI document all come from it."""

from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import attrs
import trio
from pydantic import BaseModel
from quart import Response

from tjagent.api.revocation import Admissions
from tjagent.nursery.credentials import Caller, User
from tjagent.nursery.orders import Order
from tjagent.nursery.registry import Runs
from tjagent.nursery.services import Services
from tjagent.protocol.chat import PREFIX
from tjagent.protocol.endpoint import Endpoint
from tjagent.protocol.errors import missing_scope
from tjagent.protocol.server import scopes
from tjagent.store.sessions import Session

CHAT = PREFIX


@attrs.frozen
class Api:
    """What the routes share."""

    runs: Runs
    stopping: trio.Event = attrs.Factory(trio.Event)
    open_streams: Counter[tuple[str, str]] = attrs.Factory(Counter)
    admissions: Admissions = attrs.Factory(Admissions)

    @property
    def services(self) -> Services:
        return self.runs.services


@attrs.frozen
class Call:
    """An authenticated request, or a WebSocket's command."""

    api: Api
    caller: Caller

    @property
    def services(self) -> Services:
        return self.api.services

    async def session(self, session_id: str) -> Session:
        """Raises Refusal (404) unless it is this caller's."""
        return await self.services.store.sessions.get(self.caller.owner, session_id)

    async def shared_session(self, share_id: str) -> Session:
        """Raises Refusal unless it is shared with this caller's project."""
        self.require_data()
        return await self.services.store.sessions.shared(self.caller.owner, share_id)

    def require_data(self) -> None:
        """A colleague's conversation may hold any of the project's data."""
        held = self.caller.identity.scopes if isinstance(self.caller, User) else scopes.DATA
        if lacking := [scope for scope in scopes.DATA if scope not in held]:
            raise missing_scope(lacking[0])

    async def deliver(self, session_id: str, order: Order) -> bool:
        return await self.api.runs.deliver(self.caller, await self.session(session_id), order)


Handler = TypeVar("Handler", bound=Callable[..., Awaitable[BaseModel | dict[str, Any] | Response]])


@attrs.frozen
class Route:
    endpoint: Endpoint
    handler: Callable[..., Awaitable[BaseModel | dict[str, Any] | Response]]


ROUTES: list[Route] = []


def route(method: str, path: str, **details: Any) -> Callable[[Handler], Handler]:
    """Declare a route; `details` are those of `Endpoint`, and the docstring is its summary.

    The handler gets a Call (the Api, if `access="open"`), then the validated `request` if the
    route has one, then the path's fields by name. A field called `path` may hold slashes.
    """

    def register(handler: Handler) -> Handler:
        endpoint = Endpoint(
            name=handler.__name__,
            method=method,
            path=path if path.startswith("/") else CHAT + path,
            summary=(handler.__doc__ or "").partition("\n")[0],
            **details,
        )
        ROUTES.append(Route(endpoint, handler))
        return handler

    return register
