"""What the service sends for each command: four descriptors, then a plan as a line of JSON."""

from typing import NamedTuple


class Descriptors(NamedTuple):
    line: int  # The plan comes down it, and the keeper's reports go up.
    stdout: int
    stderr: int
    ruleset: int  # Landlock's


class Filter(NamedTuple):
    code: str  # BPF, in hexadecimal.
    seccomp_call: int  # The number of the call that loads it, which differs between processors.
    vets_signals: bool  # Whether it refers signals to the keeper.


class Plan(NamedTuple):
    arguments: list[str]
    environment: dict[str, str]
    workspace: str
    user: int | None
    limits: list[tuple[int, int]]  # For setrlimit.
    mounts: bool  # Whether to enter a mount namespace.
    closed: list[str]  # Folders that the user cannot enter, to be covered by empty ones,
    exposed: list[str]  # and what below them must stay in sight.
    filter: Filter
