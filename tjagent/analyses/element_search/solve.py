import functools
import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from tjagent.analyses.element_search.contract import ELEMENT_SEARCH, Match, Matches, SearchRequest
from tjagent.analyses.index import Entry, Index, index_of
from tjagent.analyses.matching import CRITICAL, best_fits
from tjagent.analyses.solving import solves
from tjagent.hydraulics.network import Link, Node, Point
from tjagent.project.snapping import Lines
from tjagent.project.snapshot import Snapshot
from tjagent.protocol.errors import Invalid

_NUMBER = re.compile(r"\d{1,12}")
_WORD = re.compile(r"\d{1,12}|[a-z]+|[^\W\da-z_]+")
_HOUSE_WORDS = ("no", "号")
_ABBREVIATIONS = {
    word: f"{full}|{short}(?![a-z])"
    for full, short in (("road", "rd"), ("street", "st"), ("avenue", "ave"), ("lane", "ln"))
    for word in (full, short)
}


@solves(ELEMENT_SEARCH)
def element_search(snapshot: Snapshot, request: SearchRequest) -> Matches:
    index = index_of(snapshot)
    entries = [entry for entry in index.entries if request.type in (None, entry.type)]
    approximate = False
    if CRITICAL.fullmatch(text := _folded(request.text or "")):
        entries = [each for each in entries if each.is_critical]
    elif text:
        entries, approximate = _with_text(entries, text)
    distances: dict[Entry, float] = {}
    if request.near:
        distances = _distances(snapshot, entries, request.near)
        entries = sorted(distances, key=distances.__getitem__)
    matches = [_match(snapshot, index, one, distances.get(one)) for one in entries[: request.limit]]
    return Matches(count=len(entries), elements=matches, approximate=approximate)


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _with_text(entries: Sequence[Entry], text: str) -> tuple[list[Entry], bool]:
    """Best first. For a house number that nothing has, the nearest numbers in that street."""
    words = [word for word in _WORD.findall(text) if word not in _HOUSE_WORDS]
    numbers = [int(word) for word in words if word.isdecimal()]
    names = [_pattern(word) for word in words if not word.isdecimal()]
    names_a_street = any(len(word) > 1 and not word.isdecimal() for word in words)
    ranks: dict[Entry, tuple[int, int]] = {}
    same_street: dict[Entry, int] = {}
    for entry in entries:
        if text in (name := _folded(entry.id)):
            ranks[entry] = 0 if name == text else 2, len(name)
        elif not numbers:
            description = _folded(entry.description)
            if names and all(word.search(description) for word in names):
                ranks[entry] = 1 if text in description else 3, 0
        else:
            # A number in a customer's name is not the one in its address.
            for part in map(_folded, entry.texts):
                if all(word.search(part) for word in names) and (own := _NUMBER.findall(part)):
                    if set(numbers) <= set(map(int, own)):
                        ranks[entry] = 1 if names and text in part else 3, 0
                    elif names_a_street:
                        same_street[entry] = abs(int(own[0]) - numbers[0])
    if ranks:
        return sorted(ranks, key=ranks.__getitem__), False
    texts = ((own, entry) for entry in entries for own in entry.texts if own)
    if alike := list(dict.fromkeys(best_fits(text, texts))):
        return alike, False
    return sorted(same_street, key=same_street.__getitem__), bool(same_street)


def _pattern(word: str) -> re.Pattern[str]:
    """Latin letters must begin a word, and one or two must be all of it, as P is in P12."""
    if not word.isascii():
        return re.compile(word)
    word = _ABBREVIATIONS.get(word, word)
    return re.compile(f"(?<![a-z])(?:{word}){'(?![a-z])' if len(word) < 3 else ''}")


def _distances(snapshot: Snapshot, entries: Sequence[Entry], near: Point) -> dict[Entry, float]:
    plane = snapshot.plane
    if not len(plane.drawn):
        raise Invalid(
            "near: the model has no coordinates. Search by text or type.",
            "near：模型没有坐标。请按文字或类型查找。",
        )
    if plane.geographic and (abs(near[0]) > 180 or abs(near[1]) > 90):
        raise Invalid(
            "near: give [longitude, latitude] in degrees, the longitude first.",
            "near：请以度为单位给出 [经度, 纬度]，经度在前。",
        )
    xy = plane.from_map(near)
    if not (np.abs(point := plane.flat(xy)) < 1e100).all():
        raise Invalid(
            "near: that point is too far from the network to measure.",
            "near：该点离管网太远，无法量算。",
        )
    placed = [(entry, entry.xy) for entry in entries if entry.xy]
    to_points = np.linalg.norm(plane.flat([place for _, place in placed]) - point, axis=1)
    to_links = _lines(snapshot).distances(xy)
    distances = {
        entry: float(to_links[entry.link or 0] if isinstance(entry.item, Link) else distance)
        for (entry, _), distance in zip(placed, to_points, strict=True)
    }
    return {entry: distance for entry, distance in distances.items() if np.isfinite(distance)}


@functools.lru_cache(4)
def _lines(snapshot: Snapshot) -> Lines:
    return Lines.of(snapshot.plane, range(len(snapshot.model.network.links)))


def _match(snapshot: Snapshot, index: Index, entry: Entry, distance: float | None) -> Match:
    plane, node = snapshot.plane, None if isinstance(entry.item, Node) else entry.node
    return Match(
        id=entry.id,
        type=entry.type,
        description=entry.description or None,
        node=None if node is None else index.network.nodes[node].id,
        pipe_ids=None if isinstance(entry.item, Link) else index.link_ids(entry),
        center=plane.center(entry.xy),
        distance_m=round(distance, 1) if distance is not None and plane.geographic else None,
        distance=None if distance is None or plane.geographic else float(f"{distance:.5g}"),
    )
