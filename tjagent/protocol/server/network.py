"""The network as it is drawn: its size, elements, settings and map."""

import re
from typing import Any, Literal, Self

from pydantic import AliasChoices, Field, field_validator, model_validator

from tjagent.protocol.base import Arguments, Empty, Json, Wire
from tjagent.protocol.server import scopes
from tjagent.protocol.server.operation import Operation
from tjagent.protocol.server.scenarios import Ids, optional

ElementType = Literal[
    "junction", "reservoir", "tank", "pipe", "pump", "valve", "shutoff_valve", "customer", "sensor"
]


class Counts(Wire):
    junctions: int
    reservoirs: int
    tanks: int
    pipes: int
    pumps: int
    valves: int


class NetworkSummary(Wire):
    name: str
    counts: Counts
    pipe_length_m: float
    demand_junctions: int
    base_demand_lps: float
    duration_h: float
    reservoir_ids: list[str]
    tank_ids: list[str]
    pump_ids: list[str]
    shutoff_valves: int = 0
    customers: int = 0
    scada_devices: int = 0
    scada_start: str | None = None
    scada_end: str | None = None
    crs: str | None = None
    synthetic: bool = False
    warnings: list[str] = []


class PropertiesRequest(Arguments):
    ids: Ids = Field(min_length=1, max_length=1000, validation_alias=AliasChoices("ids", "id"))


class Element(Wire):
    """Its `properties` depend on its type, and each one's name ends in its unit."""

    id: str
    type: ElementType
    properties: Json
    center: tuple[float, float] | None = optional("As on the map")


class Elements(Wire):
    elements: list[Element] = Field(description="A node and a link may share an id")


class SearchRequest(Arguments):
    text: str | None = Field(None, max_length=200, description="Part of an id, name or address")
    type: ElementType | None = None
    near: tuple[float, float] | None = Field(None, description="As on the map: [lon, lat], or x, y")
    limit: int = Field(20, ge=1, le=5000)

    @field_validator("type", mode="before")
    @classmethod
    def _take_plurals(cls, given: Any) -> Any:
        if not isinstance(given, str):
            return given
        return given.lower().replace("-", "").replace(" ", "_").removesuffix("s")

    @field_validator("near", mode="before")
    @classmethod
    def _take_text(cls, given: Any) -> Any:
        return re.findall(r"[^\s,，()\[\]]+", given) if isinstance(given, str) else given

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if not ((self.text or "").strip() or self.type or self.near):
            raise ValueError("give text, type or near")
        return self


class Match(Wire):
    id: str
    type: ElementType
    description: str | None = optional()
    node: str | None = optional("Where a valve, customer or sensor is joined to the network")
    pipe_ids: list[str] | None = optional("The links that it sits on or touches")
    center: tuple[float, float] | None = optional()
    distance_m: float | None = optional("From `near`, where the project has a crs")
    distance: float | None = optional("From `near`, in the units of the model's own plane")


class Matches(Wire):
    count: int
    elements: list[Match]
    approximate: bool = Field(False, description="Nothing has that house number; these are near it")


class Pattern(Wire):
    id: str
    step_h: float
    min: float
    mean: float
    max: float
    multipliers: list[float]


class Curve(Wire):
    id: str
    kind: str
    x_unit: str
    y_unit: str
    points: list[tuple[float, float]]
    used_by: list[str] = Field([], description="Pumps, valves and tanks")


class ModelSettings(Wire):
    options: Json
    controls: list[str]
    rules: list[str]
    curves: list[Curve]
    patterns: list[Pattern]


class NetworkMap(Wire):
    """GeoJSON. The features are the nodes, then the links, both in the network's order, then the
    shut-off valves and the sensors. Each has the properties `id` and `kind` (an element type);
    links add `from`, `to` and `diameter_mm`, valves `link`, `node`, `status` and `address`, and
    sensors `element`, `quantity` and `unit`. What has no coordinates has a null geometry.
    """

    type: Literal["FeatureCollection"] = "FeatureCollection"
    geographic: bool = Field(description="Longitude and latitude, and not the model's own plane")
    has_coordinates: bool
    node_count: int
    link_count: int
    bbox: tuple[float, float, float, float] | None = optional()
    features: list[Any]


NETWORK_SUMMARY = Operation(
    name="network_summary",
    method="GET",
    path="/api/v1/network/summary",
    summary="Counts, pipe length, the SCADA period, and what was assumed on loading",
    request=Empty,
    response=NetworkSummary,
    scope=scopes.NETWORK_VIEW,
    relayed=True,
)
ELEMENT_PROPERTIES = Operation(
    name="element_properties",
    method="POST",
    path="/api/v1/network/elements",
    summary="The properties of nodes, links, shut-off valves and customers",
    request=PropertiesRequest,
    response=Elements,
    scope=scopes.NETWORK_VIEW,
    relayed=True,
)
ELEMENT_SEARCH = Operation(
    name="element_search",
    method="POST",
    path="/api/v1/network/search",
    summary="Find elements by text, by type or near a point",
    request=SearchRequest,
    response=Matches,
    scope=scopes.NETWORK_VIEW,
    relayed=True,
)
MODEL_SETTINGS = Operation(
    name="model_settings",
    method="GET",
    path="/api/v1/network/settings",
    summary="The model's options, controls, rules, curves and patterns",
    request=Empty,
    response=ModelSettings,
    scope=scopes.NETWORK_VIEW,
    relayed=True,
)
NETWORK_GEOJSON = Operation(
    name="network_geojson",
    method="GET",
    path="/api/v1/network/geojson",
    summary="The network, its shut-off valves and its sensors, for a map",
    request=Empty,
    response=NetworkMap,
    scope=scopes.NETWORK_VIEW,
    relayed=True,
)
