"""A device's rows, fetched as arrays, and which of them are in force."""

from collections.abc import Iterable
from typing import cast

import numpy as np
import sqlalchemy as sa

from tjagent.scada.history.schema import Quality, batches, readings

READING = np.dtype([("time", np.int64), ("value", np.float64), ("quality", np.uint8)])
ROW = np.dtype([*READING.descr, ("source", np.int64)])
ALWAYS = -(2**62), 2**62
_ROWS = (
    sa.select(*readings.c["time", "value", "quality"], batches.c.source)
    .join_from(readings, batches, batches.c.number == readings.c.batch)
    .where(readings.c.device == sa.bindparam("device"), ~batches.c.withdrawn)
    .where(readings.c.time.between(sa.bindparam("first"), sa.bindparam("last")))
    .order_by(readings.c.time, readings.c.batch)
)


def fetch(connection: sa.Connection, device: int, first: int, last: int) -> np.ndarray:
    """By time, and then by arrival. Those of a withdrawn import are left out."""
    with connection.execute(_ROWS, {"device": device, "first": first, "last": last}) as result:
        return np.fromiter(cast(Iterable[object], result.cursor), ROW)


def fetch_ends(connection: sa.Connection, device: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows of its first and of its last instants, about `count` of each."""
    times = sa.select(readings.c.time).filter_by(device=device).offset(count).limit(1)
    early = connection.scalar(times.order_by(readings.c.time)) or ALWAYS[1]
    late = connection.scalar(times.order_by(readings.c.time.desc())) or ALWAYS[0]
    return fetch(connection, device, ALWAYS[0], early), fetch(connection, device, late, ALWAYS[1])


def in_force(rows: np.ndarray) -> np.ndarray:
    if (rows["quality"] != Quality.GOOD).any():
        order = np.lexsort((rows["source"], rows["time"]))
        is_word = np.empty(len(rows), bool)
        is_word[order] = _is_last(rows["time"][order]) | _is_last(rows["source"][order])
        rows = rows[is_word & (rows["quality"] == Quality.GOOD)]
    return last_of_each(rows)


def last_of_each(rows: np.ndarray) -> np.ndarray:
    """Of each time, among rows that are in order of time."""
    last: np.ndarray = rows[_is_last(rows["time"])]
    return last


def _is_last(keys: np.ndarray) -> np.ndarray:
    return np.append(keys[1:] != keys[:-1], True)[: len(keys)]
