import itertools
import re
from collections.abc import Iterator

import attrs
import numpy as np

from tjagent.analyses.scada_statistics.contract import (
    SCADA_STATISTICS,
    Statistics,
    StatisticsRequest,
    StatisticsRow,
)
from tjagent.analyses.solving import solves
from tjagent.hydraulics.notes import Notes
from tjagent.project.snapshot import Snapshot
from tjagent.protocol.base import Json
from tjagent.protocol.errors import Invalid, chinese_of
from tjagent.protocol.units import parse_bound
from tjagent.scada.devices import Tags
from tjagent.scada.readings import DAY, HOUR, Series, in_time_of_day, signed_sum
from tjagent.scada.store import Store, open_store
from tjagent.scada.times import parse_time_of_day, time_text
from tjagent.scada.windows import figures, read_window, served, warn_of_empty
from tjagent.scada.zones import Storage, Terms, of_one_unit, zone_terms

MAX_ROWS = 20_000
DEFAULT_NIGHT = "02:00-04:00"
_CONVERSION_NOISE = 1e-9


@solves(SCADA_STATISTICS)
def scada_statistics(snapshot: Snapshot, request: StatisticsRequest) -> Statistics:
    store = open_store(snapshot)
    subjects, night = _subjects(snapshot, store, request)
    used = [id_ for terms in subjects.values() for _, id_ in terms]
    period = store.require_period(used)
    start, end = read_window(request.start, request.end, snapshot.settings.zone, period, None)
    time_of_day = request.time_of_day
    if time_of_day and time_of_day.lower() in ("night", "夜间"):
        time_of_day = night
    clock = parse_time_of_day(time_of_day) if time_of_day else (0, DAY)

    flows = [(1, id_) for id_ in used if store.devices[id_].quantity == "flow"]
    together = " + ".join(used)
    if (
        is_summed := bool(request.device_ids)
        and request.per == "all"
        and len(flows) == len(used) > 1
    ):
        subjects[together] = flows

    rows: list[StatisticsRow] = []
    empty, notes = [], Notes(request.language)
    net_of: list[str] = []
    span = store.clock.span(start, end)
    for name, terms in subjects.items():
        cleaned = request.field == "cleaned_value"
        signed = [(sign, store.window(id_, *span, cleaned=cleaned)) for sign, id_ in terms]
        whole = signed_sum(name, signed)
        if request.zone and whole.quantity == "flow":
            whole, net_of = _less_filling(snapshot, store, terms, whole, cleaned, notes)
        step_h = float(np.median(np.diff(whole.times))) / HOUR if len(whole) > 1 else None
        whole = whole.select(~np.isnan(whole.values))
        whole = attrs.evolve(whole, times=store.clock.shows(whole.times))
        series = whole.select(in_time_of_day(whole.times, *clock))
        series = _hourly_means(series) if net_of else series
        if not len(series):
            empty += [id_ for _, id_ in terms if id_ not in empty]
        for day, part in _days(series, clock) if request.per == "day" else [(None, series)]:
            totals = _totals(part, step_h, request, end)
            if "change" in totals:  # From 06:00 to 12:00, though 12:00 is left out of the rest.
                last = int(part.times[-1])
                closing = whole.between(last, last + (clock[1] - last) % DAY * bool(time_of_day))
                totals["change"] = served(closing.values[-1] - part.values[0])
            rows.append(
                StatisticsRow(
                    device_id=name,
                    quantity=series.quantity,
                    unit=series.unit,
                    day=day,
                    **figures(part.times, part.values),
                    **totals,
                )
            )
        if len(rows) > MAX_ROWS:
            raise Invalid(
                f"That is over {MAX_ROWS} rows. Ask for fewer devices or days.",
                f"结果超过 {MAX_ROWS} 行。请减少设备或天数。",
            )
    total = rows.pop() if is_summed else None
    return Statistics(
        start=time_text(start),
        end=time_text(end),
        time_of_day=time_of_day,
        field=request.field,
        warnings=store.warnings_about(used, request.language)
        + warn_of_empty(store, empty, request.language)
        + notes.warnings,
        net_of_tanks=net_of,
        rows=rows,
        together=total,
    )


def _totals(series: Series, step_h: float | None, request: StatisticsRequest, end: int) -> Json:
    values = series.values
    if series.lasting is not None and len(series):  # A totaliser counts through a gap too.
        hours = np.minimum(series.lasting, end + (end % 60 == 59) - series.times) / HOUR
    elif step_h is None or len(values) < 2:
        return {}
    else:
        hours = np.full(len(values), step_h)
    totals: Json = {"covered_h": served(hours.sum())}
    if series.unit == "L/s":
        totals["volume_m3"] = round(float(values @ hours) * 3.6, 2)
    elif series.quantity == "status":
        is_on = values > 0
        starts = int((is_on[1:] & ~is_on[:-1]).sum())
        totals |= {"running_h": served(hours[is_on].sum()), "start_count": starts}
    else:
        totals["change"] = served(values[-1] - values[0])
    if (request.below, request.above) != (None, None):
        low = -np.inf if request.above is None else _bound(request.above, series, -1)
        high = np.inf if request.below is None else _bound(request.below, series, 1)
        within = (values > low) & (values < high)
        totals |= {"in_band_count": int(within.sum()), "in_band_h": served(hours[within].sum())}
    return totals


def _bound(given: float | str, series: Series, outwards: int) -> float:
    try:
        number, is_included = parse_bound(given, series.unit)
        return number + (outwards if is_included else -outwards) * _CONVERSION_NOISE
    except ValueError as error:
        raise Invalid(f"{series.id}: {error}.", f"{series.id}：{chinese_of(error)}。") from None


def _less_filling(
    snapshot: Snapshot, store: Store, meters: Terms, inflow: Series, cleaned: bool, notes: Notes
) -> tuple[Series, list[str]]:
    """With the tanks whose filling was taken off."""
    storage = Storage.of(snapshot, store, meters)
    fillings = storage.fillings(snapshot, store, inflow, cleaned=cleaned) if len(inflow) else {}
    known = {tank: one.values for tank, one in fillings.items() if not np.isnan(one.values).all()}
    unmeasured = [*storage.unmeasured, *(tank for tank in fillings if tank not in known)]
    attrs.evolve(storage, unmeasured=unmeasured).warn(inflow.id, notes)
    return attrs.evolve(inflow, values=inflow.values - sum(known.values())), list(known)


def _hourly_means(series: Series) -> Series:
    """A level's last digit is worth litres a second over one step, and would set the extremes."""
    hours = np.unique(series.times // HOUR, return_inverse=True)[1]
    means = np.bincount(hours, series.values) / np.bincount(hours)
    return attrs.evolve(series, values=means[hours])


def _subjects(
    snapshot: Snapshot, store: Store, request: StatisticsRequest
) -> tuple[dict[str, Terms], str]:
    """What is summed up under which name, and what `night` means for it."""
    if request.zone:
        zones = snapshot.settings.zones
        if (name := Tags(zones).find(request.zone)) is None:
            known = f"The zones are: {', '.join(zones)}" if zones else "project.toml declares none"
            raise Invalid(
                f"There is no zone {request.zone!r}. {known}. `sum` takes any, as in F1 + F2 - F3.",
                f"没有分区 {request.zone!r}。现有分区：{', '.join(zones) or '无'}。"
                "`sum` 可任意组合，如 F1 + F2 - F3。",
                "unknown_id",
            )
        night = f"{zones[name].night_start:%H:%M}-{zones[name].night_end:%H:%M}"
        return {name: zone_terms(store, zones[name])}, night
    if request.sum:
        terms = of_one_unit(store, _parse_sum(store, request.sum))
        name = " ".join(f"{'+' if sign > 0 else '-'} {id_}" for sign, id_ in terms)
        return {name.removeprefix("+ "): terms}, DEFAULT_NIGHT
    ids = store.resolve(request.device_ids) or [
        id_ for id_, device in store.devices.items() if request.quantity in (None, device.quantity)
    ]
    return {id_: [(1, id_)] for id_ in ids}, DEFAULT_NIGHT


def _parse_sum(store: Store, text: str) -> Terms:
    """An id may itself hold a minus sign or a space, so the longest id that fits is taken."""
    ids = "|".join(map(re.escape, sorted(store.devices, key=len, reverse=True))) or "$^"
    term = re.compile(rf"\s*([+-]?)\s*((?:{ids})(?=\s*(?:[+-]|$))|[^+\s-][^+-]*)", re.IGNORECASE)
    text = text.translate(str.maketrans("＋－−", "+--")).strip()
    terms: Terms = []
    at = 0
    while at < len(text) or not terms:
        if not (match := term.match(text, at)):
            raise Invalid(
                f"sum: {text!r} is not like F1 + F2 - F3.",
                f"sum：{text!r} 的写法不对，应形如 F1 + F2 - F3。",
            )
        terms.append((-1 if match[1] == "-" else 1, store.resolve([match[2].strip()])[0]))
        at = match.end()
    return terms


def _days(series: Series, clock: tuple[int, int]) -> Iterator[tuple[str, Series]]:
    """A time of day that spans midnight belongs to the day on which it ends."""
    days = (series.times + (DAY - clock[0] if clock[0] > clock[1] else 0)) // DAY
    edges = [*np.flatnonzero(np.diff(days, prepend=-1)), len(days)]
    for first, stop in itertools.pairwise(edges):
        yield time_text(days[first] * DAY)[:10], series.select(slice(first, stop))
