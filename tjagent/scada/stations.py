"""Which device is meant by a place and a measure, such as `东站` above `压力`."""

import re
from collections.abc import Iterable, Sequence

from tjagent.scada.devices import Device, Tags, measure_named, tag_key, ways_to_read

_VALUE_WORD = re.compile(r"(?i)[\s_.:/-]*(?:value ?y?|val|pv|数?值)$")
_DATE = re.compile(r"(?<!\d)(?:19|20)\d\d(?:[-_.年]?\d\d?(?:[-_.月]?\d\d?日?)?)(?!\d)")
_LONGEST_NAME_WORDS = 16  # Each Chinese character is one.


class Stations:
    """It answers only where the ids themselves say so, and never with one of several."""

    def __init__(self, devices: Sequence[Device]) -> None:
        self._devices = {device.id: device for device in devices}
        self._tags = Tags(self._devices)
        self._by_measure: dict[tuple[str, str], Device | None] = {}
        for device in devices:
            for station, measure in ways_to_read(device.id):
                if measure in (device.measure, device.quantity):
                    key = tag_key(station), device.measure
                    is_alone = self._by_measure.get(key, device) is device
                    self._by_measure[key] = device if is_alone else None

    def __bool__(self) -> bool:
        return bool(self._devices)

    def named(self, tag: str) -> Device | None:
        id_ = self._tags.find(tag) or self._tags.find(_VALUE_WORD.sub("", tag))
        return self._devices[id_] if id_ else None

    def at(self, station: str, measure: str) -> Device | None:
        """With no measure, the station must itself be a device."""
        if not (station and measure):
            return self.named(station or measure)
        for joint in (" ", "."):
            for words in ((station, measure), (measure, station)):
                if device := self.named(joint.join(words)):
                    return device
        if not (kind := measure_named(measure)):
            return None
        device = self.named(station)
        if device and device.measure == kind:
            return device
        return self._by_measure.get((tag_key(station), kind))

    def keys(self, measures: Iterable[str]) -> set[str]:
        """The `tag_key` of every device, and of every station that has one of these measures."""
        ids = {tag_key(id_) for id_ in self._devices}
        found = ids | {station for station, _ in self._by_measure}
        for measure in filter(None, map(tag_key, measures)):
            found |= {id_.removesuffix(measure).rstrip(".") for id_ in ids}
            found |= {id_.removeprefix(measure).lstrip(".") for id_ in ids}
        return found - {""}


def stations_in(text: str, keys: set[str]) -> list[str]:
    """Those that a file's name or a title holds. A bare number counts only if it is all of it."""
    text = _DATE.sub(" ", text[:200]).strip(" _-")
    words = [*re.finditer(r"[A-Za-z0-9]+|[^\W\x00-\x7f]", text)]
    spans = [
        (first.start(), last.end())
        for at, first in enumerate(words)
        for last in words[at : at + _LONGEST_NAME_WORDS]
        if tag_key(name := text[first.start() : last.end()]) in keys
        and (name == text or not name.isdigit())
    ]
    longest = (s for s in spans if not any(o != s and o[0] <= s[0] and s[1] <= o[1] for o in spans))
    return list(dict.fromkeys(text[start:end] for start, end in longest))
