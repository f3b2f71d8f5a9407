from typing import Any

from tjagent.analyses.element_properties.contract import (
    ELEMENT_PROPERTIES,
    Elements,
    PropertiesRequest,
)
from tjagent.analyses.presenters import presents
from tjagent.presenting.elements import MAX_IDS_SHOWN, named, term
from tjagent.presenting.result import Desk, Result
from tjagent.presenting.wording import Audience, listed, say, shortened
from tjagent.protocol import units


@presents(ELEMENT_PROPERTIES)
def present(context: Desk, request: PropertiesRequest, found: Elements) -> Result:
    lines = [
        f"- {named(context, one.id, one.type)}{say(context, ': ', '：')}"
        + say(context, "; ", "；").join(
            _property(context, _renamed(one.type, name), value)
            for name, value in one.properties.items()
        )
        for one in found.elements
    ]
    return Result("\n".join(shortened(context, lines)))


def _renamed(kind: str, key: str) -> str:
    """Controls switch a pump, so the model's word for it holds only at the start."""
    return "initial_status" if (kind, key) == ("pump", "status") else key


def _property(context: Audience, key: str, value: Any) -> str:
    name, unit = units.split_name(key)
    if unit:
        unit = units.PRESSURE if key == "setting_m" else unit
        return f"{term(context, name)} {units.show(value, unit, context.project.display_units)}"
    if isinstance(value, bool):
        value = say(context, "yes", "是") if value else say(context, "no", "否")
    elif isinstance(value, list):
        value = listed([*map(str, value)], MAX_IDS_SHOWN)
    elif isinstance(value, float):
        value = f"{value:g}"
    return f"{term(context, key)} {term(context, value) if key.endswith('status') else value}"
