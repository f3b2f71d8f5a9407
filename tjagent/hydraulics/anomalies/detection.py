"""Runs every check over a window, and makes one list of what they find."""

import collections
from collections.abc import Callable, Iterable, Sequence

import attrs
import numpy as np

from tjagent.hydraulics.anomalies.controls import check_controls
from tjagent.hydraulics.anomalies.events import Event
from tjagent.hydraulics.anomalies.grid import lay_out
from tjagent.hydraulics.anomalies.inflow import check_inflow
from tjagent.hydraulics.anomalies.relations import BRIDGE, check_relations
from tjagent.hydraulics.anomalies.sensors import sound_part, unusual_gaps
from tjagent.hydraulics.anomalies.zones import Zone, find_zones
from tjagent.hydraulics.network import Network
from tjagent.hydraulics.notes import Notes
from tjagent.hydraulics.readings import DAY, HOUR, Gap, Series

LONGEST_HISTORY = 366 * DAY
SHORTEST_HISTORY = 7 * DAY
# The cost of comparing devices grows with the cube of their number.
MAX_COMPARED = 300


@attrs.frozen
class Detection:
    events: list[Event]
    learnt: tuple[int, int] | None


def detect(
    devices: Sequence[Series],
    start: int,
    end: int,
    *,
    network: Network,
    zones: Sequence[Zone],
    is_real: Callable[[Gap], bool],
    notes: Notes,
) -> Detection:
    """Some device has a reading in the window. With no `zones`, the meters' places define them."""
    inside = [part for device in devices if len(part := device.between(start, end))]
    start, end = min(int(d.times[0]) for d in inside), max(int(d.times[-1]) for d in inside)
    learn_from, learn_until = _history([d for d in devices if len(d.between(start, end))], start)
    if learn_until > start:
        learn_until = min(learn_until, start + (end - start) // 2)
        notes.warn(
            "There is under a week of earlier readings, so the window's first days were also "
            "taken as normal. An event in those days may be missed.",
            "此前的读数不足一周，因此把窗口的最初几天也视为正常，这几天内的事件可能漏报。",
        )

    notes.progress("Checking each device", "逐个检查设备")
    events, sound = [], []
    silent: dict[tuple[int, int], list[str]] = collections.defaultdict(list)
    for device in (device.between(learn_from, end) for device in devices):
        for gap in filter(is_real, unusual_gaps(device, learn_until, start, end)):
            silent[gap.start, gap.end].append(device.id)
        if len(device) and device.times[-1] >= start:
            part, faults = sound_part(device, learn_until, start)
            events += faults
            sound += [part] if len(part) else []

    notes.progress("Comparing the devices", "比对各设备的读数")
    grid = lay_out(sound, learn_until, start) if sound else None
    if grid and grid.judged.any():
        present = {device.id for device in sound}
        zones = [z for z in zones if present.issuperset(id_ for _, id_ in z.meters)]
        zones = zones or find_zones(network, sound)
        inflows = [event for zone in zones for event in check_inflow(grid, zone)]
        related = [check_relations(part) for part in grid.split(MAX_COMPARED)]
        if None in related:
            notes.warn(
                "There are too few earlier readings to compare devices with each other.",
                "此前的读数太少，无法在设备之间相互比对。",
            )
        others = [event for found in related for event in found or ()]
        others += check_controls(grid, network)
        stored = {id_ for zone in zones for _, id_ in zone.tanks}
        inflows = [event for event in inflows if not _is_in_doubt(event, stored, others)]
        by_id = {device.id: device for device in sound}
        events += [_on_samples(e, by_id, start, end) for e in _joined(inflows, others)]

    events += [
        Event(kind="gap", check="own", start=first, end=last, device_ids=tuple(ids))
        for (first, last), ids in silent.items()
    ]
    learnt = grid.times[grid.learning] if grid else ()
    return Detection(
        sorted(events, key=lambda event: (event.start, event.kind, event.device_ids)),
        (int(learnt[0]), int(learnt[-1])) if len(learnt) else None,
    )


def _history(devices: Sequence[Series], start: int) -> tuple[int, int]:
    """The last year of readings before `start`, made up to a week from what follows if need be."""
    earlier = [part for device in devices if len(part := device.between(-(2**62), start - 1))]
    first = max((int(device.times[-1]) for device in earlier), default=start) - LONGEST_HISTORY
    covered = max((len(d.between(first, start)) * d.step for d in earlier), default=0)
    return first, start + max(0, SHORTEST_HISTORY - covered)


def _is_in_doubt(inflow: Event, levels: set[str], others: list[Event]) -> bool:
    """A balance that rests on a tank's level means little once the readings have gone astray."""
    return not levels.isdisjoint(inflow.device_ids) and any(
        other.start < inflow.start - HOUR < other.end
        and not set(other.device_ids).isdisjoint(inflow.device_ids)
        for other in others
    )


def _joined(inflows: list[Event], others: Iterable[Event]) -> list[Event]:
    """One cause, one event: a burst upsets every relation around it, and checks overlap."""
    events = list(inflows)
    for event in sorted(others, key=lambda event: event.start - event.end):
        for at, longer in enumerate(events):
            if longer.check == "inflow":
                reach = DAY if longer.kind == "night_flow_rise" else 0
                is_part = event.overlap(longer.start - reach, longer.end + reach)
                if is_part > (event.end - event.start) / 2 and event.kind != "drift":
                    events[at] = _with_devices(longer, event)
                    break
            elif event.overlap(longer.start - BRIDGE, longer.end + BRIDGE) > 0 and (
                set(event.device_ids) & set(longer.device_ids)
            ):
                events[at] = attrs.evolve(
                    _with_devices(longer, event),
                    start=min(event.start, longer.start),
                    end=max(event.end, longer.end),
                )
                break
        else:
            events.append(event)
    return events


def _with_devices(event: Event, other: Event) -> Event:
    return attrs.evolve(event, device_ids=(*dict.fromkeys(event.device_ids + other.device_ids),))


def _on_samples(event: Event, devices: dict[str, Series], start: int, end: int) -> Event:
    first, last = max(event.start, start), min(event.end, end)
    times = np.concatenate([devices[id_].between(first, last).times for id_ in event.device_ids])
    if len(times):
        first, last = int(times.min()), int(times.max())
    return attrs.evolve(event, start=first, end=last)
