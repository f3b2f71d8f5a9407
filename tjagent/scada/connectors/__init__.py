"""The connectors. Each module's `deliveries` is a generator, which runs in a process of its own.

Its first delivery is empty, and says that it has connected. It is resumed only once a delivery
is safely stored, and gives another within a few seconds even if it has nothing to bring. When its
source is lost it just raises: it is started again, with a new brief. None can write to the plant.
"""

from collections.abc import Mapping, Sequence
from typing import Generic, NamedTuple, TypeVar

import attrs

MAX_DELIVERY = 20_000  # Readings.
SOURCE_SECONDS = 20  # For any one answer of a source.
Settings = TypeVar("Settings", covariant=True)


class Reading(NamedTuple):
    """As its source gave it, and not yet checked."""

    device_id: str
    time: str
    value: object
    is_good: bool = True
    unit: str | None = None


@attrs.frozen
class Delivery:
    readings: Sequence[Reading] = ()
    trouble: str = ""  # What is wrong, short of ending the feed.


@attrs.frozen
class Brief(Generic[Settings]):
    feed: Settings
    time_zone: str
    devices: Mapping[str, str]  # Their ids, by the names that the source has for them.
    newest: Mapping[str, int]  # The instant of each one's newest reading, if it has one.
    session: str | None  # What the source knows this service by. None in a trial.
    secret: str = attrs.field(default="", repr=False)
