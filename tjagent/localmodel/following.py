"""A follow-up's line says only what differs. Here it is made whole from the previous one."""

import re
from datetime import datetime, timedelta

from tjagent.localmodel.lines import OF_A_CHANGE, Parts, line_of, parts_of
from tjagent.protocol.times import read_span

SAME = "same"
_RIVALS = ({"zone", "device_ids"}, {"below", "above", "at_least", "at_most"})
_DAY_OF_MONTH = re.compile(r"(?:the )?(\d{1,2})(?:[日号]|st|nd|rd|th)")
_DAYS_ON = {1: "after|next|following|第二天|后一天|次日", -1: "before|previous|前一天"}


def whole_line(line: str, previous: str) -> str:
    (verb, new), (old_verb, parts) = parts_of(line), parts_of(previous)
    new = [(key, value.rstrip("呢吗？") or value) for key, value in new]  # As in 13号呢.
    if verb != SAME:
        return line_of(verb, new)
    at = next((at for at, (key, _) in enumerate(new) if key in ("change", "sweep")), len(new))
    fields, changes = new[:at], new[at:]
    given = {key for key, _ in fields}
    dropped = given - {"failed_valves", *OF_A_CHANGE}
    dropped |= {key for rivals in _RIVALS if rivals & given for key in rivals}
    dropped |= {"quantity"} if "zone" in given else set()
    if "elements" in given | dict(parts).keys() and len(given & {"hour", "aggregate"}) == 1:
        dropped |= {"hour", "aggregate"} if dict(parts).get("aggregate") != "sum" else set()
    start = dict(parts).get("start", "")
    parts = [part for part in parts if part[0] not in dropped]
    for key, value in fields:
        if key in OF_A_CHANGE:
            parts = _in_the_last_change(parts, key, value)
        else:
            parts.append((key, _seen_from(start, value) if key == "start" else value))
    return line_of(old_verb, [*_without(parts, changes), *changes])


def _in_the_last_change(parts: Parts, key: str, value: str) -> Parts:
    at = max((at for at, (own, _) in enumerate(parts) if own in ("change", "sweep")), default=0)
    return [*parts[:at], *(part for part in parts[at:] if part[0] != key), (key, value)]


def _without(parts: Parts, changes: Parts) -> Parts:
    """A change of the same type to the same element takes the earlier one's place."""

    def subject(change: Parts) -> Parts:
        return [part for part in change[:2] if part[0] in ("change", "id")]

    for at, (key, _) in enumerate(parts):
        if key == "change" and subject(parts[at:]) == subject(changes):
            later = (n for n in range(at + 1, len(parts)) if parts[n][0] not in OF_A_CHANGE)
            return parts[:at] + parts[next(later, len(parts)) :]
    return parts


def _seen_from(earlier: str, said: str) -> str:
    """For "the 13th" or "the day after", which count from the day that was last asked about."""
    try:
        then = read_span(earlier, datetime.now().astimezone()).start
        if day := _DAY_OF_MONTH.fullmatch(said):
            then = then.replace(day=int(day[1]))
        else:
            [days] = (
                days
                for days, words in _DAYS_ON.items()
                if re.search(f"(?:{words})(?: day)?$", said)
            )
            then += timedelta(days=days)
    except ValueError:
        return said
    has_year = re.search(r"\d{4}", earlier)
    return f"{then.day} {then:%B}" + (f" {then.year}" if has_year else "")
