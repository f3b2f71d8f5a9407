"""`simulate_scenario`: the model with some changes, a query of it, and what the changes did."""

from collections.abc import Sequence

import attrs

from tjagent.embedded.analyses.scenarios import (
    Question,
    duration_of,
    notes_for,
    state_of,
    stored_scenario,
    valve_layer,
    with_quality,
)
from tjagent.embedded.projects.runs import Kept
from tjagent.embedded.projects.snapshot import Snapshot
from tjagent.hydraulics.comparison import Comparison
from tjagent.hydraulics.engine import PRESSURE_DRIVEN
from tjagent.hydraulics.leaks import with_sized_leaks
from tjagent.hydraulics.notes import Notes, some_of
from tjagent.hydraulics.progress import within
from tjagent.hydraulics.resolving import Resolver, closes_or_leaks
from tjagent.hydraulics.results import Results
from tjagent.protocol.errors import Refusal, invalid
from tjagent.protocol.server.analyses import (
    Difference,
    Simulation,
    SimulationRequest,
    Sweep,
    SweepPoint,
)
from tjagent.protocol.server.scenarios import DEFAULT_ROWS, Change, Quality, Scenario, TankLevel

SETTLED_AGE_H = 72


def simulate_scenario(snapshot: Snapshot, request: SimulationRequest) -> Kept:
    notes = notes_for(snapshot, request.language)
    base = stored_scenario(snapshot, request.base_analysis_id)
    if request.initial_state:
        base = _from_scada(snapshot, base, request.initial_state, notes)
    resolver = Resolver(
        network=snapshot.model.network,
        clock=snapshot.clock.later(base.start_hour),
        notes=notes,
        valves=lambda: valve_layer(snapshot),
        distance_m=lambda start, end: snapshot.plane.distance_m(start, end),
    )
    changes = resolver.resolve(request.changes, base.changes)
    swept = _swept(resolver, request.sweep, changes) if request.sweep else []
    query = request.asked
    base = _with_options(snapshot, base, request, [c for v in (changes, *swept) for c in v], notes)
    base = with_quality(snapshot, base, query.metric, notes)

    def changed(changes: list[Change]) -> Scenario:
        scenario = base.model_copy(update={"changes": changes})
        return with_sized_leaks(snapshot.model, scenario, notes)

    scenario = changed(changes)
    question = Question.of(snapshot, scenario, query, notes)
    with within(notes.pick("Solving", "水力计算")):
        results = question.solve(scenario)
    before = None
    if request.changes or swept:
        with within(notes.pick("Solving the base run", "计算基准方案")):
            before = question.solve(base)
    notes.warn_all(results.warnings)
    _note_limits(results, before, notes)
    points: list[SweepPoint] = []
    if request.sweep and before:
        for value, variant in zip(request.sweep.values, swept, strict=True):
            with within(f"{len(points) + 1} / {len(swept)}"):
                run = question.solve(changed(variant))
            points.append(_point(question, value, run, before, len(swept), notes))
    compared = before if request.changes else None
    result = Simulation(
        **dict(question.reading.answer(results, compared)),
        difference=compared and _difference(question, results, compared),
        sweep=points or None,
        duration_h=question.duration_h,
        demand_model="pressure-driven" if results.pressure_driven else "demand-driven",
        stopped_at_hour=None if results.stopped_at_s is None else results.stopped_at_s / 3600,
        **notes.with_method(
            "EPANET 2.3 extended-period simulation, with the model's own controls and steps.",
            "EPANET 2.3 延时模拟，采用模型自身的控制规则和时间步长。",
        ),
    )
    if question.duration_h > duration_of(snapshot, scenario):
        scenario = scenario.model_copy(update={"duration_h": question.duration_h})
    return Kept(result, state_of(scenario))


def _from_scada(snapshot: Snapshot, base: Scenario, time: str, notes: Notes) -> Scenario:
    from tjagent.embedded.scada.plugin import tank_levels  # Slow to import, and seldom needed.

    moment, levels = tank_levels(snapshot, time)
    network = snapshot.model.network
    listed = some_of([f"{tank} {level:.2f} m" for tank, level in levels.items()])
    notes.assume(
        f"Hour 0 is {moment:%Y-%m-%d %H:%M}, with these tank levels from SCADA: {listed}.",
        f"第 0 小时为 {moment:%Y-%m-%d %H:%M}，水池液位取自 SCADA：{listed}。",
    )
    if others := [t for t in network.node_ids(network.group("tanks")) if t not in levels]:
        notes.warn(
            f"With no reading then, these tanks start at the model's level: {some_of(others)}.",
            f"以下水池当时没有读数，采用模型的初始液位：{some_of(others)}。",
        )
    measured = [TankLevel(type="tank_level", id=t, level_m=level) for t, level in levels.items()]
    update = {"changes": [*base.changes, *measured], "start_hour": snapshot.hour_of(moment)}
    return base.model_copy(update=update)


def _swept(resolver: Resolver, sweep: Sweep, changes: list[Change]) -> list[list[Change]]:
    try:
        return [resolver.resolve([change], changes) for change in sweep.changes()]
    except Refusal as refusal:
        raise invalid(refusal.message.replace("changes.0", "sweep", 1), refusal.code) from None


def _with_options(
    snapshot: Snapshot,
    base: Scenario,
    request: SimulationRequest,
    changes: Sequence[Change],
    notes: Notes,
) -> Scenario:
    """The base run takes the scenario's options, so that only the changes make the difference."""
    quality = request.quality or base.quality
    if any(change.type == "quality_source" for change in changes):
        if quality and quality.type != "chemical":
            raise invalid('A quality_source needs "quality": "chemical".')
        quality = Quality(type="chemical")
    if quality and quality.node:
        snapshot.model.network.node(quality.node)
    pressure_driven = base.pressure_driven or any(map(closes_or_leaks, changes))
    if pressure_driven:
        notes.assume(*PRESSURE_DRIVEN)
    duration = duration_of(snapshot, base) if request.duration_h is None else request.duration_h
    last = max((float(c.to_hour or c.from_hour or 0) for c in changes), default=0)
    if last > duration and request.duration_h is None:
        duration = last
        notes.assume(
            f"The run was lengthened to {last:.5g} h, to hold every change.",
            f"模拟时长延长至 {last:.5g} 小时，以包含全部改动。",
        )
    if any(float(change.from_hour or 0) > duration for change in changes):
        notes.warn(
            "A change starts after the run ends, and has no effect. Raise duration_h.",
            "有改动在模拟结束后才开始，未起作用。请增大 duration_h。",
        )
    update = {"quality": quality, "pressure_driven": pressure_driven, "duration_h": duration}
    return base.model_copy(update=update)


def _note_limits(results: Results, base: Results | None, notes: Notes) -> None:
    if base and base.stopped_at_s is not None and results.stopped_at_s is None:
        hour = f"{base.stopped_at_s / 3600:.4g}"
        notes.warn(
            f"The base run stopped at hour {hour}, and the comparison ends there.",
            f"基准方案在第 {hour} 小时中止，对比到此为止。",
        )
    if not (quality := results.scenario.quality):
        return
    if quality.type != "chemical":
        notes.assume(
            "The water that fills the network at hour 0 counts as new and of no source, so "
            f"values need some days to settle: use a duration_h of {SETTLED_AGE_H} or more.",
            f"第 0 小时管网中的存水按水龄为零、不属于任何水源计，结果需数日才稳定，"
            f"duration_h 宜不小于 {SETTLED_AGE_H}。",
        )
    elif not results.recorded["quality"].any():
        notes.warn(
            "No chemical enters the network. Add a quality_source change.",
            "管网中没有该物质的来源。请添加 quality_source 改动。",
        )


def _difference(question: Question, results: Results, base: Results) -> Difference | None:
    reading, served = question.reading, base.network.group("demand_junctions")
    comparison = Comparison.of(results, base, served, reading.first_s, reading.last_s)
    limit = question.snapshot.settings.limits.min_pressure_m
    return comparison.difference(limit) if comparison else None


def _point(
    question: Question, value: float | str, run: Results, base: Results, points: int, notes: Notes
) -> SweepPoint:
    most = DEFAULT_ROWS // points
    query = question.reading.query
    capped = query.model_copy(update={"limit": query.limit and min(query.limit, most)})
    answer = attrs.evolve(question.reading, query=capped).answer(run, base, most)
    return SweepPoint(
        value=value,
        count=answer.count,
        rows=answer.rows,
        difference=_difference(question, run, base),
        warnings=[notes.pick(*text) for text in run.warnings],
    )
