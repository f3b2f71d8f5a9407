"""Bounds on any JSON that comes from outside."""

import math
from typing import Any

from tjagent.protocol.errors import invalid

MAX_JSON_BYTES = 2 * 1024 * 1024
MAX_JSON_DEPTH = 32


def check_json(value: Any, depth: int = 0) -> None:
    """Refuse what Python's parser takes but no store or client can. Raises Refusal."""
    if depth > MAX_JSON_DEPTH:
        raise invalid(f"The JSON is nested more than {MAX_JSON_DEPTH} levels deep.", "too_deep")
    if isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            check_json(item, depth + 1)
    elif isinstance(value, float) and not math.isfinite(value):
        raise invalid("The JSON holds a number that is not finite.")
    elif isinstance(value, str) and not value.isascii():
        try:
            value.encode()
        except UnicodeEncodeError:
            raise invalid("The JSON holds half of a surrogate pair, which is not text.") from None
