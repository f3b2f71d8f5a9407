"""The operator's `permissions` rules, and what they say of a tool call."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Literal

from tjagent.protocol.base import Arguments

Effect = Literal["allow", "ask", "deny"]


class Rule(Arguments):
    action: str  # A tool's name. This and `resource` may hold `*` and `?`.
    resource: str = "*"
    effect: Effect


def effect_of(rules: Sequence[Rule], tool: str, resource: str) -> Effect:
    """A matching deny wins wherever it stands. Otherwise the last match does."""
    effects = [
        rule.effect
        for rule in rules
        if fnmatchcase(tool, rule.action) and fnmatchcase(resource, rule.resource)
    ]
    return "deny" if "deny" in effects else effects[-1] if effects else "allow"


def is_wholly_denied(rules: Sequence[Rule], tool: str) -> bool:
    return effect_of([rule for rule in rules if rule.resource == "*"], tool, "") == "deny"
