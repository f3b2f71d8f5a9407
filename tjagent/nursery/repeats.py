"""Notices a model that goes round in circles."""

import json

import attrs

from tjagent.protocol.base import Json

WARN_AT = 4
STOP_AT = 5


@attrs.frozen
class Repeats:
    _steps_by_call: dict[str, set[str]] = attrs.Factory(dict)

    def count(self, step: str, tool: str, arguments: Json) -> int:
        """In how many steps this very call was made, since the model last tried something new."""
        call = json.dumps([tool, arguments], sort_keys=True)
        if call not in self._steps_by_call:
            for steps in self._steps_by_call.values():
                steps.clear()
        steps = self._steps_by_call.setdefault(call, set())
        steps.add(step)
        return len(steps)
