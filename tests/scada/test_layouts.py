"""Exports as plants write them: each gives the same readings, or says what would settle it."""

import re
from datetime import datetime, time, timedelta

import openpyxl
import pytest

from tests.scada.test_import import project, readings, report  # noqa: F401
from tjagent.scada.store import open_store

# ruff: noqa: F811
DEVICES = "id,element,quantity,unit\n东站压力,J1,pressure,m\n东站流量,P1,flow,L/s\n"
A, B = "2026-03-13 08:00:00", "2026-03-13 09:00:00"
DAY = A[:10]
PRESSURES, FLOWS = [(A, 41.5), (B, 42)], [(A, 10), (B, 12)]


def wide(header, a=A, b=B):
    return f"{header}\n{a},41.5,10\n{b},42,12\n"


def long(header, form="{t},{tag},{v}", more=""):
    values = {"东站压力": PRESSURES, "东站流量": FLOWS}
    rows = [
        form.format(t=t, tag=tag, v=v, kind=tag[2:], day=t[:10], clock=t[11:])
        for tag in values
        for t, v in values[tag]
    ]
    return "\n".join([header, *rows, more])


def logger(values, header="Time,Value"):
    return header + "".join(f"\n{t},{v}" for t, v in values) + "\n"


TAGS = "东站压力,东站流量"
LATER = "2026-03-13 10:00"
LAYOUTS = {
    "times for each tag": f"t1,东站压力,t2,东站流量\n{A},41.5,{B},12\n{B},42,{A},10\n",
    "times to the right": f"东站压力,t1,东站流量,t2\n41.5,{A},12,{B}\n42,{B},10,{A}\n",
    "names over the times": f"东站压力,,东站流量\n{A},41.5,{B},12\n{B},42,{A},10\n",
    "a trend's export": (
        "东站压力 Time;东站压力 ValueY;东站流量 Time;东站流量 ValueY\n"
        f"{A};41,5;{B};12\n{B};42;{A};10\n"
    ),
    "blocks with flags": (
        "东站压力,,,东站流量,,\nTime,Value,Quality,Time,Value,Quality\n"
        f"{A},41.5,Good,{B},12,Good\n{B},42,Good,{LATER},0,Bad\n,,,{A},10,Good\n"
    ),
    "a time of upload": wide(f"uploaded,time,{TAGS}", f"{LATER},{A}", f"{LATER},{B}"),
    "UTC in the heading": wide(f"Timestamp (UTC),{TAGS}", f"{DAY} 00:00", f"{DAY} 01:00"),
    "UTC in a name": wide(f"time_utc,{TAGS}", f"{DAY} 00:00", f"{DAY} 01:00"),
    "UTC under the heading": wide(f"time,{TAGS}\nUTC,m,L/s", f"{DAY} 00:00", f"{DAY} 01:00"),
    "an offset in the heading": wide(f"Time (GMT+1),{TAGS}", f"{DAY} 01:00", f"{DAY} 02:00"),
    "a zone in the heading": wide(f"Date/Time [Asia/Tokyo],{TAGS}", B, LATER),
    "the project's abbreviation": wide(f"time,{TAGS}", f"{A} CST", f"{B} CST"),
    "another abbreviation": wide(f"time,{TAGS}", f"{DAY} 01:00 CET", f"{DAY} 02:00 CET"),
    "days as Excel counts them": wide(f"Date,Time,{TAGS}", "46094,08:00", "46094,09:00"),
    "whole hours": wide(f"日期,小时,{TAGS}", f"{DAY},8", f"{DAY},9"),
    "a clock in German": wide(f"Tag,Uhrzeit,{TAGS}", "13.03.2026,08:00", "13.03.2026,09:00"),
    "a start and an end": wide(f"Date,Start,End,{TAGS}", f"{DAY},8:00,9:00", f"{DAY},9:00,10:00"),
    "spans": wide(f"日期,时段,{TAGS}", f"{DAY},08:00-09:00", f"{DAY},09:00-10:00"),
    "a date in the title": wide(f"运行日报\n日期：2026年3月13日\n时间,{TAGS}", "8:00", "9时"),
    "a date in the name": {"日报20260313.csv": wide(f"时间,{TAGS}", "8:00", "9:00")},
    "a date of printing": {
        f"{DAY}.csv": wide(f"{DAY},printed 2026-03-14\n时间,{TAGS}", "8:00", "9:00")
    },
    "two header rows": wide("时间,东站,\n,压力,流量"),
    "three header rows": wide(",东站\n时间,压力,流量\n,米,升/秒"),
    "a row for each station": wide("站点,采集时间,压力,瞬时流量", f"东站,{A}", f"东站,{B}"),
    "a column of measures": long("站,时间,项目,数值", "东站,{t},{kind},{v}"),
    "headings in Dutch": long("Tijd,Meetpunt,Waarde"),
    "an archive": long(
        "VarName,TimeString,VarValue,Validity,Time_ms",
        "{tag},{t},{v},1,46094333333",
        f"$RT_OFF$,{LATER},0,2,46094336805\n",
    ),
    "flags in words": long(
        "time,tag,value,Status", "{t},{tag},{v},Good", f"{LATER},东站压力,0,Bad\n"
    ),
    "OPC's flags": long("time,tag,value,Quality", "{t},{tag},{v},192", f"{LATER},东站压力,0,0\n"),
    "letters": long(
        "DMA,Date,Time,Reading,Validity Code",
        "{tag},{day},{clock},{v},V",
        f"东站流量,{DAY},10:00:00,0,I\n",
    ),
    "flags for each tag": (
        f"time,{TAGS},东站压力 (quality),东站流量_Quality\n"
        f"{A},41.5,10,192,192\n{B},42,12,192,192\n{LATER},0,,24,192\n"
    ),
    "a file for each logger": {
        "东站压力_2026-03.csv": logger(PRESSURES),
        "2026/东站流量/march.csv": logger(FLOWS, "Zeit,Kanal 1"),
    },
    "a logger in the title": {
        "a.csv": logger(PRESSURES, "Logger:,东站压力\nTime,Value"),
        "b.csv": logger([(t, v * 3.6) for t, v in FLOWS], "Logger:,东站流量\nTime,Value (m3/hr)"),
    },
    "a file for each station": {"东站.csv": wide("时间,压力,流量")},
    "rare units": (
        f"time,东站压力/mbar,东站流量 (万m3/d)\n{A},4069.75975,0.0864\n{B},4118.793,0.10368\n"
    ),
    "a remark in brackets": wide("time,东站压力 (inlet),东站流量 (avg)"),
}


def read(project, content, settings="", devices=DEVICES):
    files = content if isinstance(content, dict) else {"a.csv": content}
    return project(files, devices=devices, settings=f'time_zone = "Asia/Shanghai"\n{settings}')


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_layout_is_read(project, name):
    snapshot = read(project, LAYOUTS[name])
    assert readings(snapshot) == {"东站压力": PRESSURES, "东站流量": FLOWS}, report(snapshot)
    assert open_store(snapshot).warnings == []


UNSETTLED = {
    "could be in any of 'a', 'b'": long("time,tag,a,b", "{t},{tag},{v},7"),
    "which of the flags": long(
        "time,tag,value,Quality", "{t},{tag},{v},0", f"{LATER},东站压力,0,1\n"
    ),
    "could be those in 'own' or in 'twin'": (
        f"time,own,twin,value\n{A},东站压力,东站流量,41.5\n{B},东站压力,东站流量,42\n"
    ),
    "more than one time zone": wide(f"Time (IST),{TAGS}"),
    "cannot be turned into m": wide("time,东站压力 (inHg),东站流量"),
    "could be 2026-03-13 or 2026-03-14": wide(f"{DAY} 2026-03-14\ntime,{TAGS}", "8:00", "9:00"),
    "those of 东站压力 or of 东站流量": {"东站压力 [东站流量].csv": logger(PRESSURES)},
}


@pytest.mark.parametrize("cause", UNSETTLED)
def test_an_ambiguous_layout_is_refused_with_the_lines_that_settle_it(project, cause):
    snapshot = read(project, UNSETTLED[cause])
    [fault] = (finding for finding in open_store(snapshot).findings if finding.kind == "error")
    assert cause in fault.text
    assert readings(snapshot)["东站压力"] == []

    settled = read(project, {}, re.search(r"(?s)\[\[exports.*", fault.text)[0])
    assert (readings(settled)["东站压力"], open_store(settled).warnings) == (PRESSURES, [])


def test_readings_of_one_day_are_not_taken_for_corrections_of_each_other(project):
    content = "day,n,东站压力\n" + "".join(f"{DAY},{n},4{n}\n" for n in (1, 2, 3))
    assert "several readings a day" in report(read(project, content))
    settled = read(project, {}, '[[exports]]\ntime = ["day", "n"]')
    assert readings(settled)["东站压力"][2] == (f"{DAY} 03:00:00", 43)


def test_a_number_is_a_tag_only_in_a_column_of_them(project):
    devices = "id,element,quantity,unit\n101,P1,flow,L/s\n102,P2,flow,L/s\n"
    files = {"a.csv": f"DMA,Time,Flow\n101,{A},102\n102,{A},101\n", "log 101.csv": logger(FLOWS)}
    snapshot = read(project, files, devices=devices)
    assert readings(snapshot) == {"101": [(A, 102)], "102": [(A, 101)]}
    assert 'device = "its id"' in report(snapshot)


def test_a_shifts_report_runs_on_past_midnight(project, tmp_path):
    book = openpyxl.Workbook()
    book.active.title = DAY
    rows = [("时间", "东站"), (None, "压力", "流量"), (time(20), 1, 1), (time(22), 2, 2)]
    for row in [*rows, (timedelta(1), 3, 3), (time(6), 4, 4), (time(20), 5, 5), ("平均", 3, 3)]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    snapshot = read(project, {"a.xlsx": (tmp_path / "a.xlsx").read_bytes()})
    hours = [datetime.fromisoformat(t) for t, _ in readings(snapshot)["东站流量"]]
    assert [(h.day, h.hour) for h in hours] == [(13, 20), (13, 22), (14, 0), (14, 6), (14, 20)]


@pytest.mark.parametrize(
    ("quantity", "unit", "served"),
    [
        *[("flow", "m3/hr", 1 / 3.6), ("flow", "l/sec", 1), ("flow", "m3/min", 1000 / 60)],
        *[("flow", "万吨/日", 1e7 / 86400), ("flow", "Ml/day", 1e6 / 86400)],
        *[("pressure", "psig", 0.70307), ("pressure", "barg", 10.1972), ("pressure", "mca", 1)],
        *[("pressure", "mwg", 1), ("head", "mAOD", 1), ("level", "mAOD", 0), ("level", "%", 0)],
    ],
)
def test_a_unit_is_read_where_it_has_one_meaning(project, quantity, unit, served):
    devices = f"id,element,quantity,unit\nD,J1,{quantity},{unit}\n"
    found = readings(read(project, f"time,D\n{A},1\n", devices=devices))
    assert found == ({"D": [(A, pytest.approx(served, rel=1e-5))]} if served else {})
