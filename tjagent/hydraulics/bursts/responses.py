"""How the sensors answer to a leak, and to the everyday changes that could be taken for one."""

from collections.abc import Sequence

import numpy as np

from tjagent.hydraulics.engine import Engine
from tjagent.hydraulics.readings import Floats, Series

DEMAND_SWING = 0.1
RUNNING_LPS = 0.5


class Probe:
    """The model at one instant, with its tanks and pumps as SCADA shows them."""

    def __init__(self, engine: Engine, sensors: Sequence[Series], plant: Sequence[Series]) -> None:
        network = engine.network
        self._engine = engine
        self._plant = plant
        self._is_flow = np.array([sensor.quantity == "flow" for sensor in sensors])
        self._places = np.array(
            [
                (network.link_at if is_flow else network.node_at)[sensor.element]
                for sensor, is_flow in zip(sensors, self._is_flow, strict=True)
            ]
        )
        self._base = self._read()

    def settle(self, time: int) -> Floats:
        """Take the plant's state at this time. Returns what that changed at the sensors."""
        engine, network = self._engine, self._engine.network
        for device in self._plant:
            if np.isnan(value := device.at(np.array([time]))[0]):
                continue
            if device.quantity == "level":
                engine.set_tank_level(network.node(device.element), value)
                continue
            link = network.link(device.element)
            is_open = abs(value) > RUNNING_LPS if device.quantity == "flow" else value > 0.5
            # Opening a valve that is open already would take away its setting.
            if is_open != engine.open_links()[link]:
                engine.set_open(link, is_open)
        before, self._base = self._base, self._solve()
        return self._base - before

    def to_demand(self) -> Floats:
        """To everyone drawing a little more."""
        self._engine.scale_demands(1 + DEMAND_SWING)
        response = self._solve() - self._base
        self._engine.scale_demands(1 / (1 + DEMAND_SWING))
        return response

    def to_leak(self, node: int, lps: float) -> Floats:
        """For each L/s of a leak of this size: the network is not linear."""
        with self._engine.extra_demand(node, lps):
            return (self._solve() - self._base) / lps

    def _solve(self) -> Floats:
        self._engine.solve()
        return self._read()

    def _read(self) -> Floats:
        readings = np.empty(len(self._places))
        readings[~self._is_flow] = self._engine.heads()[self._places[~self._is_flow]]
        if self._is_flow.any():
            readings[self._is_flow] = self._engine.flows()[self._places[self._is_flow]]
        return readings
