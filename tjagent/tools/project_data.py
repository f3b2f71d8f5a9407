"""`query_project_data`: the one tool that reads a project, by one of its sources."""

from collections.abc import Awaitable, Callable
from typing import Any, Literal

from pydantic import ConfigDict, ValidationError

from tjagent.protocol.base import Arguments
from tjagent.protocol.errors import describe_invalid, invalid
from tjagent.protocol.server import network, results, scada
from tjagent.protocol.server.operation import Operation
from tjagent.tools import analysis_sources, network_sources, scada_sources
from tjagent.tools.context import ServerContext
from tjagent.tools.definition import Result, Tool

SourceName = Literal[
    "network_summary",
    "element_properties",
    "element_search",
    "element_history",
    "model_settings",
    "scada_devices",
    "scada_history",
    "scada_statistics",
    "analysis_runs",
    "analysis_results",
]
_Reader = Callable[[ServerContext, Any], Awaitable[Result]]

# A source's arguments are its operation's request.
SOURCES: dict[SourceName, tuple[Operation[Any, Any], _Reader]] = {
    "network_summary": (network.NETWORK_SUMMARY, network_sources.network_summary),
    "element_properties": (network.ELEMENT_PROPERTIES, network_sources.element_properties),
    "element_search": (network.ELEMENT_SEARCH, network_sources.element_search),
    "element_history": (results.ELEMENT_HISTORY, analysis_sources.element_history),
    "model_settings": (network.MODEL_SETTINGS, network_sources.model_settings),
    "scada_devices": (scada.SCADA_DEVICES, scada_sources.scada_devices),
    "scada_history": (scada.SCADA_HISTORY, scada_sources.scada_history),
    "scada_statistics": (scada.SCADA_STATISTICS, scada_sources.scada_statistics),
    "analysis_runs": (results.ANALYSIS_RUNS, analysis_sources.analysis_runs),
    "analysis_results": (results.ANALYSIS_RESULTS, analysis_sources.analysis_results),
}

_TEXT = {"type": "string"}
_TEXTS = {"type": "array", "items": _TEXT}
# The usual fields of every source. A wrong call is told all those of the source that it named.
_SCHEMA = {
    "type": "object",
    "properties": {
        "source": {"type": "string", "enum": list(SOURCES)},
        "ids": _TEXTS,
        "text": _TEXT,
        "type": _TEXT,
        "device_ids": _TEXTS,
        "zone": _TEXT,
        "start": _TEXT,
        "end": _TEXT,
        "time_of_day": _TEXT,
        "per": {"enum": ["all", "day"]},
        "analysis_id": _TEXT,
    },
    "required": ["source"],
}


class ProjectQuery(Arguments):
    """The other fields depend on the source, and are checked by its own request."""

    model_config = ConfigDict(extra="allow")

    source: SourceName


async def query_project_data(context: ServerContext, query: ProjectQuery) -> Result:
    operation, read = SOURCES[query.source]
    # Some models send every field of the schema, and leave empty those that they do not mean.
    fields = {k: v for k, v in (query.model_extra or {}).items() if v not in (None, "", [])}
    try:
        request = operation.request.model_validate(fields)
    except ValidationError as error:
        known = ", ".join(name for name in operation.request.model_fields if name != "language")
        text = f"Wrong arguments for {query.source}: {describe_invalid(error)}."
        raise invalid(f"{text} Its fields are: {known or 'none'}.", "invalid_arguments") from None
    return await read(context, request)


QUERY_PROJECT_DATA = Tool(
    name="query_project_data",
    title=("Reading project data", "读取项目数据"),
    description=(
        "Read the project. element_properties, element_history (simulated): ids. element_search: "
        "text (id, name, address) or type. scada_history (measured, up to 24 h), "
        "scada_statistics (any period): device_ids, start, end."
    ),
    arguments=ProjectQuery,
    run=query_project_data,
    settings=frozenset({"chat"}),
    operations=tuple(operation for operation, _ in SOURCES.values()),
    evidence=True,
    commands=(*network_sources.COMMANDS, *scada_sources.COMMANDS, *analysis_sources.COMMANDS),
    schema=_SCHEMA,
)
