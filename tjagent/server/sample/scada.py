"""The sample town's SCADA: four weeks from the engine, with noise, and three faults in the last."""

import csv
from datetime import datetime, timedelta
from pathlib import Path

import attrs
import numpy as np

from tjagent.hydraulics.engine import Engine
from tjagent.hydraulics.model import Model
from tjagent.hydraulics.network import Network
from tjagent.protocol.units import convert
from tjagent.scada.readings import DAY, Floats

SEED = 7
START = datetime(2026, 3, 2)  # A Monday, like the model's hour 0.
DAYS = 28
STEP_S = 900
PRESSURE_SENSORS = 12
BURST_LPS = 9.0
# How the whole town's demand, and that of some neighbourhoods, wanders around the model's.
TOWN_SWING = 0.025
NEIGHBOURHOODS = 20
NEIGHBOURHOOD_SWING_LPS = 0.08
PRESSURE_NOISE_M = 0.03
LEVEL_NOISE_M = 0.005
FLOW_NOISE_SHARE = 0.004


@attrs.frozen
class Fault:
    kind: str
    at: str  # A pipe or a device.
    start: datetime
    end: datetime  # Included.

    @property
    def rows(self) -> range:
        first, last = (
            (time - START) // timedelta(seconds=STEP_S) for time in (self.start, self.end)
        )
        return range(first, last + 1)


FROZEN = Fault("frozen", "L_T1", datetime(2026, 3, 24, 6), datetime(2026, 3, 24, 18))
GAP = Fault("gap", "F_PRV1", datetime(2026, 3, 25, 9), datetime(2026, 3, 25, 13))
BURST = Fault("burst", "P200", datetime(2026, 3, 27, 14, 30), datetime(2026, 3, 29, 23, 45))
FAULTS = (FROZEN, GAP, BURST)

# Tag, element, quantity, and the unit and decimals of its file.
Device = tuple[str, str, str, str, int]
_PLANT: list[Device] = [
    ("F_R1", "P-R1", "flow", "m3/h", 1),
    ("F_R2", "P-R2", "flow", "m3/h", 1),
    ("F_T1", "P-T1", "flow", "m3/h", 1),
    ("F_PRV1", "PRV1", "flow", "m3/h", 1),
    ("L_T1", "T1", "level", "m", 2),
    ("S_PU1", "PU1", "status", "", 0),
]


def write_scada(folder: Path, model: Model) -> None:
    gauges = model.network.node_ids(_far_apart(model.network))
    devices = _PLANT + [(f"P_{node}", node, "pressure", "MPa", 4) for node in gauges]
    random = np.random.default_rng(SEED)
    simulated = _simulate(model, devices, random)
    cells = {d[0]: as_logged(d, simulated[:, at], random) for at, d in enumerate(devices)}
    for row in FROZEN.rows:
        cells[FROZEN.at][row] = cells[FROZEN.at][FROZEN.rows.start]
    for row in GAP.rows:
        cells[GAP.at][row] = ""

    times = (str(START + timedelta(seconds=s)) for s in range(0, DAYS * DAY, STEP_S))
    (folder / "scada").mkdir(exist_ok=True)
    for name, rows in {
        "devices.csv": [("id", "element", "quantity", "unit"), *(d[:4] for d in devices)],
        "scada/synthetic.csv": [("time", *cells), *zip(times, *cells.values(), strict=True)],
    }.items():
        with (folder / name).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(rows)


def _far_apart(network: Network) -> list[int]:
    """Each junction as far as can be from the sources and from those before it."""
    junctions = network.group("demand_junctions")
    places = np.array([node.xy for node in network.nodes])
    chosen = list(network.sources)
    for _ in range(PRESSURE_SENSORS):
        distances = np.linalg.norm(places[junctions, None] - places[chosen], axis=2)
        chosen.append(junctions[distances.min(axis=1).argmax()])
    return sorted(chosen[-PRESSURE_SENSORS:])


def _simulate(model: Model, devices: list[Device], random: np.random.Generator) -> Floats:
    network = model.network
    burst = network.links[network.link(BURST.at)]
    stops = range(0, DAYS * DAY, STEP_S)
    neighbourhoods = random.choice(network.group("demand_junctions"), NEIGHBOURHOODS)
    town = np.diff(_wandering(random, len(stops), 1) * TOWN_SWING, axis=0, prepend=0)
    local = _wandering(random, len(stops), NEIGHBOURHOODS) * NEIGHBOURHOOD_SWING_LPS
    local = np.diff(local, axis=0, prepend=0)
    rows = []
    with model.open() as engine:

        def vary(seconds: int) -> None:
            row, past = divmod(seconds, STEP_S)
            if past:
                return
            engine.scale_demands(float(np.exp(town[row, 0])))
            for node, lps in zip(neighbourhoods, local[row], strict=True):
                engine.add_demand(node, lps)
            if row == BURST.rows.start:
                for node in (burst.start, burst.end):
                    engine.set_emitter(node, BURST_LPS / 2 / np.sqrt(engine.pressures()[node]))

        for seconds in engine.steps(stops[-1], stops, before_solve=vary):
            if seconds % STEP_S == 0:
                rows.append(true_values(engine, devices))
    return np.array(rows, float)


def true_values(engine: Engine, devices: list[Device]) -> list[float]:
    network, pressures = engine.network, engine.pressures()
    of_links = {"flow": engine.flows(), "status": engine.open_links()}
    return [
        of_links[quantity][network.link_at[element]]
        if quantity in of_links
        else pressures[network.node_at[element]]
        for _, element, quantity, *_ in devices
    ]


def _wandering(random: np.random.Generator, rows: int, columns: int) -> Floats:
    """Noise of size 1 that remembers the last few hours."""
    memory = 0.9
    noise = random.normal(0, np.sqrt(1 - memory**2), (rows, columns))
    for row in range(1, rows):
        noise[row] += memory * noise[row - 1]
    return noise


def as_logged(device: Device, values: Floats, random: np.random.Generator) -> list[str]:
    _, _, quantity, unit, decimals = device
    noise = random.normal(size=len(values))
    if quantity == "flow":
        values = values * (1 + FLOW_NOISE_SHARE * noise) * convert(1, "L/s", unit)
    elif quantity == "pressure":
        values = (values + PRESSURE_NOISE_M * noise) * convert(1, "m", unit)
    elif quantity == "level":
        values = values + LEVEL_NOISE_M * noise
    return [f"{value:z.{decimals}f}" for value in values]
