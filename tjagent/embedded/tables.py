"""The one reader of users' tables, CSV or Excel, as people really save them."""

import csv
import io
import itertools
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import attrs

from tjagent.embedded.numerals import DecimalMark, decimal_mark, parse_number, reads_both_ways
from tjagent.protocol.errors import Refusal

MAX_FILE_BYTES = 1024**3
MAX_TITLE_LINES = 100
TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")

_BRACKETS = re.compile(r"\s*[(\[【]([^)\]】]*)[)\]】]\s*$")
_UNPRINTED = re.compile(r"\x1b\[[\d;]*m|[\0-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\u200b\ufeff]")
_YES = {"1", "1.0", "y", "yes", "true", "x", "是", "重要", "重点", "√"}
_NO = {"0", "0.0", "n", "no", "false", "否", "不是", "普通", "一般", "×"}

FindingKind = Literal["read", "assumed", "skipped", "error"]
Record = tuple[int, list[str]]  # A line number and its cells.


@attrs.frozen
class Finding:
    """Something that was read, assumed or skipped, or that stops a file from being read."""

    kind: FindingKind
    file: str
    text: str
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.file}{f':{self.line}' if self.line else ''}: {self.text}"


class TableError(Refusal):
    def __init__(self, finding: Finding) -> None:
        super().__init__(422, "bad_file", str(finding))
        self.finding = finding
        self.args = (finding,)  # So that it survives pickling.


def bad_file(file: str, text: str, line: int | None = None) -> TableError:
    return TableError(Finding("error", file, text, line))


def decode_text(data: bytes, encoding: str | None = None) -> str:
    """`encoding` is that of files that are not Unicode. Raises ValueError if it does not fit."""
    import chardet

    candidates = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]
    candidates += [encoding] if encoding else ["gb18030", "cp1252"]
    found = chardet.detect(
        data, max_bytes=len(data) + 1, include_encodings=candidates, no_match_encoding="utf-8"
    )
    return data.decode(found["encoding"] or "utf-8")


def read_text(path: Path, encoding: str | None = None) -> str:
    """Raises TableError."""
    try:
        _check_size(path, path.stat().st_size)
        return decode_text(path.read_bytes(), encoding)
    except OSError as error:
        raise bad_file(path.name, f"It cannot be read: {error.strerror}.") from None
    except ValueError as error:
        raise bad_file(
            path.name,
            f"It is not text in a known encoding ({error}). "
            "Save it as UTF-8, or set `encoding` in project.toml.",
        ) from None


def name_key(name: str) -> str:
    """What is left of a name without its letter case, width, spaces and underscores."""
    return re.sub(r"[\s_\-]+", "", unicodedata.normalize("NFKC", name).casefold())


def split_unit(heading: str) -> tuple[str, str | None]:
    """`P1 (MPa)` is the name `P1` and the unit `MPa`."""
    heading = unicodedata.normalize("NFKC", heading)
    match = _BRACKETS.search(heading)
    return (heading[: match.start()], match[1].strip()) if match else (heading, None)


def heading_finder(columns: Mapping[str, Iterable[str]]) -> Callable[[str], str | None]:
    """A function from a heading, however it is spelt, to the name of its column."""
    names = {name_key(alias): name for name, aliases in columns.items() for alias in aliases}
    names |= {name_key(name): name for name in columns}
    return lambda heading: names.get(name_key(split_unit(heading)[0]))


@attrs.frozen
class Sheet:
    """A CSV file or a worksheet, from its header down. `records` can be read once."""

    name: str
    header_line: int
    header: list[str]
    records: Iterator[Record]
    delimiter: str = ""

    def decimal_mark(
        self, cells: Iterable[str], setting: DecimalMark | None
    ) -> tuple[DecimalMark | None, list[Finding]]:
        """That which the cells show; or else the setting; or else a guess, with its finding."""
        cells, again = itertools.tee(cells)
        if (mark := decimal_mark(cells) or setting) or self.delimiter != ";":
            return mark, []
        # Spreadsheets part cells with semicolons where the comma is the decimal mark.
        if (example := next(filter(reads_both_ways, again), None)) is None:
            return None, []
        mark = "," if "," in example else "."
        text = (
            f"{example.strip()!r} was read as {parse_number(example, mark):g}. "
            "If that is wrong, set decimal_mark in project.toml."
        )
        return mark, [Finding("assumed", self.name, text)]


def read_sheets(
    path: Path, is_known: Callable[[str], object], encoding: str | None = None
) -> Iterator[Sheet]:
    """Each sheet that has cells. Its header is the early row with most known headings.

    Raises TableError, also while records are read.
    """
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        sources, delimiter = _worksheets(path), ""
    else:
        text = read_text(path, encoding).replace("\0", "")
        delimiter = max(",;\t|", key=lambda mark: _rate_delimiter(text, mark, is_known))
        sources = iter([(path.name, _csv_records(path.name, text, delimiter))])
    for name, records in sources:
        records = (record for record in records if any(map(str.strip, record[1])))
        if top := list(itertools.islice(records, MAX_TITLE_LINES)):
            at = max(range(len(top)), key=lambda index: _rate_header(top[index][1], is_known))
            line, header = top[at]
            below = itertools.chain(top[at + 1 :], records)
            yield Sheet(name, line, [*map(tidy, header)], below, delimiter)


@attrs.frozen
class Row:
    file: str
    line: int
    cells: Mapping[str, str]
    mark: DecimalMark | None = None

    def text(self, column: str) -> str:
        return self.cells.get(column, "")

    def number(self, column: str) -> float | None:
        """None for an empty cell. Raises TableError for one that holds something else."""
        try:
            return parse_number(self.text(column), self.mark)
        except ValueError as error:
            raise bad_file(self.file, f"{column}: {error}", self.line) from None

    def flag(self, column: str) -> bool | None:
        """None for an empty cell. Raises TableError for one that is neither yes nor no."""
        word = name_key(self.text(column))
        if word and word not in _YES | _NO:
            text = f"{column}: {self.text(column)[:40]!r} is neither yes nor no."
            raise bad_file(self.file, text, self.line)
        return word in _YES if word else None

    def finding(self, kind: FindingKind, text: str) -> Finding:
        return Finding(kind, self.file, text, self.line)


@attrs.frozen
class Table:
    rows: list[Row]
    columns: frozenset[str]
    findings: list[Finding]


def find_table(folder: Path, stem: str) -> Path | None:
    names = [stem + suffix for suffix in (".csv", ".xlsx")]
    found = (path for path in sorted(folder.iterdir()) if path.name.lower() in names)
    return next(found, None)


def read_table(
    path: Path,
    columns: Mapping[str, Iterable[str]],
    *,
    required: Collection[str] = (),
    encoding: str | None = None,
    mark: DecimalMark | None = None,
) -> Table:
    """The first sheet that has the required columns. `columns` gives each name's aliases.

    Raises TableError.
    """
    find = heading_finder(columns)
    fault = bad_file(path.name, "The file is empty.")
    for number, sheet in enumerate(read_sheets(path, find, encoding)):
        found = set(map(find, sheet.header)) - {None}
        if found and found.issuperset(required):
            return _table(sheet, find, mark)
        if number == 0:
            missing = ", ".join(name for name in required or columns if name not in found)
            text = f"The header lacks {missing}. It has: {', '.join(sheet.header)[:200]}."
            fault = bad_file(sheet.name, text, sheet.header_line)
    raise fault


def _table(sheet: Sheet, find: Callable[[str], str | None], mark: DecimalMark | None) -> Table:
    places: dict[str, int] = {}
    findings = []
    for place, heading in enumerate(sheet.header):
        if (name := find(heading)) and name not in places:
            places[name] = place
        elif heading:
            why = f"is a second `{name}` column" if name else "is not one that is read"
            text = f"Column {heading!r} {why}."
            findings.append(Finding("skipped", sheet.name, text, sheet.header_line))
    kept = []
    for line, cells in sheet.records:
        if is_remark(cells) or [*map(tidy, cells)] == sheet.header:
            continue
        if overflow := describe_overflow(sheet, cells):
            findings.append(Finding("skipped", sheet.name, overflow, line))
        else:
            named = {name: tidy(cells[at]) for name, at in places.items() if at < len(cells)}
            kept.append((line, named))
    mark, assumed = sheet.decimal_mark((c for _, cells in kept for c in cells.values()), mark)
    rows = [Row(sheet.name, line, cells, mark) for line, cells in kept if any(cells.values())]
    return Table(rows, frozenset(places), findings + assumed)


def is_remark(cells: Sequence[str]) -> bool:
    return cells[0].startswith(("# ", "```")) and not any(cells[1:])


def describe_overflow(sheet: Sheet, cells: Sequence[str]) -> str | None:
    """Cells beyond the header mean that a separator stands inside a value, which shifts them."""
    if len(cells) > len(sheet.header) and any(map(str.strip, cells[len(sheet.header) :])):
        return (
            f"The row has {len(cells)} cells and the header {len(sheet.header)}. "
            "Put a value that holds the separator in quotes."
        )
    return None


def tidy(cell: str) -> str:
    """On one line, and with nothing that a terminal would act on."""
    return " ".join(_UNPRINTED.sub("", unicodedata.normalize("NFC", cell)).split())


def _check_size(path: Path, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise bad_file(path.name, f"It holds over {MAX_FILE_BYTES >> 20} MiB. Split it.")


def _rate_header(cells: Sequence[str], is_known: Callable[[str], object]) -> tuple[int, int]:
    words = {cell.strip() for cell in cells if any(map(str.isalpha, cell))}
    return sum(bool(is_known(word)) for word in {cell.strip() for cell in cells}), len(words)


def _rate_delimiter(text: str, mark: str, is_known: Callable[[str], object]) -> tuple[int, int]:
    lines = text[: 1 << 20].splitlines()[:MAX_TITLE_LINES]
    rows = ([cell.strip('" ') for cell in line.split(mark)] for line in lines)
    return max((_rate_header(cells, is_known) for cells in rows), default=(0, 0))


def _csv_records(name: str, text: str, delimiter: str) -> Iterator[Record]:
    # StringIO would hold four bytes for each character.
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline="")
    del text
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise bad_file(name, f"A quote may have been left open: {error}.", line) from None


def _worksheets(path: Path) -> Iterator[tuple[str, Iterator[Record]]]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(path, sum(member.file_size for member in archive.infolist()))
        with warnings.catch_warnings(action="ignore"):  # About styles, which are not read.
            book = openpyxl.load_workbook(path, read_only=True, data_only=True)
    except TableError:
        raise
    except Exception as error:  # openpyxl lets every parser's own error through.
        text = f"It is not an Excel workbook that can be read ({error}). Save it again as .xlsx."
        raise bad_file(path.name, text) from None
    try:
        for sheet in book.worksheets:
            name = path.name if len(book.worksheets) == 1 else f"{path.name} [{sheet.title}]"
            yield name, _worksheet_records(name, sheet)
    finally:
        book.close()


def _worksheet_records(name: str, sheet: Any) -> Iterator[Record]:
    sheet.reset_dimensions()  # Some programs store a wrong size.
    try:
        for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
            yield line, [*map(_cell_text, values)]
    except Exception as error:
        raise bad_file(name, f"The worksheet is damaged ({error}).") from None


def _cell_text(value: object) -> str:
    if isinstance(value, float):
        # A fourth decimal keeps 1.234 from being read as thousands among text cells like 12,5.
        text = repr(value).removesuffix(".0")
        return text + "0" if text[-4:-3] == "." and "e" not in text else text
    return "" if value is None else str(value)
