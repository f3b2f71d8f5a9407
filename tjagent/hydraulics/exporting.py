"""A scenario as an EPANET file, and its results as CSV tables."""

import csv
import io
import math
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from epanet import toolkit as en

from tjagent.hydraulics import controls
from tjagent.hydraulics.changes import NEVER, Schedule, is_timed, period, seconds
from tjagent.hydraulics.engine import Engine
from tjagent.hydraulics.model import Model
from tjagent.hydraulics.notes import Notes, some_of
from tjagent.hydraulics.results import Results
from tjagent.hydraulics.toolkit import Buffer
from tjagent.protocol.server import scenarios as kinds
from tjagent.protocol.server.scenarios import Change, Scenario

MAX_TABLE_ROWS = 500_000  # Half of what a spreadsheet holds.
_NODE_COLUMNS = {
    "pressure_m": "pressure", "head_m": "head", "demand_lps": "demand",
    "unmet_demand_lps": "unmet_demand", "leakage_lps": "leakage",
}  # fmt: skip
_LINK_COLUMNS = {
    "flow_lps": "flow", "velocity_mps": "velocity", "headloss_m": "headloss", "open": "status",
}  # fmt: skip
_QUALITY_COLUMNS = {"age": "age_h", "chemical": "concentration_mg_l", "trace": "trace_percent"}
# EPANET 2.2 and WNTR refuse these, and they say nothing where the model has no leak.
_NEW_IN_2_3 = re.compile(r"^\[LEAKAGE\]\s*(?:;.*\s*)*(?=\[)|^ *BACKFLOW ALLOWED.*\n", re.MULTILINE)


def scenario_inp(model: Model, scenario: Scenario, notes: Notes) -> str:
    """In the model's own units. Warns of each change that the format cannot hold."""
    with model.open() as engine, tempfile.TemporaryDirectory() as folder:
        Schedule(engine, scenario)
        if scenario.duration_h is not None:
            en.settimeparam(engine.handle, en.DURATION, seconds(scenario.duration_h))
        timed = [change for change in scenario.changes if is_timed(change)]
        left_out = [c for c in timed if not _write_timed(engine, c, timed)]
        path = Path(folder, "model.inp")
        en.saveinpfile(engine.handle, str(path))
        text = path.read_text(encoding="utf-8", errors="replace")
    if names := some_of([f"{change.type} {change.id or ''}".strip() for change in left_out]):
        notes.warn(
            f"An .inp file cannot hold these timed changes, which only the results have: {names}.",
            f".inp 文件无法表达以下分时段改动，它们仅体现在结果表中：{names}。",
        )
    leaks = model.network.leaks or any(change.type == "leak" for change in scenario.changes)
    return text if leaks else _NEW_IN_2_3.sub("", text)


def _write_timed(engine: Engine, change: Change, timed: Sequence[Change]) -> bool:
    match change:
        case kinds.AddDemand():
            return _write_demand(engine, change)
        case kinds.SetStatus(type="close_link") | kinds.PumpSpeed(speed=0):
            order = controls.CLOSED
        case kinds.SetStatus() | kinds.AddPipe():
            order = controls.OPEN
        case kinds.PumpSpeed():
            order = change.speed
        case kinds.ValveSetting():
            link_type = engine.network.links[engine.network.link(change.id)].type
            order = float(change.setting) / engine.units.setting(link_type)
        case _:
            return False
    link, during = engine.network.link(change.id), period(change)
    others = [period(c) for c in timed if c is not change and c.id == change.id]
    overlaps = any(o.start <= during.stop and during.start <= o.stop for o in others)
    if overlaps or engine.network.links[link].type == "CV" or _has_own_orders(engine, link):
        return False
    for time, setting in (
        (during.start, order),
        (during.stop, controls.standing_order(engine, link)),
    ):
        if time != NEVER:
            en.addcontrol(engine.handle, en.TIMER, link + 1, setting, 0, time)
    return True


def _has_own_orders(engine: Engine, link: int) -> bool:
    """They would undo a timer's order. The timers that were added for other periods do not."""
    own = any(control.link == link for control in engine.network.controls)
    added = range(len(engine.network.controls) + 1, en.getcount(engine.handle, en.CONTROLCOUNT) + 1)
    ours = any(en.getcontrol(engine.handle, index)[1] == link + 1 for index in added)
    return own or (controls.is_controlled(engine, link) and not ours)


def _write_demand(engine: Engine, change: kinds.AddDemand) -> bool:
    handle, during = engine.handle, period(change)
    step, offset, duration = (
        en.gettimeparam(handle, which) for which in (en.PATTERNSTEP, en.PATTERNSTART, en.DURATION)
    )
    if any((time + offset) % step for time in {during.start, during.stop} - {0, NEVER}):
        return False
    factors = Buffer((duration + offset) // step + 1)
    times = (np.arange(len(factors.values)) * step - offset).clip(min=0)
    factors.values[:] = (during.start <= times) & (times < during.stop)
    en.addpattern(handle, name := engine.new_id())
    en.setpattern(handle, en.getcount(handle, en.PATCOUNT), factors.raw, len(times))
    base = change.flow_lps / engine.units.flow / en.getoption(handle, en.DEMANDMULT)
    en.adddemand(handle, engine.network.node(change.id) + 1, base, name, "")
    return True


def result_tables(results: Results, notes: Notes) -> tuple[str, str]:
    """The nodes' and the links', with a row for each element at each time."""
    network = results.network
    most = max(MAX_TABLE_ROWS // max(len(network.nodes), len(network.links)), 1)
    times = np.arange(len(results.seconds))
    if len(times) > most:
        times = np.flatnonzero(results.seconds % 3600 == 0)
        hours = math.ceil(len(times) / most)
        times = times[::hours]
        notes.warn(
            f"To stay under {MAX_TABLE_ROWS:,} rows, the tables hold one time in every {hours} h.",
            f"为使行数不超过 {MAX_TABLE_ROWS:,}，结果表每 {hours} 小时取一个时刻。",
        )
    node_columns = dict(_NODE_COLUMNS)
    if quality := results.scenario.quality:
        node_columns[_QUALITY_COLUMNS[quality.type]] = "quality"
    return (
        _table(results, times.tolist(), [node.id for node in network.nodes], node_columns),
        _table(results, times.tolist(), [link.id for link in network.links], _LINK_COLUMNS),
    )


def _table(results: Results, times: list[int], ids: list[str], columns: dict[str, str]) -> str:
    # A spreadsheet would run a cell that begins like a formula.
    cells = [f"'{name}" if name.startswith(tuple("=+-@")) else name for name in ids]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["hour", "id", *columns])
    for at in times:
        hours = [f"{results.hours[at]:.6g}"] * len(ids)
        values = (results.values(metric, slice(at, at + 1))[0] for metric in columns.values())
        numbers = ((row.astype(float).round(3) + 0.0).tolist() for row in values)
        writer.writerows(zip(hours, cells, *numbers, strict=True))
    return text.getvalue()
