"""Subscribes to an OPC UA server's variables, and reads its history for what was missed."""

import asyncio
import logging
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import attrs
from asyncua import ua
from asyncua.client.client import Client
from asyncua.common.node import Node
from asyncua.ua.uaerrors import UaError, UaStatusCodeError

from tjagent.project.feeds import OpcUaFeed
from tjagent.scada.connectors import MAX_DELIVERY, SOURCE_SECONDS, Brief, Delivery, Reading

PUBLISH_EVERY_S = 0.25
QUEUED_VALUES = 1000  # That the server is asked to hold for each variable.
_NO_HISTORY = (
    *("BadServiceUnsupported", "BadHistoryOperationUnsupported", "BadHistoryOperationInvalid"),
    *("BadNotImplemented", "BadNotSupported", "BadNotReadable", "BadUserAccessDenied", "BadNoData"),
)


def deliveries(brief: Brief[OpcUaFeed]) -> Iterator[Delivery]:
    logging.disable()  # The library logs what it also raises.
    run, session = asyncio.new_event_loop().run_until_complete, _Session(brief)
    trouble = run(session.open())
    if brief.session is None:
        run(session.close())
    yield Delivery(trouble=trouble)
    # Nothing new is stored before the old, so each device's newest reading marks what is missing.
    for node, id_ in session.devices.items():
        first = brief.newest.get(id_) or time.time() - brief.feed.look_back_hours * 3600
        since, until, place = datetime.fromtimestamp(first, UTC), datetime.now(UTC), None
        while since < until:
            page, place = run(session.history(node, since, until, place))
            yield Delivery([_reading(id_, value) for value in page])
            if not place:  # Some servers cut an answer short, and give no place to go on from.
                since = _time(page[-1]) if page and _time(page[-1]) > since else until
    while True:
        yield Delivery(run(session.changes()))


@attrs.define
class _Session:
    _brief: Brief[OpcUaFeed]
    _client: Any = None
    devices: dict[Node, str] = attrs.Factory(dict)
    _changes: list[Reading] = attrs.Factory(list)
    _loss: str = ""

    async def open(self) -> str:
        """Says which of the variables the server would not give."""
        feed = self._brief.feed
        client = self._client = Client(feed.url, timeout=SOURCE_SECONDS)
        if feed.user:
            client.set_user(feed.user)
            client.set_password(self._brief.secret)
        if feed.security:
            await client.set_security_string(feed.security)
        nodes = {}
        for name, id_ in self._brief.devices.items():
            try:
                nodes[client.get_node(name)] = id_
            except UaError:
                raise ValueError(f"{name!r} is no node id: set `tags` or `tag_pattern`") from None
        await client.connect()
        subscription = await client.create_subscription(PUBLISH_EVERY_S * 1000, self)
        self.devices = dict(nodes)
        handles = await subscription.subscribe_data_change([*nodes], queuesize=QUEUED_VALUES)
        answers = zip(nodes, handles, strict=True)
        refused = {node: code for node, code in answers if isinstance(code, ua.StatusCode)}
        names = [f"{self.devices.pop(node)} ({code.name})" for node, code in refused.items()]
        return f"The server does not give {', '.join(names[:10])}" if names else ""

    async def close(self) -> None:
        await self._client.disconnect()

    async def history(
        self, node: Node, since: datetime, until: datetime, place: bytes | None
    ) -> tuple[list[ua.DataValue], bytes | None]:
        """A page, and where the next begins. Empty if the server keeps none of that variable."""
        details = ua.ReadRawModifiedDetails()
        details.IsReadModified, details.ReturnBounds = False, False
        details.StartTime, details.EndTime, details.NumValuesPerNode = since, until, MAX_DELIVERY
        try:
            result = await node.history_read(details, place)
            result.StatusCode.check()
        except UaStatusCodeError as error:
            if ua.StatusCode(error.code).name in _NO_HISTORY:
                return [], None
            raise
        return list(result.HistoryData.DataValues or ()), result.ContinuationPoint

    async def changes(self) -> list[Reading]:
        await asyncio.sleep(PUBLISH_EVERY_S)
        if not self._changes:
            await self._client.check_connection()
            if self._loss:
                raise ConnectionError(self._loss)
        changes, self._changes = self._changes, []
        return changes

    def datachange_notification(self, node: Node, value: object, data: Any) -> None:
        self._changes.append(_reading(self.devices[node], data.monitored_item.Value))

    def status_change_notification(self, status: Any) -> None:
        self._loss = f"The server ended the subscription: {status.Status.name}"


def _time(value: ua.DataValue) -> datetime:
    return value.SourceTimestamp or value.ServerTimestamp or datetime.now(UTC)


def _reading(id_: str, value: ua.DataValue) -> Reading:
    number = value.Value.Value if value.Value else None
    number = number if isinstance(number, int | float | str) else None
    is_good = number is not None and (value.StatusCode is None or value.StatusCode.is_good())
    return Reading(id_, str(int(_time(value).timestamp())), number, is_good)
