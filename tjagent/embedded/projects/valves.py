"""valves.csv: the shut-off valves, each on a link and beside one of its nodes."""

import functools
from typing import Literal

import attrs

from tjagent.embedded.projects.layers import PLACE_COLUMNS, Layer, Placer, read_layer, rejected
from tjagent.embedded.projects.snapshot import Snapshot
from tjagent.embedded.tables import Row, name_key
from tjagent.hydraulics.network import Point

Status = Literal["open", "closed", "broken"]

DRAWN_AT_SHARE = 0.15  # Of its link, from its node, for a valve with no coordinates of its own.
ON_THE_NODE_M = 0.01
_COLUMNS = PLACE_COLUMNS | {
    "id": (
        "valve",
        "valve id",
        "valve no",
        "asset id",
        "编号",
        "阀门",
        "阀门编号",
        "阀门id",
        "阀号",
    ),
    "link": (
        *("link id", "pipe", "pipe id", "管段", "管段编号", "管段id"),
        *("管道", "管道编号", "管线", "管线编号", "所在管段", "所在管道"),
    ),
    "status": ("state", "状态", "阀门状态", "开关状态", "启闭状态"),
}
_STATUS_WORDS: dict[Status, str] = {
    "open": "opened normallyopen ok normal working on 1 1.0 开 开启 打开 全开 常开 正常 完好 在用",
    "closed": "close shut normallyclosed off 0 0.0 关 关闭 全关 常闭 常关",
    "broken": "failed faulty stuck inoperable buried 故障 损坏 失灵 失效 锈死 埋没 无法关闭",
}
_STATUSES = {w: status for status, words in _STATUS_WORDS.items() for w in (status, *words.split())}


@attrs.frozen
class ShutoffValve:
    id: str
    link: int
    node: int
    address: str = ""
    status: Status = "open"
    xy: Point | None = None


@functools.lru_cache(4)
def read_valves(snapshot: Snapshot) -> Layer[ShutoffValve]:
    return read_layer(snapshot, "valves.csv", _COLUMNS, ("link", "node"), _valve)


def _valve(placer: Placer, row: Row, number: int) -> ShutoffValve:
    network, at, node = placer.network, placer.link(row), placer.node(row)
    if at is not None and node is not None:
        xy = placer.shown_xy(row)
    elif xy := placer.xy(row):
        at, nearer = _snapped(placer, row, xy, at)
        node = nearer if node is None else node
    else:
        raise rejected(row, "A valve needs a link and a node, or coordinates.")
    link = network.links[at]
    start, end, beside = network.node_ids([link.start, link.end, node])
    if node not in (link.start, link.end):
        raise rejected(row, f"{link.id} runs from {start} to {end}, and does not touch {beside}.")
    share = DRAWN_AT_SHARE if node == link.start else 1 - DRAWN_AT_SHARE
    return ShutoffValve(
        id=row.text("id") or f"{link.id}@{beside}",
        link=at,
        node=node,
        address=row.text("address"),
        status=_status(placer, row),
        xy=xy or placer.snapshot.plane.along(link, share),
    )


def _snapped(placer: Placer, row: Row, xy: Point, given_link: int | None) -> tuple[int, int]:
    snap = placer.snap(row, xy, "valve_snap_m", given_link)
    network = placer.network
    link = network.links[snap.link]
    node = link.start if snap.from_start <= snap.from_end else link.end
    on_the_node = min(snap.from_start, snap.from_end) * placer.metres_per_unit < ON_THE_NODE_M
    if given_link is None and on_the_node and len(arms := network.links_at(node)) > 2:
        meeting = f"{', '.join(network.link_ids(arms))} meet at {network.nodes[node].id}"
        raise rejected(row, f"It stands just where {meeting}. Give its link.")
    return snap.link, node


def _status(placer: Placer, row: Row) -> Status:
    if (word := name_key(row.text("status")).rstrip(".。")) and word not in _STATUSES:
        text = f"Status {row.text('status')[:40]!r} is not open, closed or broken. Taken as open."
        placer.note(row, "error", text)
    return _STATUSES.get(word, "open")
