"""A memory and a skill, as the tools and the store pass them."""

from typing import Literal

import attrs

Scope = Literal["user", "project"]


@attrs.frozen
class Memory:
    id: int
    scope: Scope
    content: str


@attrs.frozen
class Skill:
    name: str
    description: str
    instructions: str
    scripts: dict[str, str] = attrs.Factory(dict)
