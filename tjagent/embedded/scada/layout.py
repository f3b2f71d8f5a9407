"""Where a SCADA sheet keeps its times, tags and values."""

from collections.abc import Sequence
from datetime import UTC

import attrs

from tjagent.embedded.scada.devices import TAG_HEADINGS, UNIT_HEADINGS, Tags
from tjagent.embedded.scada.times import NO_TIME, read_stamp
from tjagent.embedded.tables import Record, Sheet, bad_file, heading_finder

find_heading = heading_finder(
    {
        "time": (
            *("timestamp", "datetime", "date/time", "ts", "local time", "sample time", "zeit"),
            *("时间", "时刻", "日期时间", "时间戳", "采集时间", "采样时间", "监测时间", "数据时间"),
            *("记录时间", "上报时间"),
        ),
        "date": ("day", "datum", "日期", "采集日期"),
        "tag": ("id", *TAG_HEADINGS),
        "value": (
            *("val", "reading", "monitored value", "measurement"),
            *("值", "数值", "监测值", "测量值", "测值", "读数", "数据"),
        ),
        "unit": UNIT_HEADINGS,
    }
)


@attrs.frozen
class Layout:
    """Column numbers. A long sheet has `tag` and `value`; a wide one has a column for each tag."""

    time: tuple[int, ...]  # One column, or the date's and the clock's.
    tag: int | None
    value: int | None
    unit: int | None
    others: tuple[int, ...]

    def stamp(self, cells: Sequence[str]) -> str:
        if len(self.time) == 1:
            return cells[self.time[0]]
        day, clock = (cells[at].strip() for at in self.time)
        # Excel's date cells come with a midnight.
        return clock if len(clock) > 13 else f"{day.removesuffix(' 00:00:00')} {clock}"


def find_layout(sheet: Sheet, first: Sequence[Record], tags: Tags) -> Layout:
    """Raises TableError."""
    roles: dict[str, list[int]] = {}
    for at, heading in enumerate(sheet.header):
        if not tags.find(heading) and (role := find_heading(heading)):
            roles.setdefault(role, []).append(at)
    time = (*roles.get("date", ())[:1], *roles.get("time", ())[:1]) or _column_of_times(
        sheet, first
    )
    tag = value = unit = None
    if "tag" in roles and "value" in roles:
        # Of a row number, a code and a name, the tag is the one that the devices are known by.
        tag = max(roles["tag"], key=lambda at: sum(bool(tags.find(c[at])) for _, c in first))
        value, unit = roles["value"][0], roles.get("unit", [None])[0]
    used = {*time, tag, value, unit}
    others = tuple(at for at, heading in enumerate(sheet.header) if heading and at not in used)
    return Layout(time, tag, value, unit, others)


def _column_of_times(sheet: Sheet, first: Sequence[Record]) -> tuple[int]:
    """For a time column with no heading, or one in another language."""
    for at in range(len(sheet.header)):
        dates = sum(
            not cells[at].replace(".", "", 1).isdigit()
            and max(read_stamp(cells[at], UTC)) > NO_TIME
            for _, cells in first
        )
        if dates > len(first) / 2:
            return (at,)
    raise bad_file(
        sheet.name,
        "No time column was found. The header needs `time`, then a column for each tag, or "
        f"`time,tag,value`. It has: {', '.join(sheet.header)[:200]}.",
        sheet.header_line,
    )
