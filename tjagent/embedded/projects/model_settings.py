"""The model's options, controls, rules, curves and patterns, in m and L/s whatever the file's."""

import json
import statistics
from collections.abc import Iterator

import attrs
from epanet import toolkit as en

from tjagent.embedded.projects.snapshot import Snapshot
from tjagent.hydraulics.network import Control, Link, Network
from tjagent.hydraulics.reading import Names, indexes
from tjagent.hydraulics.toolkit import FLOW_UNITS, FileUnits, Handle, opened, setting_unit
from tjagent.protocol.base import Json
from tjagent.protocol.server.network import Curve, ModelSettings, Pattern

# Each is in the order of the toolkit's codes.
_FORMULAS = ("Hazen-Williams", "Darcy-Weisbach", "Chezy-Manning")
_QUALITIES = ("none", "chemical", "age", "trace")
_CURVES = (
    ("tank volume", "m", "m3"),
    ("pump head", "L/s", "m"),
    ("pump efficiency", "L/s", "%"),
    ("head loss", "L/s", "m"),
    ("unused", "", ""),
    ("valve opening", "%", "%"),
)
_VARIABLES = (
    "DEMAND", "HEAD", "GRADE", "LEVEL", "PRESSURE", "FLOW", "STATUS", "SETTING", "POWER", "TIME",
    "CLOCKTIME", "FILLTIME", "DRAINTIME",
)  # fmt: skip
_RELATIONS = ("=", "<>", "<=", ">=", "<", ">", "IS", "NOT", "BELOW", "ABOVE")
_STATUSES = ("", "OPEN", "CLOSED", "ACTIVE")
_OR = 3
_HOURS = {
    "duration_h": en.DURATION,
    "hydraulic_step_h": en.HYDSTEP,
    "pattern_step_h": en.PATTERNSTEP,
    "pattern_start_h": en.PATTERNSTART,
    "report_step_h": en.REPORTSTEP,
}


def model_settings(snapshot: Snapshot) -> ModelSettings:
    model = snapshot.model
    names = Names(**json.loads(model.names_file.read_bytes()))
    with opened(model.inp) as handle:
        reader = _Reader(handle, model.network, names, FileUnits.of(handle))
        return ModelSettings(
            options=reader.options(),
            controls=[_control(control, model.network) for control in model.network.controls],
            rules=[" ".join(reader.rule(at)) for at in indexes(handle, en.RULECOUNT)],
            curves=[reader.curve(at) for at in indexes(handle, en.CURVECOUNT)],
            patterns=[reader.pattern(at) for at in indexes(handle, en.PATCOUNT)],
        )


def _amount(value: float, unit: str = "") -> str:
    return f"{round(value, 3):.12g} {unit}".rstrip()


def _clock(seconds: float) -> str:
    return "{:02}:{:02}".format(*divmod(round(seconds / 60), 60))


def _control(control: Control, network: Network) -> str:
    link = network.links[control.link]
    action = {0.0: "CLOSED", 1.0: "OPEN"}.get(control.setting) or _setting(link, control.setting)
    if control.node is not None:
        node = network.nodes[control.node]
        measure = "PRESSURE" if node.kind == "junction" else "LEVEL"
        when = f"IF {node.id} {measure} {control.kind.upper()} {_amount(control.value, 'm')}"
    else:
        when = f"AT {'TIME' if control.kind == 'time' else 'CLOCKTIME'} {_clock(control.value)}"
    return f"{link.kind.upper()} {link.id} {action} {when}"


def _setting(link: Link, value: float) -> str:
    return (
        f"{'SPEED' if link.kind == 'pump' else 'SETTING'} {_amount(value, setting_unit(link.type))}"
    )


@attrs.frozen
class _Reader:
    _handle: Handle
    _network: Network
    _names: Names
    _units: FileUnits

    def options(self) -> Json:
        handle = self._handle
        default = int(en.getoption(handle, en.DEMANDPATTERN))
        driven, lowest, required, _ = en.getdemandmodel(handle)
        options: Json = {
            "file_flow_unit": FLOW_UNITS[en.getflowunits(handle)],
            "headloss_formula": _FORMULAS[int(en.getoption(handle, en.HEADLOSSFORM))],
            **{name: round(en.gettimeparam(handle, t) / 3600, 4) for name, t in _HOURS.items()},
            "start_clock_time": _clock(self._network.start_clock_s),
            "default_pattern": self._names.id(en.getpatternid(handle, default))
            if default
            else None,
            "demand_multiplier": en.getoption(handle, en.DEMANDMULT),
            "demand_model": "pressure-driven" if driven else "demand-driven",
            "quality": _QUALITIES[en.getqualtype(handle)[0]],
            "specific_gravity": en.getoption(handle, en.SP_GRAVITY),
            "pump_efficiency_percent": en.getoption(handle, en.GLOBALEFFIC),
            "energy_price_per_kwh": en.getoption(handle, en.GLOBALPRICE),
            "trials": int(en.getoption(handle, en.TRIALS)),
            "accuracy": en.getoption(handle, en.ACCURACY),
        }
        if driven:
            options["minimum_pressure_m"] = round(lowest * self._units.pressure, 3)
            options["required_pressure_m"] = round(required * self._units.pressure, 3)
        return options

    def pattern(self, at: int) -> Pattern:
        periods = range(1, en.getpatternlen(self._handle, at) + 1)
        values = [round(en.getpatternvalue(self._handle, at, period), 6) for period in periods]
        return Pattern(
            id=self._names.id(en.getpatternid(self._handle, at)),
            step_h=round(self._network.pattern_step_s / 3600, 4),
            min=min(values),
            mean=round(statistics.fmean(values), 4),
            max=max(values),
            multipliers=values,
        )

    def curve(self, at: int) -> Curve:
        handle, units = self._handle, self._units
        kind, x_unit, y_unit = _CURVES[en.getcurvetype(handle, at)]
        sizes = {"m": units.length, "m3": units.length**3, "L/s": units.flow}
        points = (en.getcurvevalue(handle, at, n + 1) for n in range(en.getcurvelen(handle, at)))
        return Curve(
            id=self._names.id(en.getcurveid(handle, at)),
            kind=kind,
            x_unit=x_unit,
            y_unit=y_unit,
            points=[
                (round(x * sizes.get(x_unit, 1), 3), round(y * sizes.get(y_unit, 1), 3))
                for x, y in points
            ],
            used_by=self._users(at),
        )

    def _users(self, curve: int) -> list[str]:
        handle, network = self._handle, self._network
        roles = {"PUMP": (en.PUMP_HCURVE, en.PUMP_ECURVE), "GPV": (en.GPV_CURVE,)}
        roles["PCV"] = (en.PCV_CURVE,)
        links = [
            at
            for at in (*network.group("pumps").tolist(), *network.group("valves").tolist())
            for role in roles.get(network.links[at].type, ())
            if en.getlinkvalue(handle, at + 1, role) == curve
        ]
        tanks = network.group("tanks").tolist()
        tanks = [at for at in tanks if en.getnodevalue(handle, at + 1, en.VOLCURVE) == curve]
        return network.link_ids(links) + network.node_ids(tanks)

    def rule(self, at: int) -> Iterator[str]:
        handle = self._handle
        premises, thens, elses, priority = en.getrule(handle, at)
        yield f"RULE {self._names.id(en.getruleID(handle, at))}:"
        for number in range(1, premises + 1):
            joint, *premise = en.getpremise(handle, at, number)
            yield "IF" if number == 1 else "OR" if joint == _OR else "AND"
            yield self._premise(*premise)
        for word, count, get in (
            ("THEN", thens, en.getthenaction),
            ("ELSE", elses, en.getelseaction),
        ):
            for number in range(1, count + 1):
                index, status, value = get(handle, at, number)
                link = self._network.links[index - 1]
                action = _STATUSES[max(status, 0)]
                action = action or _setting(link, value * self._units.setting(link.type))
                yield f"{word if number == 1 else 'AND'} {link.kind.upper()} {link.id} {action}"
        if priority:
            yield f"PRIORITY {priority:g}"

    def _premise(
        self, of: int, index: int, variable: int, relation: int, status: int, value: float
    ) -> str:
        units, subject = self._units, "SYSTEM"
        scales = {
            **dict.fromkeys((en.R_DEMAND, en.R_FLOW), (units.flow, "L/s")),
            **dict.fromkeys((en.R_HEAD, en.R_GRADE, en.R_LEVEL), (units.length, "m")),
            **dict.fromkeys((en.R_FILLTIME, en.R_DRAINTIME), (1 / 3600, "h")),
            en.R_PRESSURE: (units.pressure, "m"),
        }
        if of == en.R_NODE:
            subject = self._network.nodes[index - 1].id
        elif of == en.R_LINK:
            subject = (link := self._network.links[index - 1]).id
            scales[en.R_SETTING] = units.setting(link.type), setting_unit(link.type)
        size, unit = scales.get(variable, (1, ""))
        timed = variable in (en.R_TIME, en.R_CLOCKTIME)
        limit = _STATUSES[max(status, 0)] or (
            _clock(value) if timed else _amount(value * size, unit)
        )
        return f"{subject} {_VARIABLES[variable]} {_RELATIONS[relation]} {limit}"
