"""The questions. Those that are set aside were written apart from all that a model was taught."""

import functools
import tomllib
from collections.abc import Iterator
from pathlib import Path

import attrs

from tjagent.protocol.base import Json, Language, language_of

TOWN = "town"
PUBLIC_NETWORKS = {"net3": "Net3.inp", "ltown": "L-TOWN.inp"}  # Not ours to ship.


@attrs.frozen(kw_only=True)
class Question:
    id: str
    kind: str
    network: str
    earlier: list[str]  # Asked first, in the same session.
    text: str
    language: Language
    set_aside: bool
    calls: dict[str, Json]  # By tool: the reference call, whose summary holds the answer.
    truth: Json  # How `Truth.expected` finds the answer. Empty where there is none.


@functools.cache
def all_questions() -> tuple[Question, ...]:
    return (*_read("tuning", set_aside=False), *_read("set-aside", set_aside=True))


def _read(name: str, *, set_aside: bool) -> Iterator[Question]:
    kinds = tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text(encoding="utf-8"))
    for kind, entries in kinds.items():
        for number, entry in enumerate(entries, 1):
            yield Question(
                id=f"{kind}-{'s' * set_aside}{number}",
                kind=kind,
                network=entry.pop("network", TOWN),
                earlier=entry.pop("after", []),
                text=(text := entry.pop("ask")),
                language=language_of(text),
                set_aside=set_aside,
                truth=entry.pop("truth", {}),
                calls=entry,
            )
