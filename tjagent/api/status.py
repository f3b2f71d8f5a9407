"""What the service is and can do: health, models, registries, commands."""

from quart import Response

from tjagent.api.routing import Api, Call, route
from tjagent.protocol import actions, envelopes
from tjagent.protocol.chat import Commands, Health, Models, Registry
from tjagent.runtime.serving import asked_language, json_response
from tjagent.tools import all_tools
from tjagent.tools.commands import listing


@route("GET", "/health", access="open", response=Health)
async def health(api: Api) -> Response:
    """Whether the service is ready; 503 while it is not."""
    runtime, store = api.services.runtime, api.services.store
    store_ok = await store.is_usable()
    lags = await api.services.feed_lags() if api.services.feed_lags else {}
    body = Health(
        ok=runtime.is_ready and store_ok and not api.runs.draining,
        runtime={
            "ok": runtime.is_ready,
            "mode": api.services.settings.opencode_mode,
            "version": runtime.version,
        },
        sandbox=api.services.sandbox.status,
        store={"ok": store_ok, "kind": store.database.kind},
        feeds=[feed for own in lags.values() for feed in own],
    )
    return json_response(body, 200 if body.ok else 503)


@route("GET", "models", response=Models)
async def models(call: Call) -> Models:
    """The models that a run may name."""
    runtime = call.services.runtime
    offered = [model.info for model in runtime.models.values()]
    return Models(models=offered, default_model=runtime.setup.default_model)


@route("GET", "ui-registry", response=Registry)
async def ui_registry(call: Call) -> Registry:
    """A JSON Schema for each kind of `agent-ui@1` envelope."""
    schemas = {kind: model.model_json_schema() for kind, model in envelopes.ENVELOPES.items()}
    return Registry(protocol=envelopes.AGENT_UI, schemas=schemas)


@route("GET", "frontend-action-registry", response=Registry)
async def frontend_action_registry(call: Call) -> Registry:
    """A JSON Schema for the `params` of each `frontend-action@1` action."""
    schemas = {name: model.model_json_schema() for name, model in actions.ACTIONS.items()}
    return Registry(protocol=actions.FRONTEND_ACTION, schemas=schemas)


@route("GET", "commands", response=Commands)
async def commands(call: Call) -> Commands:
    """The direct commands that this caller can use, in the `Accept-Language`."""
    tools = call.services.tools_for(call.caller).values()
    language = asked_language()
    titles = {name: tool.title[language == "zh"] for name, tool in all_tools().items()}
    return Commands(commands=listing(tools, language), tool_titles=titles)
