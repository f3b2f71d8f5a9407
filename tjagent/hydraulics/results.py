"""The numbers of one solved run."""

import math
from typing import Final

import attrs
import numpy as np

from tjagent.hydraulics.changes import is_timed
from tjagent.hydraulics.network import Network
from tjagent.hydraulics.notes import Text
from tjagent.hydraulics.toolkit import Floats, Mask, Positions
from tjagent.protocol.server.scenarios import STATIC_METRICS, Scenario, SetDiameter, SetRoughness

_UNITS: Final = {
    "m": ("pressure", "head", "level", "headloss", "elevation", "length"),
    "L/s": ("demand", "unmet_demand", "leakage", "base_demand", "flow"),
    "m/s": ("velocity",),
    "m/km": ("unit_headloss",),
    "kWh": ("energy",),
    "mm": ("diameter",),
    "1=open, 0=closed": ("status",),
    "coefficient": ("roughness",),
}
_QUALITY_UNITS: Final = {"age": "h", "chemical": "mg/L", "trace": "%"}
EVERY = slice(None)


@attrs.frozen(kw_only=True, eq=False)
class Results:
    """Arrays are [time, element]. Energy and volumes are of the interval that ends at each time."""

    network: Network
    scenario: Scenario
    seconds: Positions
    recorded: dict[str, Floats]
    cut_off: Mask
    unmet_m3: Floats
    leaked_m3: Floats
    pressure_driven: bool
    stopped_at_s: int | None
    emptied: list[tuple[int, int]]  # Each time at which a tank ran empty, and that tank.
    findings: dict[str, Text]  # The solver's warnings, by kind.

    @property
    def warnings(self) -> list[Text]:
        return list(self.findings.values())

    @property
    def total_demands(self) -> Floats:
        """What the junctions ask for at each time, whether they get it or not."""
        asked = self.recorded["demand"] + self.recorded["unmet_demand"]
        totals: Floats = asked[:, self.network.group("demand_junctions")].sum(1, dtype=float)
        return totals

    def peak_hour(self, before_h: float = math.inf) -> float:
        """The first, where days repeat."""
        demands = self.total_demands[self.hours < before_h]
        if not len(demands):
            return 0
        return float(self.hours[np.isclose(demands, demands.max(), rtol=1e-4).argmax()])

    @property
    def hours(self) -> Floats:
        return self.seconds / 3600

    @property
    def size_bytes(self) -> int:
        return sum(values.nbytes for values in self.recorded.values()) + self.cut_off.nbytes

    def unit(self, metric: str) -> str:
        if metric == "quality":
            assert self.scenario.quality is not None
            return _QUALITY_UNITS[self.scenario.quality.type]
        return next(unit for unit, metrics in _UNITS.items() if metric in metrics)

    def values(
        self, metric: str, times: slice = EVERY, elements: Positions | slice = EVERY
    ) -> Floats:
        """A static metric has one row, whatever `times` is."""
        network = self.network
        match metric:
            case "level":
                return self.values("pressure", times, elements)
            case "head":
                return self.values("pressure", times, elements) + self._ground(times, elements)
            case "unit_headloss":
                kilometres = network.lengths[elements] / 1000
                losses = self.values("headloss", times, elements)
                return np.divide(losses, kilometres, np.zeros(losses.shape), where=kilometres > 0)
            case "energy":
                used = self.recorded["energy"][times]
                energy = np.zeros((len(used), len(network.links)), np.float32)
                energy[:, network.group("pumps")] = used
                return energy[:, elements]
            case _ if metric in STATIC_METRICS:
                return self._static(metric)[np.newaxis, elements]
            case _:
                return self.recorded[metric][times][:, elements]

    def _ground(self, times: slice, elements: Positions | slice) -> Floats:
        """What a pressure is measured from. A reservoir's is its surface, which may move."""
        surfaces = self.recorded["reservoir_head"][times]
        ground = np.tile(self.network.elevations, (len(surfaces), 1))
        ground[:, self.network.group("reservoirs")] = surfaces
        return ground[:, elements]

    def _static(self, metric: str) -> Floats:
        network = self.network
        if metric in ("elevation", "base_demand"):
            return network.elevations if metric == "elevation" else network.base_demands
        if metric == "length":
            return network.lengths
        field = "diameter_mm" if metric == "diameter" else metric
        values = np.array([getattr(link, field) for link in network.links])
        for change in self.scenario.changes:
            if isinstance(change, SetDiameter | SetRoughness) and not is_timed(change):
                links = network.link_at.get(change.id, network.group("pipes"))
                values[links] = getattr(change, field, values[links])
        return values

    def window(self, first_s: int, last_s: int) -> slice:
        return slice(
            int(np.searchsorted(self.seconds, first_s)),
            int(np.searchsorted(self.seconds, last_s, side="right")),
        )
