"""Who is calling, and the card of the project that they may use."""

from typing import Literal

from pydantic import Field

from tjagent.protocol.base import Empty, Wire
from tjagent.protocol.server.operation import Operation

TOKEN_REVOKED = "token_revoked"  # The code of a 401 that no new token is to be asked for.
RECHECK_SECONDS = 2  # How often whatever stays open has its token verified again.


class Identity(Wire):
    user_id: str = Field(min_length=1, max_length=200)
    project_id: str = Field(min_length=1, max_length=200)
    scopes: list[str]
    unavailable_operations: list[str] = Field([], description="Such as a provider with no key")


class DisplayUnits(Wire):
    pressure: Literal["m", "MPa", "kPa", "bar", "psi", "ft", "kgf/cm2"] = "m"
    flow: Literal["L/s", "m3/h", "m3/d", "gpm", "mgd", "cfs", "ML/d"] = "L/s"
    length: Literal["m", "ft"] = Field("m", description="With ft go inches, ft/s and gallons")


class ProjectCard(Wire):
    id: str
    name: str
    synthetic: bool = False
    counts: dict[str, int] = Field({}, description="junctions, reservoirs, tanks, pipes, ...")
    duration_h: float | None = None
    display_units: DisplayUnits = DisplayUnits()
    time_zone: str = "UTC"
    scada_devices: int = 0
    scada_start: str | None = None
    scada_end: str | None = None
    model_version: str = Field("", description="Changes with the model file's content")
    map_version: str = Field("", description="Changes with any file of the project but readings")


VERIFY = Operation(
    name="verify",
    method="GET",
    path="/api/v1/auth/context",
    summary="Verify a token and its right to the project",
    request=Empty,
    response=Identity,
    relayed=True,
)
