"""Readings that come one by one, from a connector or through the API."""

import collections
import contextlib
import functools
import math
import re
import time
from collections.abc import Callable, Sequence
from zoneinfo import ZoneInfo

import numpy as np

from tjagent.project.snapshot import Snapshot
from tjagent.protocol.errors import BadValue, Invalid
from tjagent.protocol.server.feeds import Receipt
from tjagent.scada.cells import MAX_READING, STATUS_WORDS
from tjagent.scada.connectors import Reading
from tjagent.scada.devices import Device, Tags, read_devices
from tjagent.scada.history.appending import Import
from tjagent.scada.history.home import ledger_of
from tjagent.scada.history.ledger import API
from tjagent.scada.history.rows import READING
from tjagent.scada.history.schema import Quality
from tjagent.scada.strays import NO_VALUE, Strays
from tjagent.scada.times import NO_TIME, read_stamp
from tjagent.scada.wall_clock import WallClock

_Time = tuple[int, bool]  # And whether it is on the wall clock, not an instant.


def receive(snapshot: Snapshot, feed: str, sender: str, given: Sequence[Reading]) -> Receipt:
    """The API's batch is refused whole for one bad row. A connector's is stored without it."""
    clock, arrival = WallClock.of(snapshot.settings.zone), int(time.time())
    devices, tags = _devices(snapshot)
    read_time = functools.cache(functools.partial(_time, snapshot, feed))
    rows, skipped = collections.defaultdict(list), []
    for at, reading in enumerate(given):
        try:
            device, row = _row(reading, devices, tags, read_time)
            rows[device].append(row)
        except BadValue as fault:
            if feed == API:
                raise Invalid(
                    f"readings.{at}.{fault} No reading of this batch was stored.",
                    f"readings.{at}.{fault.chinese}本批读数均未保存。",
                    "bad_reading",
                ) from None
            skipped.append(str(fault))

    strays, readings = Strays(arrival, clock), {}
    for device, own in rows.items():
        found = np.array([row[:3] for row in own], READING)
        if any(is_local := [row[3] for row in own]):
            found["time"][is_local] = clock.instants(found["time"][is_local])
        readings[device.id] = strays.judged(device, found)
    entry = Import(ledger_of(snapshot), feed, sender, arrival)
    entry.add(readings)
    warnings = list(strays.reports())
    if skipped:
        warnings.append(f"Skipped {len(skipped)} reading(s), the first for its {skipped[0]}")
    return Receipt(
        received=len(given),
        stored=entry.added,
        set_aside=sum(int(np.count_nonzero(each["quality"])) for each in readings.values()),
        import_number=entry.number,
        warnings=warnings,
    )


@functools.lru_cache(8)
def _devices(snapshot: Snapshot) -> tuple[dict[str, Device], Tags]:
    devices = {device.id: device for device in read_devices(snapshot).devices}
    return devices, Tags(devices)


def _row(
    reading: Reading, devices: dict[str, Device], tags: Tags, read_time: Callable[[str], _Time]
) -> tuple[Device, tuple[int, float, int, bool]]:
    name = reading.device_id[:200]
    if (id_ := tags.find(name)) is None:
        raise BadValue(
            f"device_id: devices.csv has no {name!r} that can be used.",
            f"device_id：devices.csv 中没有可用的设备 {name!r}。",
        )
    seconds, is_local = read_time(reading.time[:80])
    quality = Quality.GOOD if reading.is_good else Quality.FLAGGED
    return devices[id_], (seconds, _value(devices[id_], reading), quality, is_local)


def _time(snapshot: Snapshot, feed: str, text: str) -> _Time:
    settings, own = snapshot.settings, snapshot.settings.feeds.get(feed)
    written_in = ZoneInfo(own.time_zone) if own and own.time_zone else None
    if not re.fullmatch(r"\d{5}(\.\d+)?", text):  # Only a spreadsheet counts in days.
        for as_utc in (True, False):
            times = set(read_stamp(text, settings.zone, written_in, as_utc=as_utc))
            if len(times) == 1 and NO_TIME not in times:
                return times.pop(), not as_utc
    raise BadValue(
        f"time: {text!r} is neither like 2026-03-31T14:30:00+08:00 nor a Unix time.",
        f"time：{text!r} 应形如 2026-03-31T14:30:00+08:00，或为 Unix 时间。",
    )


def _value(device: Device, reading: Reading) -> float:
    value = math.nan
    if device.quantity == "status" and isinstance(reading.value, str):
        value = STATUS_WORDS.get(reading.value.strip().lower(), value)
    with contextlib.suppress(ValueError, TypeError, OverflowError):
        value = float(reading.value)  # type: ignore[arg-type]
    if value in NO_VALUE or not (abs(value) < MAX_READING or reading.is_good):
        return -math.inf
    if not abs(value) < MAX_READING:
        text = str(reading.value)[:40]
        raise BadValue(f"value: {text!r} is no reading.", f"value：{text!r} 不是有效读数。")
    if (factor := device.factor_from(reading.unit or device.file_unit)) is None:
        raise BadValue(
            f"unit: {reading.unit!r} cannot be turned into {device.file_unit!r}.",
            f"unit：{reading.unit!r} 无法换算为 {device.file_unit!r}。",
        )
    return value * factor
