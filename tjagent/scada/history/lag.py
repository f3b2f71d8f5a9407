"""How far each feed is behind the present, and when that is too far."""

import collections
import statistics
import time
from collections.abc import Iterable
from datetime import datetime

from tjagent.project.settings import ProjectSettings
from tjagent.protocol.base import Text
from tjagent.protocol.server.feeds import FeedLag
from tjagent.scada.history.ledger import API, FILES, Tally

LEAST_PATIENCE_S, MOST_PATIENCE_S = 15 * 60, 2 * 86400
MISSED_DELIVERIES = 3
# Files that were this old when they came are an archive, and promise nothing about the present.
ARCHIVE_AGE_S = 30 * 86400


def lags(tallies: Iterable[Tally], settings: ProjectSettings) -> list[FeedLag]:
    """Of the feeds that brought these devices' newest readings."""
    now, by_feed = time.time(), collections.defaultdict(list)
    for tally in tallies:
        if tally.newest is not None:
            by_feed[tally.feed].append(tally)
    found = []
    for name, own in by_feed.items():
        newest, arrived = max((tally.newest or 0, tally.arrived) for tally in own)
        is_archive = name == FILES and arrived - newest > ARCHIVE_AGE_S
        patience = None if is_archive else _patience(name, own, settings)
        found.append(
            FeedLag(
                name=name,
                kind=name if name in (FILES, API) else _kind(name, settings),
                newest=f"{datetime.fromtimestamp(newest, settings.zone):%Y-%m-%d %H:%M:%S}",
                lag_s=max(0, round(now - newest)),
                stale_after_s=patience,
                stale=patience is not None and now - newest > patience,
            )
        )
    return found


def staleness(feed: FeedLag) -> Text:
    return (
        f"The feed “{feed.name}” is stale: its newest reading is of {feed.newest}. "
        "What has happened since is not known.",
        f"数据源“{feed.name}”已过时：其最新读数为 {feed.newest}，此后的情况未知。",
    )


def _kind(name: str, settings: ProjectSettings) -> str:
    return settings.feeds[name].kind if name in settings.feeds else "removed"


def _patience(name: str, tallies: list[Tally], settings: ProjectSettings) -> int:
    own = settings.feeds[name].stale_after_minutes if name in settings.feeds else None
    if minutes := own or settings.stale_after_minutes:
        return round(minutes * 60)
    unknown = MOST_PATIENCE_S if name == FILES else 0
    stride = statistics.median(tally.stride or unknown for tally in tallies)
    return round(min(max(MISSED_DELIVERIES * stride, LEAST_PATIENCE_S), MOST_PATIENCE_S))
