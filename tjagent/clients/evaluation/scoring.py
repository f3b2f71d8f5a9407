"""Whether an answer, or a tool's result, holds what was expected."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import attrs

from tjagent.evidence.claims import Claim, Figure, Name, Time
from tjagent.evidence.layout import read
from tjagent.protocol.outputs import Evidence
from tjagent.protocol.units import UNITS

# Two right solutions differ by the solver's accuracy, and by the results' rounding.
RELATIVE_ERROR = 0.002
ABSOLUTE_ERROR = 0.006
COARSEST_ROUNDING = 0.05
# A model cannot be said to have asked for a value that lies deep in a table.
ROWS_READ = 10

_PREMISE = re.compile("hour|duration|limit")  # Such a field may match by chance.
_SAYS_MISSING = re.compile(
    r"\b(?:no|not|none|cannot|unable|unknown|unavailable|missing|outside|only covers?)\b|n[’']t\b"
    r"|没有|无法|不能|不存在|未找到|找不到|查不到|不在|超出|缺少|暂无|无数据|未知|不包含|未记录",
    re.IGNORECASE,
)
_ASKS_BACK = re.compile(
    r"\b(?:which|what|where)\b[^.\n]*\?|哪[^。\n]*？|I need|还需要", re.IGNORECASE
)
_DOUBTS = re.compile(
    r"misunderst|not understand|not sure|cannot (?:tell|answer|operate)"
    r"|理解有误|没有理解|不确定|不能操作",
    re.IGNORECASE,
)


@attrs.frozen
class Amount:
    value: float
    unit: str | None = None  # None for a count.

    def __str__(self) -> str:
        return f"{self.value:.6g} {self.unit or ''}".rstrip()

    @property
    def error(self) -> float:
        return max(abs(self.value) * RELATIVE_ERROR, ABSOLUTE_ERROR) if self.unit else 0


Expected = Sequence[Amount | str]  # A string is an id. Nothing at all: the data has no answer.


def is_right(answer: str, evidence: Sequence[Evidence], expected: Expected) -> bool:
    if not expected:
        declines = _SAYS_MISSING.search(answer) or _ASKS_BACK.search(answer)
        return bool(declines) and all(item.call_id for item in evidence)
    claims = read(answer, {item for item in expected if isinstance(item, str)}).claims
    return all(any(_states(claim, item) for claim in claims) for item in expected)


def shows_doubt(answer: str) -> bool:
    return bool(_DOUBTS.search(answer) or _ASKS_BACK.search(answer))


def _states(claim: Claim, item: Amount | str) -> bool:
    if isinstance(item, str):
        return isinstance(claim, Name) and claim.id == item.casefold()
    if not isinstance(claim, Figure):
        return isinstance(claim, Time) and item.unit == "h" and bool(claim.agrees(item.value))
    if not item.unit:
        return claim.unit is None and claim.value == item.value
    unit = UNITS[item.unit]
    scale = unit.size / claim.unit.size if claim.unit else 1
    rounding = min(claim.tolerance, abs(item.value) * scale * COARSEST_ROUNDING)
    return attrs.evolve(claim, tolerance=rounding + item.error * scale).means(item.value, unit)


def is_shown(results: Sequence[Any], expected: Expected) -> bool:
    """Whether the tools' results hold all of it. They are in the units of the expected values."""
    values = [value for result in results for value in _leaves(result)]

    def holds(item: Amount | str) -> bool:
        if isinstance(item, str):
            return item in values
        kind = int if item.unit is None else float
        numbers = (value for value in values if type(value) is kind)
        return any(abs(number - item.value) <= item.error for number in numbers)

    return all(map(holds, expected))


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict):
        for key, item in value.items():
            if not _PREMISE.search(key):
                yield from _leaves(item)
    elif isinstance(value, list):
        for item in value[:ROWS_READ]:
            yield from _leaves(item)
    else:
        yield value
