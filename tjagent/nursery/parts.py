"""What every run shares, and what each is started with."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, Protocol

import attrs
import trio

from tjagent.attachments import Images
from tjagent.opencode.runtime import Runtime
from tjagent.protocol.base import Json, Language
from tjagent.protocol.events import Done, Error, Part, TextPart
from tjagent.protocol.permissions import Rule
from tjagent.protocol.server.project import Identity
from tjagent.sandbox import Sandbox, Workspace, Workspaces
from tjagent.settings import Settings
from tjagent.store import Store
from tjagent.store.sessions import Owner, Session
from tjagent.tjwater import Credential, ServerClient

if TYPE_CHECKING:
    from tjagent.nursery.run import Run


@attrs.frozen
class OwnModel:
    """The model that the service itself runs, on a CPU, where each token of a prompt counts."""

    id: str
    tiny: bool  # It needs worked examples, few tools and short results.
    warmed: trio.Event = attrs.Factory(trio.Event)


@attrs.frozen(kw_only=True)
class Parts:
    settings: Settings
    store: Store
    images: Images
    runtime: Runtime
    server: ServerClient
    workspaces: Workspaces
    sandbox: Sandbox
    rules: Sequence[Rule]
    replica_url: str  # Where other replicas reach this one.
    local_model: OwnModel | None

    async def workspace_of(self, session: Session) -> Workspace:
        """Made if need be. Of several that are made at once, on any replica, one is kept."""
        workspace = await self.workspaces.open(session.workspace)
        if workspace.name == session.workspace:
            return workspace
        kept = await self.store.sessions.replace_workspace(session, workspace.name)
        if kept == workspace.name:
            return workspace
        await self.workspaces.remove(workspace.name)
        return await self.workspace_of(attrs.evolve(session, workspace=kept))


@attrs.frozen
class User:
    """A caller whom the Server has verified."""

    identity: Identity
    credential: Credential

    @property
    def owner(self) -> Owner:
        return Owner("server", self.identity.user_id, self.identity.project_id)


@attrs.frozen
class Developer:
    """A caller with no credential, in development mode. The Server does not know them."""

    owner: Owner
    network: str


Caller = User | Developer


class WorkOrder(Protocol):
    """What a background run answers to."""

    @property
    def ids(self) -> Json: ...

    async def keep_lease(self, run: "Run") -> None:
        """A child of the run's nursery. Calls `run.stop` if the lease is lost."""

    async def renew(self, run: "Run", credential: Credential) -> None:
        """Take a worker's new token. Raises Refusal unless the Server shows the run as active."""

    async def beat(self, run: "Run") -> bool:
        """One heartbeat, and whether it arrived. Stops the run if the lease is lost."""

    async def report(self, run: "Run", ending: Done | Error) -> None:
        """Part of the run's ending: shielded, and limited in time."""


@attrs.frozen(kw_only=True)
class Ask:
    """What a caller wants of a run."""

    message: Sequence[Part]
    language: Language
    model: str | None = None
    approval_mode: Literal["request", "always"] = "request"
    capabilities: frozenset[str] = frozenset()
    actions: frozenset[str] | None = None  # The frontend actions that the client has; None: all.
    work_order: WorkOrder | None = None

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.message if isinstance(part, TextPart))
