"""Map layers that several analyses draw."""

from collections.abc import Iterable, Sequence
from itertools import islice

from tjagent.protocol.base import Text
from tjagent.protocol.layers import Layer

MAX_CAPTIONS = 12


def supply_layers(
    low: Sequence[str], dry: Sequence[str] = (), drained_links: Sequence[str] = ()
) -> list[Layer]:
    return [
        Layer(
            style="area",
            colour="warning",
            label=("Low pressure", "低压区域"),
            nodes=[*low],
            of_its_time=True,
        ),
        Layer(
            style="area",
            colour="critical",
            label=("Without water", "停水区域"),
            nodes=[*dry],
            links=[*drained_links],
            of_its_time=True,
        ),
    ]


def by_id(ids: Iterable[str]) -> dict[str, str | Text]:
    return {id: id for id in ids}


def captioned(details: Iterable[tuple[str, str]]) -> dict[str, str | Text]:
    """The first few ids, each with its detail."""
    return {id: f"{id} · {detail}" for id, detail in islice(details, MAX_CAPTIONS)}
