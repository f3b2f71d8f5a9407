"""What the valve and customer tables share: their rows are tied to the network, or left out."""

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Generic, TypeVar

import attrs

from tjagent.embedded.projects.snapshot import Snapshot
from tjagent.embedded.tables import Finding, Row, Table, TableError, bad_file, name_key, read_table
from tjagent.hydraulics.network import Point

Item = TypeVar("Item")

MAX_WARNINGS = 3
PLACE_COLUMNS = {
    "x": ("lon", "lng", "longitude", "easting", "x_coord", "经度", "横坐标", "x坐标", "坐标x"),
    "y": ("lat", "latitude", "northing", "y_coord", "纬度", "纵坐标", "y坐标", "坐标y"),
}


@attrs.frozen
class Layer(Generic[Item]):
    file: str | None = None  # None if the project has no such table.
    items: tuple[Item, ...] = ()
    findings: tuple[Finding, ...] = ()

    @property
    def warnings(self) -> list[str]:
        """What is missing from every answer because the file or a row could not be used."""
        errors = [str(finding) for finding in self.findings if finding.kind == "error"]
        if (more := len(errors) - MAX_WARNINGS) > 1:
            return [*errors[:MAX_WARNINGS], f"`tjagent check` lists {more} more in {self.file}."]
        return errors


def read_layer(
    snapshot: Snapshot,
    name: str,
    columns: Mapping[str, Iterable[str]],
    ways: tuple[set[str], ...],
    build: Callable[[Table, list[Finding]], Iterable[Item]],
) -> Layer[Item]:
    """`ways` are the sets of columns of which one must be there to place a row."""
    if (path := snapshot.file(name)) is None:
        return Layer()
    settings = snapshot.settings
    read = functools.partial(
        read_table, path, columns, encoding=settings.encoding, mark=settings.decimal_mark
    )
    faults = []
    for required in ways:
        try:
            table = read(required=sorted(required))
        except TableError as error:
            faults.append(error.finding)
            continue
        findings = list(table.findings)
        items = tuple(build(table, findings))
        findings.sort(key=lambda finding: finding.line or 0)
        return Layer(path.name, items, tuple(findings))
    fault = faults[0]
    if fault != faults[-1]:
        fault = attrs.evolve(fault, text=f"{fault.text} Columns x and y would also do.")
    return Layer(path.name, (), (fault,))


def left_out(error: TableError) -> Finding:
    return attrs.evolve(error.finding, text=f"{error.finding.text} The row was left out.")


def place_of(row: Row) -> Point | None:
    """Raises TableError."""
    x, y = row.number("x"), row.number("y")
    return None if x is None or y is None else (x, y)


class Ids:
    """Finds an element by an id that was typed, or that a spreadsheet took for a number."""

    def __init__(self, positions: Mapping[str, int], what: str) -> None:
        self._exact, self._what = positions, what

    @functools.cached_property
    def _loose(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self._exact:
            names.setdefault(_loosely(name), []).append(name)
        return names

    def find(self, row: Row, column: str) -> int:
        """Raises TableError."""
        if (name := row.text(column)) in self._exact:
            return self._exact[name]
        alike = self._loose.get(_loosely(name), [])
        if len(alike) == 1:
            return self._exact[alike[0]]
        hint = f" It could be {' or '.join(alike[:5])}." if alike else ""
        raise bad_file(row.file, f"The model has no {self._what} {name[:60]!r}.{hint}", row.line)


def _loosely(name: str) -> str:
    """Spreadsheets turn 007 into 7, and 7 into 7.0."""
    key = name_key(name.replace("-", "\0").replace("_", "\1")).removeprefix("'")
    whole = key.removesuffix(".0").removesuffix(",0")
    return whole.lstrip("0") if whole.isdecimal() else key
