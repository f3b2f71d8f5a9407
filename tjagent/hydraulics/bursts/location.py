"""Ranks the pipes by how much of the readings' step a leak on each would explain.

Steps are compared after whitening: a pattern that the readings show every day, such as a pump's
start or a swing in demand, counts for little, and one that they never show counts for much.
"""

from collections.abc import Sequence

import attrs
import numpy as np
from scipy.linalg import solve_triangular
from scipy.sparse import csr_array
from scipy.sparse.csgraph import depth_first_order, dijkstra

from tjagent.hydraulics.bursts.responses import Probe
from tjagent.hydraulics.bursts.steps import Steps, measure_steps
from tjagent.hydraulics.engine import Engine
from tjagent.hydraulics.network import Network
from tjagent.hydraulics.notes import Notes
from tjagent.hydraulics.readings import HOUR, Flags, Floats, Ints, Series
from tjagent.protocol.errors import invalid

ONSET_SLACK = 2 * HOUR
SPREAD_JUNCTIONS = 800
REFINED_JUNCTIONS = 300
PRESSURE_NOISE_M = 0.01
FLOW_NOISE_LPS = 0.1
MODEL_ERROR = 0.05  # Of each sensor's step.
# In squared standard deviations: what counts as a burst, and as fitting as well as the best.
SIGNIFICANT = 25
AS_GOOD = 9


@attrs.frozen(eq=False)
class Location:
    time: int
    pipes: Ints  # Best first.
    scores: Floats
    flow_lps: float
    significant: bool
    area: Ints  # The pipes that fit about as well as the best.
    radius_m: float
    changes: list[tuple[Series, float]]  # The sensors that stood out most come first.


def split_devices(network: Network, devices: Sequence[Series]) -> tuple[list[Series], list[Series]]:
    """The sensors that a leak moves at once, and those that give the tanks' and pumps' state."""
    sensors, plant = [], []
    for device in devices:
        node, link = network.node_at.get(device.element), network.link_at.get(device.element)
        node_kind = None if node is None else network.nodes[node].kind
        link_kind = None if link is None else network.links[link].kind
        match device.quantity:
            case "pressure" | "head" if node_kind == "junction":
                sensors.append(device)
            case "flow" if link_kind:
                sensors.append(device)
                plant += [device] if link_kind == "pump" else []
            case "level" if node_kind == "tank":
                plant.append(device)
            case "status" if link_kind:
                plant.append(device)
    return sensors, plant


def locate(
    engine: Engine,
    sensors: Sequence[Series],
    plant: Sequence[Series],
    began: tuple[int, int],
    notes: Notes,
) -> Location:
    """`began` is when it is said to have begun: one time twice, or a period to search.

    The engine stands at that time of day. Raises Refusal.
    """
    network = engine.network
    steps = measure_steps(sensors, began[0] - ONSET_SLACK, began[1] + ONSET_SLACK)
    near = np.flatnonzero((steps.times >= began[0] - ONSET_SLACK) & (steps.certainty > 0))
    near = near[steps.times[near] <= began[1] + ONSET_SLACK]
    if not len(near):
        raise invalid("It takes readings from both before and after that time.", "no_scada")

    engine.begin_trials()
    probe = Probe(engine, sensors, plant)
    probe.settle(began[0])
    spread = _everyday_spread(sensors, steps, probe.to_demand())
    onset = _onset(steps, near, spread, began)
    time, known = int(steps.times[onset]), ~np.isnan(steps.sizes[onset])
    change = steps.sizes[onset, known]
    probe.settle(time - steps.side_s // 2)
    switching = probe.settle(time + steps.side_s // 2)
    probe.settle(time)
    spread += np.outer(switching, switching)
    spread = spread[np.ix_(known, known)] + np.diag((MODEL_ERROR * change) ** 2)
    whitener = _whitener(spread)
    observed = whitener @ change

    graph = _graph(network)
    responses = _responses(engine, probe, graph, known, whitener, observed, notes)
    pipes = network.group("pipes")
    of_pipes = (responses[network.starts[pipes]] + responses[network.ends[pipes]]) / 2
    flows, explained = _fit(of_pipes, observed)
    order = np.argsort(-explained, kind="stable")
    best, total = order[0], max(float(observed @ observed), 1e-12)

    history = np.nan_to_num(steps.sizes[steps.earlier][:, known]) @ whitener.T
    false_fits = [_fit(of_pipes, row)[1].max() for row in history[:: len(history) // 500 + 1]]
    by_chance = np.quantile(false_fits or [0], 0.98)
    misfit = max(1, (total - explained[best]) / max(1, len(observed) - 3))
    area = pipes[order[explained[order] >= explained[best] - AS_GOOD * misfit]]
    ends = [network.starts[area[0]], network.ends[area[0]]]
    reach = dijkstra(graph, directed=False, indices=ends, min_only=True)
    reach = np.maximum(reach[network.starts[area]], reach[network.ends[area]])
    used = [sensor for sensor, is_known in zip(sensors, known, strict=True) if is_known]
    standing_out = np.argsort(-np.abs(change) / np.sqrt(np.diag(spread)))
    return Location(
        time=time,
        pipes=pipes[order],
        scores=explained[order] / total,
        flow_lps=float(flows[best]),
        significant=bool(explained[best] > max(SIGNIFICANT, total / 3, by_chance)),
        area=area,
        radius_m=float(reach[np.isfinite(reach)].max() + network.lengths[area[0]] / 2),
        changes=[(used[at], float(change[at])) for at in standing_out],
    )


def _everyday_spread(sensors: Sequence[Series], steps: Steps, to_demand: Floats) -> Floats:
    """The covariance of steps with no burst: from earlier days, or else as the model suggests."""
    noise = np.array(
        [FLOW_NOISE_LPS if s.quantity == "flow" else PRESSURE_NOISE_M for s in sensors]
    )
    history = steps.sizes[steps.earlier]
    counts = np.sum(~np.isnan(history), axis=0)
    is_learnt = counts >= 3 * len(sensors) + 24
    scaled = np.nan_to_num(history) * is_learnt / np.sqrt(counts.clip(min=1))
    assumed = to_demand * ~is_learnt
    noise = np.where(is_learnt, noise, 2 * noise + MODEL_ERROR * np.abs(to_demand))
    return np.asarray(scaled.T @ scaled + np.outer(assumed, assumed) + np.diag(noise**2))


def _onset(steps: Steps, near: Ints, spread: Floats, began: tuple[int, int]) -> int:
    """The row at the time that was given, unless one near it shows a clearly larger step."""
    sizes = np.nan_to_num(steps.sizes[near]) @ _whitener(spread).T
    strength = np.sum(sizes**2, axis=1) * steps.certainty[near]
    if began[0] == began[1]:
        strength[min(np.searchsorted(steps.times[near], began[0]), len(near) - 1)] *= 1.2
    return int(near[strength.argmax()])


def _whitener(spread: Floats) -> Floats:
    return np.asarray(solve_triangular(np.linalg.cholesky(spread), np.eye(len(spread)), lower=True))


def _fit(responses: Floats, observed: Floats) -> tuple[Floats, Floats]:
    """For each response, the leak that fits best, and how much of the squared step it explains."""
    along = (responses @ observed).clip(min=0)
    flows = along / np.sum(responses**2, axis=1).clip(min=1e-12)
    return flows, flows * along


def _graph(network: Network) -> csr_array:
    size = len(network.nodes)
    ends = np.sort([network.starts, network.ends], axis=0)
    # Parallel links would add up their lengths.
    _, first = np.unique(ends[0] * size + ends[1], return_index=True)
    return csr_array((network.lengths[first].clip(min=0.1), tuple(ends[:, first])), (size, size))


def _responses(
    engine: Engine,
    probe: Probe,
    graph: csr_array,
    known: Flags,
    whitener: Floats,
    observed: Floats,
    notes: Notes,
) -> Floats:
    """Each node's whitened response to a leak.

    A spread of junctions is tried, and stands in for their neighbours. Then the most promising
    junctions are tried themselves, each with the flow that fitted.
    """
    network = engine.network
    is_candidate = np.zeros(len(network.nodes), bool)
    is_candidate[network.group("junctions")] = True
    is_candidate &= ~engine.cut_off()
    walked = np.zeros(0, int)
    for source in network.sources:
        if source not in walked:
            walked = np.append(walked, depth_first_order(graph, source, directed=False)[0])
    walked = walked[is_candidate[walked]]
    if not len(walked):
        raise invalid("The model has no junction with water at that time.")
    spread = walked[:: -(-len(walked) // SPREAD_JUNCTIONS)]
    typical = float(np.clip(0.03 * engine.demands()[walked].clip(min=0).sum(), 2, 20))

    responses = np.zeros((len(network.nodes), len(observed)))

    def attempt(nodes: Ints, flows: Floats, done: int) -> None:
        for count, (node, lps) in enumerate(zip(nodes, flows, strict=True), done):
            if count % 200 == 0:
                notes.progress(f"Tried leaks at {count} junctions", f"已试算 {count} 个节点的漏损")
            responses[node] = whitener @ probe.to_leak(node, lps)[known]

    attempt(spread, np.full(len(spread), typical), 0)
    nearest = dijkstra(graph, False, spread, return_predecessors=True, min_only=True)[2]
    responses[nearest >= 0] = responses[nearest[nearest >= 0]]
    flows, explained = _fit(responses, observed)
    refined = walked[np.argsort(-explained[walked], kind="stable")[:REFINED_JUNCTIONS]]
    attempt(refined, flows[refined].clip(typical / 4, 20 * typical), len(spread))
    return responses
