"""How a scenario's supply differs from its base run's, over one period."""

import attrs
import numpy as np

from tjagent.hydraulics.query import rounded
from tjagent.hydraulics.results import Results
from tjagent.hydraulics.toolkit import Floats, Mask, Positions
from tjagent.protocol.server.analyses import Difference
from tjagent.protocol.server.scenarios import Row

NOTICEABLE_M = 0.005


@attrs.frozen
class Comparison:
    """Arrays are [time, node], at the times of the period that both runs reached."""

    results: Results
    base: Results
    nodes: Positions
    seconds: Positions
    pressures: Floats
    base_pressures: Floats
    cut_off: Mask  # And supplied in the base run.

    @classmethod
    def of(
        cls, results: Results, base: Results, nodes: Positions, first_s: int, last_s: int
    ) -> "Comparison | None":
        """None where a run stopped before the period."""
        seconds = np.intersect1d(results.seconds[results.window(first_s, last_s)], base.seconds)
        if not len(seconds):
            return None
        now, before = (np.searchsorted(run.seconds, seconds) for run in (results, base))
        return cls(
            results,
            base,
            nodes,
            seconds,
            results.recorded["pressure"][now].take(nodes, 1),
            base.recorded["pressure"][before].take(nodes, 1),
            (results.cut_off[now] & ~base.cut_off[before]).take(nodes, 1),
        )

    def newly_under(self, limit_m: float) -> Mask:
        """For each node. A drop too small to notice does not count, nor does the solver's noise."""
        under = (self.pressures < limit_m - NOTICEABLE_M) & (self.base_pressures >= limit_m)
        return np.asarray(under.any(0))

    def total(self, run: Results, amounts: Floats) -> float:
        """Of amounts that are each of the interval before their time."""
        return float(amounts[run.window(self.seconds[0] + 1, self.seconds[-1])].sum())

    def difference(self, limit_m: float) -> Difference:
        results, base = runs = self.results, self.base
        network, lasts = results.network, len(self.seconds) > 1
        cut_off = self.cut_off.any(0)
        low = self.newly_under(limit_m) & ~cut_off
        period = self.seconds[0], self.seconds[-1]
        peak, base_peak = (
            run.recorded["unmet_demand"][run.window(*period)].sum(1).max() for run in runs
        )
        totals = {
            "unmet_volume_m3": self.total(results, results.unmet_m3),
            "base_unmet_volume_m3": self.total(base, base.unmet_m3),
        }
        if results.leaked_m3.any():
            totals["leaked_volume_m3"] = self.total(results, results.leaked_m3)
        if len(network.group("pumps")):
            totals["energy_kwh"] = self.total(results, results.recorded["energy"])
            totals["base_energy_kwh"] = self.total(base, base.recorded["energy"])
        changes = self.pressures - self.base_pressures
        changes[self.cut_off] = 0
        return Difference(
            pressure_limit_m=limit_m,
            cut_off_count=int(cut_off.sum()),
            low_pressure_count=int(low.sum()),
            already_low_count=int((self.base_pressures < limit_m).any(0).sum()),
            peak_unmet_lps=round(float(peak), 2),
            base_peak_unmet_lps=round(float(base_peak), 2),
            largest_pressure_drop=self._largest(-changes),
            largest_pressure_rise=self._largest(changes),
            cut_off_nodes=network.node_ids(self.nodes[cut_off]),
            low_pressure_nodes=network.node_ids(self.nodes[low]),
            **{name: round(total, 2) for name, total in totals.items() if lasts},
        )

    def _largest(self, changes: Floats) -> Row | None:
        if not changes.size or changes.max() < NOTICEABLE_M:
            return None
        time, column = at = np.unravel_index(changes.argmax(), changes.shape)
        return Row(
            id=self.results.network.nodes[self.nodes[column]].id,
            hour=rounded(self.seconds[time] / 3600),
            value=rounded(self.pressures[at]),
            base_value=rounded(self.base_pressures[at]),
            change=rounded(self.pressures[at] - self.base_pressures[at]),
        )
