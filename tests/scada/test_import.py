import shutil
from datetime import datetime

import openpyxl
import pytest

from tests.scada.projects import DEVICES, load, write_project
from tjagent.scada import files, importing, plugin
from tjagent.scada.store import open_store

WIDE = """\
time,P_J2,F-1,S_P2
2024-03-12 23:00:00,30.5,3600,1
2024-03-13 00:00:00,31.25,-18,0
2024-03-13 01:00:00,32,,1
"""
T1, T2, T3 = "2024-03-12 23:00:00", "2024-03-13 00:00:00", "2024-03-13 01:00:00"
EXPECTED = {
    "P_J2": [(T1, 30.5), (T2, 31.25), (T3, 32)],
    "F-1": [(T1, 1000), (T2, -5)],
    "S_P2": [(T1, 1), (T2, 0), (T3, 1)],
}
LONG = f"""\
序号,测点编号,采集时间,监测值,单位
1,S_P2,{T3},运行,
2,P_J2,{T1},30.5,m
3,F-1,{T1},1000,L/s
4,F-1,{T2},-18,m³/h
5,p_j2,{T2},31.25,米
6,P_J2,{T3},32,m
7,S_P2,{T1},on,
8,S_P2,{T2},停止,
9,ATT_FLAG,{T2},junk,
"""


@pytest.fixture
def project(tmp_path):
    def build(logs, **options):
        return load(write_project(tmp_path / "town", logs, **options), tmp_path)

    return build


def readings(snapshot):
    store = open_store(snapshot)
    return {
        series.id: [
            (store.time_text(t), round(v, 6))
            for t, v in zip(series.times, series.values, strict=True)
        ]
        for series in map(store.whole, store.devices)
    }


def report(snapshot):
    return "\n".join(map(str, plugin.check(snapshot)))


@pytest.mark.parametrize(
    "content",
    [
        WIDE,
        LONG.encode("gb18030"),
        WIDE.replace("time", "时间").encode("utf-16"),
        WIDE.replace(",", ";").replace(".", ",").replace("3600", "3.600"),
        "Station export\nfrom,March\n\n" + WIDE.replace("time", "") + "Total,93.75,3582,2\n",
        WIDE.replace("2024-03-12", "12/03/24").replace("2024-03-13", "13/03/24"),
        WIDE.replace("2024-03-12", "3/12/2024").replace("2024-03-13", "3/13/2024"),
        WIDE.replace("time", "日期,时间").replace(" ", ","),
        WIDE.replace("F-1,S_P2", "f 1 (L/s),s_p2").replace("3600", "1000").replace("-18", "-5"),
        WIDE.replace("S_P2\n", "S_P2\n,m,L/s,-\n").replace("3600", "1000").replace("-18", "-5"),
        WIDE.replace("30.5", "30.5 m").replace("3600", "1000 L/s").replace(",,", ",#N/A,"),
        WIDE + WIDE,
        "\n".join([WIDE.splitlines()[0], *reversed(WIDE.splitlines()[1:])]),
    ],
)
def test_a_file_gives_the_same_readings_however_it_was_saved(project, content):
    assert readings(project({"log.CSV": content})) == EXPECTED


def test_every_sheet_of_a_workbook_is_read(project, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Exported by the night shift"])
    header, *rows = (line.split(",") for line in WIDE.splitlines())
    for time, *cells in rows:
        sheet = book.create_sheet()
        sheet.append(header)
        sheet.append([datetime.fromisoformat(time), *(float(c) if c else None for c in cells)])
    book.save(tmp_path / "book.xlsx")
    snapshot = project({"log.xlsx": (tmp_path / "book.xlsx").read_bytes(), "~$log.xlsx": "lock"})
    assert readings(snapshot) == EXPECTED
    assert not open_store(snapshot).warnings


def test_an_ambiguous_date_names_the_setting_that_settles_it(project):
    logs = {"a.csv": "time,P_J2\n01/02/2024 08:00,30\n", "b.csv": WIDE}
    snapshot = project(logs)
    assert open_store(snapshot).warnings == [
        "a.csv:2: The date could be 2024-02-01 or 2024-01-02. "
        'Set date_order = "day-first" or "month-first" in project.toml.'
    ]
    assert readings(snapshot) == EXPECTED
    settled = project(logs, settings='date_order = "month-first"')
    assert readings(settled)["P_J2"][0] == ("2024-01-02 08:00:00", 30)


def test_readings_that_run_past_midnight_settle_the_date_order(project):
    snapshot = project({"a.csv": "time,P_J2\n06/01/14 23,30\n07/01/14 00,31\n"})
    assert readings(snapshot)["P_J2"][1] == ("2014-01-07 00:00:00", 31)
    assert "a.csv:2: Dates are day-first" in report(snapshot)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "a.csv: The file is empty"),
        ("time,P_J2\n", "a.csv:1: No row has a time"),
        ("time,value\n2024-03-01,1\n", "a.csv:1: None of its tags is in devices.csv"),
        ("time,tag,value\n2024-03-01,P_J2,1\n2024-03-01,,1\n", "could not be read: 1"),
        ("time,P_J2\n2024-03-01,inf\n2024-03-02,3.4e38\n", "could not be read: 2"),
        ("P_J2,F-1\n30,1\n", "a.csv:1: No time column"),
        ("time\tP_J2\n2024-03-01\t1,234\n", "a.csv:2: P_J2: '1,234' could be 1234 or 1.234"),
        ("time,P_J2\n13/01/2024,1\n14/01/2024,1\n01/15/2024,2\n", "a.csv:4: The date cannot be"),
    ],
)
def test_a_file_that_cannot_be_read_says_why_in_every_answer(project, content, cause):
    assert cause in plugin.coverage(project({"a.csv": content})).warnings[0]


def test_check_reports_what_was_skipped_with_its_line(project):
    log = WIDE.replace("S_P2", "Pump").replace("31.25", "about 31") + "soon,1,2,3\n"
    devices = DEVICES + "Q,P2,flow,\nL,T9,level,m\nZ,J1,colour,m\n"
    snapshot = project(
        {"a.csv": log, "b.csv": f"time,P_J2\n{T1},29\n", "c.xls": "x"}, devices=devices
    )
    text = report(snapshot)
    for line in (
        "devices.csv:5: Q is left out: it has no unit, and none is guessed",
        "devices.csv:6: The model has no node 'T9'",
        "devices.csv:7: Z is left out: its quantity 'colour' is not one of",
        "a.csv:1: No known device, so never analysed: Pump.",
        "a.csv:3: P_J2: 'about 31' is not a number.",
        "a.csv:5: 'soon' is not a date and time",
        f"P_J2 has different values for the same time (1 in all, first at {T1})",
        "c.xls: Only .csv and .xlsx files",
        "There are no readings of S_P2, L.",
    ):
        assert line in text
    assert readings(snapshot)["P_J2"] == [(T1, 29), (T3, 32)]


def test_check_drafts_devices_and_never_guesses_a_unit(project):
    log = f"time,P_J2,P1 (m3/h),J1压力,ATT_FLAG\n{T1},1,2,3,4\n"
    snapshot = project({"a.csv": log}, devices=None)
    draft = "id,element,quantity,unit\nP_J2,J2,pressure,\nP1,P1,flow,m3/h\nJ1压力,J1,pressure,"
    assert report(snapshot).endswith(draft)
    assert (snapshot.folder / "devices.draft.csv").read_text("utf-8-sig") == draft + "\n"
    assert plugin.coverage(snapshot).devices == 0


def test_only_a_new_or_changed_file_is_parsed(project, monkeypatch):
    parsed = []
    read_file = importing.read_file
    monkeypatch.setattr(
        importing,
        "read_file",
        lambda path, *rest: parsed.append(path.name) or read_file(path, *rest),
    )
    first = project({"a.csv": WIDE})
    assert readings(first) == EXPECTED
    assert len(readings(project({"b.csv": "time,P_J2\n2024-03-14,33\n"}))["P_J2"]) == 4
    (first.folder / "scada" / "b.csv").unlink()
    assert len(readings(project({"a.csv": WIDE}))["P_J2"]) == 4
    assert parsed == ["a.csv", "b.csv"]


@pytest.mark.parametrize(
    "content",
    [
        WIDE + "合计,93.75,3582,2\nAverage:,31.25,1791,1\n",
        WIDE.replace("time", "date,time").replace(" ", ",").replace("2024-03-13,01", ",01"),
        WIDE.replace("\n", ",192\n").replace("S_P2,192", "S_P2,P_J2 (quality)"),
        WIDE.replace("P_J2", "\x1b[32mP_J2\x1b[0m\u200b"),
    ],
    ids=["summary rows", "a date written once", "a quality column", "unprinted marks"],
)
def test_what_is_no_reading_is_passed_over_without_a_warning(project, content):
    snapshot = project({"a.csv": content})
    assert (readings(snapshot), open_store(snapshot).warnings) == (EXPECTED, [])


def test_a_tag_is_not_taken_for_one_with_other_numbers(project):
    devices = "id,element,quantity,unit\nP11,J1,pressure,m\nP1-2,J2,pressure,m\n"
    snapshot = project({"a.csv": f"time,P11,P1_1,p1_2\n{T1},30,99,31\n"}, devices=devices)
    assert readings(snapshot) == {"P11": [(T1, 30)], "P1-2": [(T1, 31)]}


@pytest.mark.parametrize(
    ("row", "setting", "value", "said"),
    [
        (";30,125", "", 30.125, "'30,125' was read as 30.125"),
        (";1.234", "", 1.234, "'1.234' was read as 1.234"),
        (";1.234", 'decimal_mark = ","', 1234, ""),
        ("\t1,234", 'decimal_mark = "."', 1234, ""),
        (";1.234;0.5", 'decimal_mark = ","', 1.234, ""),
    ],
)
def test_a_number_that_reads_both_ways(project, row, setting, value, said):
    header = row[0].join(["time", "P_J2", "F-1"])
    snapshot = project({"a.csv": f"{header}\n{T1}{row}\n"}, settings=setting)
    assert readings(snapshot)["P_J2"] == [(T1, value)]
    assert said in report(snapshot)
    assert ("decimal_mark" in report(snapshot)) == bool(said)


def test_a_file_of_many_chunks_reads_as_one(project, monkeypatch):
    monkeypatch.setattr(files, "CELLS_AT_ONCE", 5)
    assert readings(project({"a.csv": LONG})) == EXPECTED


def test_a_file_that_is_replaced_by_a_copy_of_the_same_size_and_age_is_read_again(project):
    path = project({"a.csv": WIDE}).folder / "scada" / "a.csv"
    assert readings(project({})) == EXPECTED
    copy = path.with_name("copy")
    copy.write_text(WIDE.replace("30.5", "40.5"))
    shutil.copystat(path, copy)
    copy.replace(path)
    assert readings(project({}))["P_J2"][0] == (T1, 40.5)
