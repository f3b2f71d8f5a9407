"""customers.csv: who is supplied from which junction."""

import functools
import re

import attrs

from tjagent.embedded.projects.layers import PLACE_COLUMNS, Layer, Placer, read_layer, rejected
from tjagent.embedded.projects.snapshot import Snapshot
from tjagent.embedded.tables import Row, TableError
from tjagent.hydraulics.network import Point

MAX_HOUSEHOLDS = 10_000_000
# A count has no fraction, so 1.250 and 1,250 are both thousands. Only 1.000 could be either.
_WHOLE = re.compile(r"(\d{1,6}|[1-9]\d{0,2}[.,](?!000)\d{3}) ?户?")
_COLUMNS = PLACE_COLUMNS | {
    "id": (
        "customer id",
        "account",
        "account id",
        "编号",
        "用户编号",
        "客户编号",
        "户号",
        "用户号",
    ),
    "name": ("customer", "customer name", "名称", "用户", "用户名", "用户名称", "客户名称", "户名"),
    "households": ("household", "homes", "dwellings", "户数", "用户数", "住户数"),
    "critical": (
        *("priority", "sensitive", "is critical", "重要", "重点", "重要用户", "重点用户"),
        *("是否重要", "是否重点", "是否重要用户", "是否重点用户"),
    ),
}


@attrs.frozen
class Customer:
    id: str
    name: str
    node: int
    households: int = 1
    address: str = ""
    critical: bool = False
    xy: Point | None = None


@functools.lru_cache(4)
def read_customers(snapshot: Snapshot) -> Layer[Customer]:
    return read_layer(snapshot, "customers.csv", _COLUMNS, ("node",), _customer)


def _customer(placer: Placer, row: Row, number: int) -> Customer:
    if (node := placer.node(row)) is not None:
        xy = placer.shown_xy(row)
    elif xy := placer.xy(row):
        node = _supplying_junction(placer, row, xy)
    else:
        raise rejected(row, "A customer needs a node, or coordinates.")
    return Customer(
        id=row.text("id") or f"#{number}",
        name=row.text("name"),
        node=node,
        households=_households(placer, row),
        address=row.text("address"),
        critical=_is_critical(placer, row),
        xy=xy or placer.network.nodes[node].xy,
    )


def _supplying_junction(placer: Placer, row: Row, xy: Point) -> int:
    """A service pipe leaves the nearest main, which need not lead to the nearest junction."""
    snap = placer.snap(row, xy, "customer_snap_m")
    nodes, link = placer.network.nodes, placer.network.links[snap.link]
    ends = (snap.from_start, link.start), (snap.from_end, link.end)
    return min((nodes[at].kind != "junction", along, at) for along, at in ends)[-1]


def _households(placer: Placer, row: Row) -> int:
    """A bad count must not take the customer off a shutdown's list."""
    if whole := _WHOLE.fullmatch(row.text("households")):
        return int(re.sub(r"\D", "", whole[1]))
    try:
        count = row.number("households")
    except TableError as error:
        fault = error.finding.text
    else:
        if count is None:
            return 1
        if count.is_integer() and 0 <= count <= MAX_HOUSEHOLDS:
            return int(count)
        fault = f"households: {row.text('households')[:40]!r} is not a count."
    placer.note(row, "error", f"{fault} Taken as 1.")
    return 1


def _is_critical(placer: Placer, row: Row) -> bool:
    try:
        return bool(row.flag("critical"))
    except TableError as error:
        placer.note(row, "assumed", f"{error.finding.text} Taken as yes.")
        return True
