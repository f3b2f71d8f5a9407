"""Reads runs again: a page of a stored result, a new query of it, a history, the map's values."""

from typing import Any

import numpy as np

from tjagent.embedded.analyses.scenarios import Question, notes_for, stored_scenario, with_quality
from tjagent.embedded.projects.snapshot import Snapshot
from tjagent.hydraulics.changes import with_new_pipes
from tjagent.hydraulics.network import Network
from tjagent.hydraulics.notes import Notes
from tjagent.hydraulics.query import DECIMALS, is_of_links, rounded
from tjagent.hydraulics.results import Results
from tjagent.hydraulics.toolkit import Floats
from tjagent.protocol.errors import Refusal, invalid
from tjagent.protocol.server.results import (
    ElementHistory,
    ElementSeries,
    HistoryRequest,
    MapValues,
    MapValuesRequest,
    ResultsPage,
    ResultsRequest,
    StoredAnalysis,
)
from tjagent.protocol.server.scenarios import (
    LINK_GROUPS,
    NODE_GROUPS,
    STATIC_METRICS,
    Metric,
    Query,
)

LONGEST_INLINE_LIST = 10
MAX_SERIES = 100
LEGEND_SAMPLES = 200_000
_MAIN_LISTS = ("rows", "valves", "events", "candidates", "nodes", "low_pressure_nodes")
_USUAL_METRICS: dict[str, Metric] = {"junction": "pressure", "tank": "level", "reservoir": "head"}


def analysis_results(snapshot: Snapshot, request: ResultsRequest) -> ResultsPage:
    stored = snapshot.runs.get(request.analysis_id).stored
    if request.query is None:
        return _stored_page(stored, request)
    notes, query = notes_for(snapshot, request.language), request.query
    scenario = stored_scenario(snapshot, stored.analysis_id)
    scenario = with_quality(snapshot, scenario, query.metric, notes)
    question = Question.of(snapshot, scenario, query, notes)
    results = question.solve(scenario)
    notes.warn_all(results.warnings)
    end = request.offset + request.limit
    answer = question.reading.answer(results, most=end)
    return ResultsPage(
        analysis_id=stored.analysis_id,
        kind=stored.kind,
        field="rows",
        metric=answer.metric,
        unit=answer.unit,
        count=answer.count,
        rows=[row.model_dump() for row in answer.rows[request.offset : end]],
        offset=request.offset,
        next_offset=end if end < min(answer.count, query.limit or answer.count) else None,
        result=answer.model_dump(
            include={"element_count", "from_hour", "to_hour", "lowest", "highest"}
        ),
        warnings=notes.warnings,
        assumptions=notes.assumptions,
    )


def _stored_page(stored: StoredAnalysis, request: ResultsRequest) -> ResultsPage:
    result = dict(stored.result)
    warnings, assumptions = result.pop("warnings", []), result.pop("assumptions", [])
    lists = {name: value for name, value in result.items() if isinstance(value, list)}
    lists |= {n: v for n, v in (result.get("difference") or {}).items() if isinstance(v, list)}
    field = request.field or next(name for name in (*_MAIN_LISTS, *lists) if name in lists)
    if field not in lists:
        raise invalid(f"field: this result's lists are {', '.join(lists)}.")
    result.pop(field, None)
    rows, end = lists[field], request.offset + request.limit
    return ResultsPage(
        analysis_id=stored.analysis_id,
        kind=stored.kind,
        field=field,
        metric=result.get("metric"),
        unit=result.get("unit"),
        count=len(rows),
        rows=rows[request.offset : end],
        offset=request.offset,
        next_offset=end if end < len(rows) else None,
        result=_with_counts(result),
        warnings=warnings,
        assumptions=assumptions,
    )


def _with_counts(fields: dict[str, Any]) -> dict[str, Any]:
    short: dict[str, Any] = {}
    for name, value in fields.items():
        is_collection = isinstance(value, list) or name == "main_source"
        if is_collection and len(value) > LONGEST_INLINE_LIST:
            short[f"{name}_count"] = len(value)
        else:
            short[name] = _with_counts(value) if isinstance(value, dict) else value
    return short


def element_history(snapshot: Snapshot, request: HistoryRequest) -> ElementHistory:
    notes, scenario = (
        notes_for(snapshot, request.language),
        stored_scenario(snapshot, request.analysis_id),
    )
    scenario = with_quality(snapshot, scenario, request.metric or "", notes)
    network = with_new_pipes(snapshot.model.network, scenario.changes)
    if request.metric in STATIC_METRICS:
        raise invalid(f"{request.metric} does not change over time. Use element_properties.")
    series: list[ElementSeries] = []
    for name in dict.fromkeys(request.ids):
        metric = request.metric or _usual_metric(network, name)
        period = {"from_hour": request.from_hour, "to_hour": request.to_hour}
        query = Query(metric=metric, elements=[name], **period)
        question = Question.of(snapshot, scenario, query, notes)
        reading, results = question.reading, _solved(question.solve(scenario))
        window = results.window(reading.first_s, reading.last_s)
        names = network.link_ids if is_of_links(metric) else network.node_ids
        if len(series) + len(reading.elements) > MAX_SERIES:
            raise invalid(f"ids: at most {MAX_SERIES} elements. For more, query simulate_scenario.")
        columns = results.values(metric, window, reading.elements).T
        series += [
            ElementSeries(
                id=element,
                metric=metric,
                unit=results.unit(metric),
                min=rounded(values.min()),
                mean=rounded(values.mean(dtype=float)),
                max=rounded(values.max()),
                values=_listed(values),
            )
            for element, values in zip(names(reading.elements), columns, strict=True)
            if len(values)
        ]
    notes.warn_all(results.warnings)
    return ElementHistory(
        series=series,
        hours=_listed(results.hours[window]),
        warnings=notes.warnings,
        assumptions=notes.assumptions,
    )


def _usual_metric(network: Network, name: str) -> Metric:
    if name in network.node_at:
        return _USUAL_METRICS[network.nodes[network.node_at[name]].kind]
    if name in network.link_at or name in LINK_GROUPS:
        return "flow"
    return (
        _USUAL_METRICS.get(name.removesuffix("s"), "pressure")
        if name in NODE_GROUPS
        else "pressure"
    )


def map_values(snapshot: Snapshot, request: MapValuesRequest) -> MapValues:
    metric, notes, network = request.metric, Notes(), snapshot.model.network
    scenario = with_quality(snapshot, stored_scenario(snapshot, request.analysis_id), metric, notes)
    results = _solved(Question.of(snapshot, scenario, Query(), notes).solve(scenario))
    at = int(np.abs(results.hours - request.hour).argmin())
    of_links = is_of_links(metric)
    drawn = slice(len(network.links if of_links else network.nodes))
    scaled = network.group("pipes" if of_links else "junctions")
    if metric in ("level", "energy") or not len(scaled):
        scaled = np.arange(drawn.stop)
    stride = max(len(results.seconds) * len(scaled) // LEGEND_SAMPLES, 1)
    sample = results.values(metric, slice(None, None, stride), scaled)
    low, high = np.percentile(np.abs(sample) if metric == "flow" else sample, [2, 98])
    return MapValues(
        metric=metric,
        unit=results.unit(metric),
        on="links" if of_links else "nodes",
        hour=rounded(results.hours[at]),
        hours=_listed(results.hours),
        start_clock_h=snapshot.clock.later(scenario.start_hour).start_h % 24,
        low=rounded(low),
        high=rounded(high),
        values=_listed(results.values(metric, slice(at, at + 1), drawn)[0]),
        cut_off=np.flatnonzero(results.cut_off[at]).tolist(),
    )


def _solved(results: Results) -> Results:
    if not len(results.seconds):
        raise Refusal(422, "solver_stopped", results.warnings[0][0])
    return results


def _listed(values: Floats) -> list[float]:
    listed: list[float] = (values.astype(float).round(DECIMALS) + 0.0).tolist()
    return listed
