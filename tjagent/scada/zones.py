"""A project's metered zones: their meters, and the tanks that the model puts inside them."""

import attrs

from tjagent.hydraulics.notes import Notes, some_of
from tjagent.project.settings import Zone
from tjagent.project.snapshot import Snapshot
from tjagent.protocol.errors import Invalid
from tjagent.scada.anomalies.zones import includes_filling, tanks_inside
from tjagent.scada.readings import DAY, Series
from tjagent.scada.storage import filling
from tjagent.scada.store import Store

Terms = list[tuple[int, str]]  # Signs and device ids.


@attrs.frozen
class Storage:
    """What a zone's tanks take in is no part of what the zone uses."""

    levels: dict[int, str]  # By tank, its level's device.
    unmeasured: list[str]
    unplaced: list[str]  # Tanks that may or may not lie inside.

    @classmethod
    def of(cls, snapshot: Snapshot, store: Store, meters: Terms) -> "Storage":
        network = snapshot.model.network
        elements = [(sign, store.devices[id_].element) for sign, id_ in meters]
        tanks, is_enclosed = tanks_inside(network, elements, snapshot.model.never_open)
        if not is_enclosed:
            return cls({}, [], network.node_ids(tanks))
        gauges = {d.element: d.id for d in store.devices.values() if d.quantity == "level"}
        names = dict(zip(tanks, network.node_ids(tanks), strict=True))
        levels = {tank: gauges[name] for tank, name in names.items() if name in gauges}
        return cls(levels, [name for name in names.values() if name not in gauges], [])

    def fillings(
        self, snapshot: Snapshot, store: Store, inflow: Series, *, cleaned: bool
    ) -> dict[str, Series]:
        """By tank: in L/s, from each of the inflow's instants to the next."""
        around = int(inflow.times[0]) - 2 * DAY, int(inflow.times[-1]) + 2 * DAY
        return {
            snapshot.model.network.nodes[tank].id: filling(
                snapshot.model, tank, store.window(id_, *around, cleaned=cleaned), inflow
            )
            for tank, id_ in self.levels.items()
        }

    def warn(self, zone: str, notes: Notes) -> None:
        if self.unmeasured:
            notes.warn(*includes_filling(zone, self.unmeasured))
        if tanks := some_of(self.unplaced):
            notes.warn(
                f"In the model, the meters of {zone} do not enclose it. If {tanks} lies inside, "
                "the zone's flow includes its filling.",
                f"模型中 {zone} 未被流量计完全围合。若 {tanks} 位于区内，则流量中包含其进水量。",
            )


def zone_terms(store: Store, zone: Zone) -> Terms:
    """Raises Refusal."""
    terms = [(1, id_) for id_ in store.resolve(zone.inflows)]
    return of_one_unit(store, terms + [(-1, id_) for id_ in store.resolve(zone.outflows)])


def of_one_unit(store: Store, terms: Terms) -> Terms:
    if len({store.devices[id_].unit for _, id_ in terms}) != 1:
        units = ", ".join(f"{id_} in {store.devices[id_].unit or 'no unit'}" for _, id_ in terms)
        raise Invalid(
            f"Only devices with the same unit can be added: {units}.",
            f"只有单位相同的设备才能相加：{units}。",
        )
    return terms
