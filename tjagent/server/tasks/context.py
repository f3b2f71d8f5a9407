"""Checks a task's event context against its project, in a worker process."""

import difflib

from tjagent.project.snapshot import Snapshot
from tjagent.protocol.errors import Invalid
from tjagent.protocol.server.tasks import EventContext
from tjagent.scada.devices import read_devices


def check_ids(snapshot: Snapshot, context: EventContext) -> None:
    """Raises Refusal for an id that the project does not have."""
    network = snapshot.model.network
    for field, given, known in [
        ("element_ids", context.element_ids, network.node_at.keys() | network.link_at.keys()),
        (
            "device_ids",
            context.device_ids,
            {device.id for device in read_devices(snapshot).devices},
        ),
    ]:
        if unknown := next((name for name in given if name not in known), None):
            nearest = ", ".join(difflib.get_close_matches(unknown, known))
            hint = f" The nearest: {nearest}." if nearest else ""
            raise Invalid(
                f"context.{field}: the project has no {unknown!r}.{hint}",
                f"context.{field}：项目中没有 {unknown!r}。最接近的有：{nearest or '无'}。",
            )
