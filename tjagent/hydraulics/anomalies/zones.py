"""Metered zones: parts of the network whose every inlet and outlet has a flow meter."""

import math
from collections.abc import Sequence

import attrs
import numpy as np

from tjagent.hydraulics.network import Network, components
from tjagent.hydraulics.readings import HOUR, Series


@attrs.frozen(kw_only=True)
class Zone:
    name: str
    meters: tuple[tuple[int, str], ...]  # The sign of what comes in, and the device.
    tanks: tuple[tuple[float, str], ...] = ()  # The area in m², and the level's device.
    night: tuple[int, int] = (2 * HOUR, 4 * HOUR)


def find_zones(network: Network, devices: Sequence[Series]) -> list[Zone]:
    """Cut the network at its meters, and keep the parts whose use then follows from readings."""
    flows = {d.element: d.id for d in devices if d.quantity == "flow"}
    levels = {d.element: d.id for d in devices if d.quantity == "level"}
    metered = np.array([link.id in flows for link in network.links])
    parts = components(len(network.nodes), network.starts[~metered], network.ends[~metered])
    zones = []
    for part in np.unique(parts[network.group("demand_junctions")]):
        inside = parts == part
        signs = inside[network.ends].astype(int) - inside[network.starts]
        meters = [(int(signs[at]), flows[network.links[at].id]) for at in np.flatnonzero(signs)]
        sources = [network.nodes[at] for at in network.sources if inside[at]]
        tanks = [
            (math.pi / 4 * node.tank.diameter_m**2, levels[node.id])
            for node in sources
            if node.tank and node.id in levels
        ]
        if meters and len(tanks) == len(sources):
            meters.sort(key=lambda meter: -meter[0])
            name = " ".join(f"{'+' if sign > 0 else '-'} {id_}" for sign, id_ in meters)
            zones.append(Zone(name=name.removeprefix("+ "), meters=(*meters,), tanks=(*tanks,)))
    return zones
