"""Worked examples and a shortlist of tools, which lead a tiny model to the right call."""

from collections.abc import Collection

import attrs

from tjagent.protocol.base import Json

TINY_TOOLS = frozenset({"simulate_scenario", "query_project_data", "isolate_segment"})


@attrs.frozen
class Example:
    question: str
    tool: str
    arguments: Json
    summary: str
    answer: str


EXAMPLES = (
    Example(
        "Which pipe has the highest velocity at hour 17?",
        "simulate_scenario",
        {"query": {"metric": "velocity", "elements": "pipes", "hour": 17, "aggregate": "max"}},
        "Highest velocity: X4, 1.62 m/s at hour 17.",
        "Pipe X4, with 1.62 m/s at hour 17.",
    ),
)


def examples_for(tools: Collection[str]) -> list[Example]:
    return [example for example in EXAMPLES if example.tool in tools]
