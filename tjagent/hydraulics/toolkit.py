"""The EPANET toolkit's handle, arrays and units."""

import contextlib
import ctypes
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs
import numpy as np
from epanet import toolkit as en
from numpy.typing import NDArray

from tjagent.protocol.units import FOOT_M, UNITS

Handle = Any
Floats = NDArray[np.floating[Any]]
Positions = NDArray[np.intp]
Mask = NDArray[np.bool_]

# In the order of the toolkit's codes. The first five mean feet and inches.
FLOW_UNITS = (
    "cfs", "gpm", "mgd", "imgd", "afd", "L/s", "L/min", "ML/d", "m3/h", "m3/d", "m3/s",
)  # fmt: skip
_PSI_PER_M = 0.4333 / FOOT_M  # EPANET's own rounding, so that its settings convert back exactly.


@contextlib.contextmanager
def opened(inp: Path, report: Path | str = os.devnull) -> Iterator[Handle]:
    """The toolkit raises bare Exceptions that hold only a code; the detail goes to `report`."""
    handle = en.createproject()
    try:
        en.open(handle, str(inp), str(report), "")
        en.setreport(handle, "MESSAGES NO")
        yield handle
    finally:
        en.close(handle)
        en.deleteproject(handle)


class Buffer:
    """An array that the toolkit fills, and that numpy reads without a Python loop."""

    def __init__(self, size: int) -> None:
        self.raw = en.doubleArray(size)
        self.values: Floats = np.ctypeslib.as_array(
            (ctypes.c_double * size).from_address(int(self.raw.cast()))
        )


@attrs.frozen
class FileUnits:
    """How many m, mm or L/s one of the file's units is."""

    length: float
    diameter: float
    flow: float
    pressure: float
    emitter_pressure: float  # Follows the flow unit, whatever the pressure unit.
    roughness: float

    @classmethod
    def of(cls, handle: Handle) -> "FileUnits":
        code = en.getflowunits(handle)
        us = code <= en.AFD
        psi = 1 / (_PSI_PER_M * en.getoption(handle, en.SP_GRAVITY))
        pressures = {
            en.PSI: psi,
            en.KPA: psi / 6.895,
            en.BAR: psi / 0.068948,
            en.METERS: 1,
            en.FEET: FOOT_M,
        }
        millifeet = us and en.getoption(handle, en.HEADLOSSFORM) == en.DW
        return cls(
            length=FOOT_M if us else 1,
            diameter=25.4 if us else 1,
            flow=UNITS[FLOW_UNITS[code]].size,
            pressure=pressures[en.getoption(handle, en.PRESS_UNITS)],
            emitter_pressure=psi if us else 1,
            roughness=FOOT_M if millifeet else 1,
        )

    def setting(self, link_type: str) -> float:
        return {"m": self.pressure, "L/s": self.flow, "": 1}[setting_unit(link_type)]


def setting_unit(link_type: str) -> str:
    return {"PRV": "m", "PSV": "m", "PBV": "m", "FCV": "L/s"}.get(link_type, "")
