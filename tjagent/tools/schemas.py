"""A tool's arguments: the short schema that a model reads, and the check of what it writes."""

import difflib
import json
from typing import Any

from pydantic import BaseModel, ValidationError

from tjagent.protocol.base import Json
from tjagent.protocol.errors import describe_invalid, invalid
from tjagent.protocol.limits import check_json
from tjagent.tools.definition import AnyTool

# Python checks every bound and says which was broken, so the prompt need not carry them.
_KEPT = {"type", "enum", "description", "required", "format"}


def model_schema(tool: AnyTool) -> Json:
    if tool.schema is not None:
        return dict(tool.schema)
    full = tool.arguments.model_json_schema()
    full.pop("description", None)
    return {"properties": {}} | _shorten(full, full.get("$defs", {}))


def _shorten(schema: Json, definitions: Json) -> Json:
    short = {key: value for key, value in schema.items() if key in _KEPT}
    if "$ref" in schema:
        target = dict(definitions[schema["$ref"].rpartition("/")[2]])
        target.pop("description", None)
        return _shorten(target, definitions) | short
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        kinds = [_shorten(c, definitions) for c in choices if c.get("type") != "null"]
        return (kinds[0] if len(kinds) == 1 else {"anyOf": kinds}) | short
    if "const" in schema:
        short["enum"] = [schema["const"]]
    if "properties" in schema:
        fields = schema["properties"].items()
        short["properties"] = {name: _shorten(field, definitions) for name, field in fields}
    if short.get("type") == "array":
        items = schema.get("items") or schema.get("prefixItems", [{}])[0]
        short["items"] = _shorten(items, definitions)
    return short


def parse_arguments(tool: AnyTool, arguments: Any) -> BaseModel:
    """Raises Refusal, with what a model needs to correct its call."""
    check_json(arguments)
    try:
        parsed: BaseModel = tool.arguments.model_validate(arguments)
    except ValidationError as error:
        shown = (tool.schema or {}).get("properties", {})
        known = list(dict.fromkeys([*tool.arguments.model_fields, *shown]))
        hints = [
            f" Did you mean {json.dumps(nearest)} for {json.dumps(name)}?"
            for name in list(arguments if isinstance(arguments, dict) else ())[:20]
            if name not in known
            for nearest in difflib.get_close_matches(name, known, n=1)
        ]
        raise invalid(
            f"Wrong arguments for {tool.name}: {describe_invalid(error)}.{''.join(hints)} "
            f"Its fields are: {', '.join(known) or 'none'}.",
            "invalid_arguments",
        ) from None
    return parsed
