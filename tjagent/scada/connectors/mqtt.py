"""Subscribes to a broker, in a session that lasts, and acknowledges only what has been stored."""

import json
import time
from collections.abc import Iterator, Mapping
from typing import Any

import paho.mqtt.client as mqtt
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode

from tjagent.project.feeds import MqttFeed
from tjagent.scada.connectors import MAX_DELIVERY, SOURCE_SECONDS, Brief, Delivery, Reading

MAX_PAYLOAD_BYTES = 4 * 1024**2
QUIET_S = 0.02  # After which the messages that have come are delivered together.
LONGEST_GATHERING_S = 0.5


def deliveries(brief: Brief[MqttFeed]) -> Iterator[Delivery]:
    inbox: list[mqtt.MQTTMessage] = []
    client = _connect(brief, inbox)
    yield Delivery()
    is_caught_up = False
    while True:
        _turn(client, 0 if inbox else 1)
        until, count = time.monotonic() + LONGEST_GATHERING_S, 0
        while count < len(inbox) < MAX_DELIVERY and time.monotonic() < until:
            count = len(inbox)
            _turn(client, QUIET_S)
        messages, inbox[:] = inbox[:], []
        is_caught_up = is_caught_up or not messages
        readings, trouble = [], ""
        for message in messages:
            try:
                readings += _readings(message, brief.devices, is_caught_up)
            except (ValueError, RecursionError) as fault:
                trouble = f"A message was skipped: {fault}"
        yield Delivery(readings, trouble)
        for message in messages:
            client.ack(message.mid, message.qos)


def _connect(brief: Brief[MqttFeed], inbox: list[mqtt.MQTTMessage]) -> mqtt.Client:
    feed, answers = brief.feed, list[Any]()
    client = mqtt.Client(
        CallbackAPIVersion.VERSION2,
        brief.session and (feed.client_id or brief.session),
        clean_session=brief.session is None,
        manual_ack=True,
    )
    if feed.user:
        client.username_pw_set(feed.user, brief.secret)
    if feed.tls:
        client.tls_set(feed.ca_file)
    client.connect_timeout = SOURCE_SECONDS
    client.on_connect = lambda _, data, flags, reason, properties: answers.append(reason)
    client.on_subscribe = lambda _, data, mid, reasons, properties: answers.extend(reasons)
    client.on_message = lambda _, data, message: inbox.append(message)

    def wait_for(count: int) -> None:
        until = time.monotonic() + SOURCE_SECONDS
        while len(answers) < count:
            code = client.loop(1)
            if refusal := next((reason for reason in answers if reason.is_failure), None):
                raise ConnectionError(f"The broker refused: {refusal}")
            if code != MQTTErrorCode.MQTT_ERR_SUCCESS or time.monotonic() > until:
                raise ConnectionError("The broker did not answer. Check the port, and `tls`")

    client.connect(feed.host, feed.port or (8883 if feed.tls else 1883), SOURCE_SECONDS)
    wait_for(1)
    client.subscribe([(topic, 1) for topic in feed.topics])
    wait_for(1 + len(feed.topics))
    return client


def _turn(client: mqtt.Client, seconds: float) -> None:
    if (code := client.loop(seconds)) != MQTTErrorCode.MQTT_ERR_SUCCESS:
        raise ConnectionError(mqtt.error_string(code))


def _readings(
    message: mqtt.MQTTMessage, devices: Mapping[str, str], is_caught_up: bool
) -> list[Reading]:
    topic = message.topic
    if len(message.payload) > MAX_PAYLOAD_BYTES:
        raise ValueError(f"{topic[:100]} sent over {MAX_PAYLOAD_BYTES >> 20} MiB")
    try:
        body = json.loads(message.payload)
    except ValueError:
        raise ValueError(f"{topic[:100]} sent no JSON") from None
    body = body.get("readings", body) if isinstance(body, dict) else body
    # One that has waited in the broker, or comes again, would be given a time that it never had.
    is_fresh = is_caught_up and not (message.retain or message.dup)
    readings = []
    for row in body if isinstance(body, list) else [body]:
        row = row if isinstance(row, dict) else {"value": row}
        if (when := row.get("time", row.get("timestamp", row.get("ts")))) is None and not is_fresh:
            raise ValueError(f"{topic[:100]} sent a value with no time, and it may be old")
        name = str(row.get("device_id") or (topic if topic in devices else topic.split("/")[-1]))
        is_good = str(row.get("quality", "good")).lower() in ("good", "true", "192")
        when = int(time.time()) if when is None else when
        unit = str(row["unit"])[:40] if row.get("unit") else None
        readings.append(
            Reading(devices.get(name, name), str(when), row.get("value"), is_good, unit)
        )
    return readings
