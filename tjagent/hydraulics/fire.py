"""A hydrant test: a constant draw at one junction, at one instant, on top of fixed demands."""

import math
from collections.abc import Callable

import attrs
import numpy as np

from tjagent.hydraulics.engine import Engine
from tjagent.hydraulics.toolkit import Floats, Positions

MOST_FLOW_LPS = 10_000
_PRECISION_LPS = 0.01


@attrs.frozen
class HydrantTest:
    """The pressures are every node's."""

    static: Floats
    residual: Floats
    others: Positions  # The other demand junctions that have water.
    available_lps: float
    network_available_lps: float


def hydrant_test(engine: Engine, node: int, flow_lps: float | None, least_m: float) -> HydrantTest:
    """Of the instant that the engine has just solved, demand-driven. No flow means all there is."""
    served = engine.network.group("demand_junctions")
    static, cut_off = engine.pressures(), engine.cut_off()
    others = served[(served != node) & ~cut_off[served]]
    if cut_off[node]:
        return HydrantTest(static, static, others, 0, 0)
    engine.begin_trials()

    def drawing(lps: float) -> Floats:
        with engine.extra_demand(node, lps):
            engine.solve()
            return engine.pressures()

    # A junction that is under the minimum anyway would otherwise allow no flow at all.
    kept = np.append(others[static[others] >= least_m], node)
    available = _largest(lambda lps: drawing(lps)[node] >= least_m, flow_lps or 0)
    shared = _largest(lambda lps: drawing(lps)[kept].min() >= least_m, flow_lps or 0)
    residual = drawing(available if flow_lps is None else flow_lps)
    return HydrantTest(static, residual, others, available, min(shared, available))


def _largest(holds: Callable[[float], bool], guess: float) -> float:
    low, high = 0.0, min(max(guess, 1), MOST_FLOW_LPS)
    while holds(high):
        if high >= MOST_FLOW_LPS:
            return MOST_FLOW_LPS
        low, high = high, min(2 * high, MOST_FLOW_LPS)
    while high - low > _PRECISION_LPS:
        middle = (low + high) / 2
        low, high = (middle, high) if holds(middle) else (low, middle)
    return math.floor(low * 10) / 10
