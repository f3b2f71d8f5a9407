"""What every run shares."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence

import attrs

from tjagent.attachments import Images
from tjagent.nursery.credentials import Caller, User, lacking_scope, may_use
from tjagent.opencode.runtime import Runtime
from tjagent.prompt.offer import offered_tools
from tjagent.prompt.past import Pasts
from tjagent.prompt.steps import OwnModel
from tjagent.protocol.permissions import Rule
from tjagent.protocol.server.feeds import FeedLag
from tjagent.sandbox import Sandbox, Workspace, Workspaces
from tjagent.settings import Settings
from tjagent.store import Store
from tjagent.store.sessions import Owner, Session
from tjagent.tjwater import ServerClient
from tjagent.tools.definition import AnyTool, Setting


@attrs.frozen(kw_only=True)
class Services:
    settings: Settings
    store: Store
    pasts: Pasts
    images: Images
    runtime: Runtime
    server: ServerClient
    workspaces: Workspaces
    sandbox: Sandbox
    rules: Sequence[Rule]
    replica_url: str  # Where other replicas reach this one.
    local_model: OwnModel | None
    # By project. A Server of its own shows them itself.
    feed_lags: Callable[[], Awaitable[Mapping[str, Sequence[FeedLag]]]] | None = None

    def tools_for(
        self,
        caller: Caller,
        *,
        in_task: bool = False,
        capabilities: Collection[str] = (),
        actions: Collection[str] | None = None,
    ) -> dict[str, AnyTool]:
        def is_permitted(tool: AnyTool) -> bool:
            if tool.scope and lacking_scope(self.settings, caller, tool.scope):
                return False
            return not tool.operations or (
                isinstance(caller, User)
                and any(may_use(caller, self.server, operation) for operation in tool.operations)
            )

        setting: Setting = "task" if in_task else "chat" if isinstance(caller, User) else "local"
        return offered_tools(setting, self.rules, is_permitted, capabilities, actions)

    async def workspace_of(self, owner: Owner, session: Session) -> Workspace:
        """Made if need be. Of several that are made at once, on any replica, one is kept."""
        workspace = await self.workspaces.open(session.workspace, owner.user)
        if workspace.name == session.workspace:
            return workspace
        kept = await self.store.sessions.replace_workspace(session, workspace.name)
        if kept == workspace.name:
            return workspace
        await self.workspaces.remove(workspace.name)
        return await self.workspace_of(owner, attrs.evolve(session, workspace=kept))
