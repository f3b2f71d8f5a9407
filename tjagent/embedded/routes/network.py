"""A project's card, its network as it is drawn, and the list of its stored analyses."""

import trio

from tjagent.embedded.call import Call, handles, writes
from tjagent.protocol.base import Empty
from tjagent.protocol.server import network, results
from tjagent.protocol.server.project import PROJECT_CARD, ProjectCard

_JOBS = "tjagent.embedded.projects"


@handles(PROJECT_CARD)
async def project_card(call: Call, request: Empty) -> ProjectCard:
    return await call.project.remembered(f"{_JOBS}.summary:card", progress=call.progress)


@handles(network.NETWORK_SUMMARY)
async def summary(call: Call, request: Empty) -> network.NetworkSummary:
    return await call.project.remembered(f"{_JOBS}.summary:summary", progress=call.progress)


@handles(network.ELEMENT_PROPERTIES)
async def properties(call: Call, request: network.PropertiesRequest) -> network.Elements:
    return await call.project.run(f"{_JOBS}.elements:properties", request)


@handles(network.ELEMENT_SEARCH)
async def search(call: Call, request: network.SearchRequest) -> network.Matches:
    return await call.project.run(f"{_JOBS}.search:search", request)


@handles(network.MODEL_SETTINGS)
async def model_settings(call: Call, request: Empty) -> network.ModelSettings:
    return await call.project.remembered(f"{_JOBS}.model_settings:model_settings")


@writes(network.NETWORK_GEOJSON)
async def geojson(call: Call, request: Empty) -> bytes:
    return await call.project.remembered(f"{_JOBS}.geojson:network_map_json")


@handles(results.ANALYSIS_RUNS)
async def analysis_runs(call: Call, request: results.RunsRequest) -> results.AnalysisRuns:
    return await trio.to_thread.run_sync(call.project.runs.page, request)


@handles(results.ANALYSIS)
async def analysis(call: Call, request: results.AnalysisReference) -> results.StoredAnalysis:
    return (await trio.to_thread.run_sync(call.project.runs.get, request.analysis_id)).stored
