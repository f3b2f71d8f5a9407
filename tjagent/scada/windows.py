"""The period that a question about readings means, and the figures of those readings."""

import re
from datetime import tzinfo
from typing import Any

import numpy as np

from tjagent.protocol.base import Language, Text
from tjagent.protocol.errors import Invalid, joined
from tjagent.scada.readings import Floats, Ints
from tjagent.scada.store import Store
from tjagent.scada.times import parse_span, time_text


def read_window(
    start: str | None, end: str | None, zone: tzinfo, period: tuple[int, int], span: int | None
) -> tuple[int, int]:
    """By default it ends with the period, and lasts `span`, or else begins with the period."""
    first, until = parse_span(start, zone, "start", period[1]) if start else (None, None)
    if start and first != until and not re.fullmatch(r"\d{8}|\d{4}\D\d+\D\d+日?", start.strip()):
        end = end or start  # "Last week" is a whole period. A plain date is only where one begins.
    if start and end and re.fullmatch(r"\d{1,2}(?:[日号]|st|nd|rd|th)", end.strip()):
        end = f"{start} to {end}"
    last = parse_span(end, zone, "end", period[1])[1] if end else max(period[1], first or 0)
    if first is None:
        first = min(period[0], last) if span is None else last - span + (last % 60 == 59)
    if first > last:
        raise Invalid(
            f"start ({time_text(first)}) is after end ({time_text(last)}).",
            f"start（{time_text(first)}）晚于 end（{time_text(last)}）。",
        )
    return first, last


def figures(times: Ints, values: Floats) -> dict[str, Any]:
    """The fields of `Figures`."""
    present = ~np.isnan(values)
    times, values = times[present], values[present]
    if not len(values):
        return {"count": 0}
    return {
        "count": len(values),
        "min": served(values.min()),
        "min_time": time_text(times[values.argmin()]),
        "mean": served(values.mean()),
        "max": served(values.max()),
        "max_time": time_text(times[values.argmax()]),
        "first_time": time_text(times[0]),
        "last_time": time_text(times[-1]),
    }


def served(value: float) -> float:
    """Without the last digits' noise, which converting a unit leaves."""
    return float(f"{value:.10g}")


def none_read(store: Store, ids: list[str]) -> Text:
    names, more = ", ".join(ids[:10]), len(ids[10:])
    english = f"No readings of {names}{f' and {more} more' * bool(more)} in this period."
    chinese = f"{names}{f' 等 {len(ids)} 个设备' * bool(more)} 在该时段没有读数。"
    return joined((english, chinese), store.describe_period(ids))


def warn_of_empty(store: Store, ids: list[str], language: Language) -> list[str]:
    return [none_read(store, ids)[language == "zh"]] if ids else []
