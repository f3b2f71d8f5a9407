"""Dates and times as files and requests write them.

Here a time is the whole seconds since 1970 on the project's wall clock. An instant is a Unix time.
"""

import calendar
import contextlib
import functools
import re
import unicodedata
from datetime import UTC, date, datetime, timedelta, tzinfo

from tjagent.protocol.errors import BadValue, Invalid
from tjagent.protocol.times import clock_hours, names_a_month, read_span
from tjagent.scada.readings import DAY, HOUR, Gap

NO_TIME = -(2**62)
# A date such as 06/01/14 is read in each of these orders. The whole file then settles which holds.
DATE_ORDERS = ("day-first", "month-first", "year-first")
Stamp = tuple[int, int, int]

_EPOCH = datetime(1970, 1, 1)
_EXCEL_DAYS_TO_EPOCH = 25569
_YEARS = range(1970, 2200)
_UNREADABLE = (NO_TIME, NO_TIME, NO_TIME)
_MONTHS = {name.lower(): number for number, name in enumerate(calendar.month_abbr) if name}
_STAMP = re.compile(
    r"""(?P<a>\d{1,4}|[a-z]{3,9}) (?P<mark>[-/.年\ ])\ ?
        (?P<b>\d{1,2}|[a-z]{3,9}) (?:[-/.月\ ,])\ ? (?P<c>\d{4}|\d{1,2}) [日号]?
        (?: (?:(?<=[日号])|[t\ ,_]+) (?P<noon>上午|下午)?\ ? (?P<hour>\d{1,2}) [时点]?
            (?: (?:(?<=[时点])|[:.]) (?P<minute>\d{1,2}) 分?
                (?: (?:(?<=分)|[:.]) (?P<second>\d{1,2}(?:[.,]\d+)?) 秒? )? )?
            \ ?(?P<half>[ap]m)?
            \ ?(?P<offset>z|(?:utc|gmt)?[+-]\d{1,2}(?::?\d{2})?|utc|[a-z]{2,3}t)? )?""",
    re.VERBOSE | re.ASCII,
)
_COMPACT = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)(?:[t ]?(\d\d)(?::?(\d\d)(?::?(\d\d))?)?)?(z?)")
# Hours ahead of UTC. BST, CST and IST each mean several zones, so only the project's own is read.
_ABBREVIATIONS = {
    "z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3,
    "sast": 2, "hkt": 8, "sgt": 8, "awst": 8, "jst": 9, "kst": 9, "aest": 10, "aedt": 11,
    "nzst": 12, "nzdt": 13, "est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8,
    "pdt": -7,
}  # fmt: skip
_LONG_PAST = timedelta(days=180)


def moment(seconds: int) -> datetime:
    return _EPOCH + timedelta(seconds=int(seconds))


def time_text(seconds: int) -> str:
    return moment(seconds).isoformat(" ")


def read_stamp(
    cell: str, zone: tzinfo, written_in: tzinfo | None = None, *, as_utc: bool = False
) -> Stamp:
    """The time in each of DATE_ORDERS, or NO_TIME where the cell cannot be read that way.

    One that names no zone itself is `written_in` that zone, and by default in the project's.
    With `as_utc` it is an instant, and one that is in no named zone cannot be read.
    """
    target = None if as_utc else zone
    text = " ".join(unicodedata.normalize("NFKC", cell).lower().split())
    if compact := _COMPACT.fullmatch(text):
        text = "{}-{}-{} {}:{}:{}{}".format(*compact.groups("00"))
    if match := _STAMP.fullmatch(text):
        return _read_parts(match, zone, written_in, target)
    if re.fullmatch(r"[2-7]\d{4}([.,]\d+)?", text):
        seconds = round((float(text.replace(",", ".")) - _EXCEL_DAYS_TO_EPOCH) * DAY)
        seconds = _moved(seconds, written_in, target)
    elif re.fullmatch(r"1\d{9}(\d{3}|\.\d+)?", text):
        seconds = _moved(int(text[:10]), UTC, target)
    else:
        return _UNREADABLE
    return seconds, seconds, seconds


@functools.lru_cache(256)
def offset_named(name: str, zone: tzinfo) -> int | None:
    """Seconds ahead of UTC, of a name in small letters."""
    if found := re.fullmatch(r"(?:utc|gmt)?([+-])(\d\d?):?(\d\d)?", name):
        ahead = int(found[2]) * HOUR + int(found[3] or 0) * 60
        return None if ahead >= DAY else ahead if found[1] == "+" else -ahead
    for month in (1, 7):
        own = datetime(datetime.now(UTC).year, month, 1, tzinfo=zone)
        if (own.tzname() or "").lower() == name:
            return round((own.utcoffset() or timedelta()).total_seconds())
    return _ABBREVIATIONS[name] * HOUR if name in _ABBREVIATIONS else None


def parse_span(text: str, zone: tzinfo, name: str, newest: int) -> tuple[int, int]:
    """A request's time: its first and last second. Raises Refusal.

    Where the `newest` reading is long past, a date with no year is in the readings' last year.
    """
    now = datetime.now(zone)
    if names_a_month(text) and now.replace(tzinfo=None) - moment(newest) > _LONG_PAST:
        now = moment(newest + 7 * DAY).replace(tzinfo=zone)
    try:
        span = read_span(text, now)
    except BadValue as fault:
        # As a file's stamp, such as a Unix time, unless the order of its date is open.
        if re.match(r"\d{8}", text) and (seconds := read_stamp(text, zone)[0]) != NO_TIME:
            return seconds, seconds
        raise Invalid(
            f"{name}: {fault}. Write it as 2024-03-31 14:30, yesterday or last week.",
            f"{name}：{fault.chinese}。请写作 2024-03-31 14:30、昨天或上周。",
        ) from None
    first, end = (round((each - _EPOCH).total_seconds()) for each in (span.start, span.end))
    return first, max(first, end - (not span.includes_end))


def parse_time_of_day(text: str) -> tuple[int, int]:
    """Seconds after midnight: from, and up to but without. One time means its minute.

    02:00-04:00 is two hours, while 02:00-03:55 names its last reading: both mean the same.
    """
    with contextlib.suppress(BadValue):
        midnight = datetime(2001, 1, 1)
        with contextlib.suppress(BadValue):
            start = round(clock_hours(text) * 60) * 60
            return start % DAY, start % DAY + 60
        plain = re.sub(r"^(\d+)\s*(?:[-–~～至到]|to)\s*(\d+)$", r"\1:00-\2:00", text.strip())
        span = read_span(plain, midnight.replace(tzinfo=UTC))
        start, end = (round((each - midnight).total_seconds()) for each in (span.start, span.end))
        if span.fixed_by == "clock" and 0 < end - start < DAY + (start == 0):
            return start % DAY, (end - 1) % DAY + 1 + bool((end - start) % HOUR)
    raise Invalid(
        f"time_of_day: {text!r} is not like 02:00-04:00, 08:00 or night.",
        f"time_of_day：{text!r} 应形如 02:00-04:00、08:00 或 night。",
    )


def is_real_gap(gap: Gap, zone: tzinfo) -> bool:
    """False for the hour that the clocks jump over when summer time begins."""
    return any(_moved(seconds, zone, zone) == seconds for seconds in (gap.start, gap.end))


def _read_parts(
    match: re.Match[str], zone: tzinfo, written_in: tzinfo | None, target: tzinfo | None
) -> Stamp:
    hour, minute = int(match["hour"] or 0), int(match["minute"] or 0)
    second = round(float((match["second"] or "0").replace(",", ".")))
    if (half := match["half"] or match["noon"]) and hour <= 12:
        hour = hour % 12 + 12 * (half in ("pm", "下午"))
    clock = hour * HOUR + minute * 60 + second
    if clock > DAY or minute > 59 or second > 60:
        return _UNREADABLE
    if offset := match["offset"]:
        if (ahead := offset_named(offset, zone)) is None:
            return _UNREADABLE
        clock, written_in = clock - ahead, UTC
    first, second, third = (
        day if day == NO_TIME else _moved(day + clock, written_in, target)
        for day in _read_date(*match.group("a", "mark", "b", "c"))
    )
    return first, second, third


@functools.lru_cache(4096)
def _read_date(a: str, mark: str, b: str, c: str) -> Stamp:
    if a.isalpha():
        only = _midnight(c, a, b)
    elif len(a) == 4 or mark == "年":
        only = _midnight(a, b, c)
    elif b.isalpha():
        only = _midnight(c, b, a)
    else:
        # No country writes the month first with dots.
        month_first = NO_TIME if mark == "." else _midnight(c, a, b)
        return _midnight(c, b, a), month_first, _midnight(a, b, c) if len(c) < 3 else NO_TIME
    return only, only, only


def _midnight(year: str, month: str, day: str) -> int:
    with contextlib.suppress(ValueError):
        full_year = int(year) if len(year) > 2 else int(year) + (1900 if int(year) > 69 else 2000)
        found = date(full_year, _MONTHS.get(month[:3]) or int(month), int(day))
        if full_year in _YEARS:
            return (found - _EPOCH.date()).days * DAY
    return NO_TIME


def _moved(seconds: int, source: tzinfo | None, target: tzinfo | None) -> int:
    """To an instant if there is no `target`."""
    if source is None:
        return seconds if target else NO_TIME
    instant = round(moment(seconds).replace(tzinfo=source).timestamp())
    return round(datetime.fromtimestamp(instant, target or UTC).replace(tzinfo=UTC).timestamp())
