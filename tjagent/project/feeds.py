"""The `[feeds.NAME]` sections of project.toml: where live readings come from."""

import re
from collections.abc import Iterable
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from tjagent.project.sections import Section, Texts, TimeZone
from tjagent.protocol.errors import BadValue

MAX_FEEDS = 16
Minutes = Annotated[float, Field(gt=0, le=527_040)]


def _own_variable(name: str) -> str:
    """Or a project folder could send any of the service's keys to a host of its choice."""
    if not re.fullmatch(r"TJWATER_FEED_[A-Z0-9_]+", name):
        raise BadValue(
            "must be the name of an environment variable that begins with TJWATER_FEED_",
            "须为以 TJWATER_FEED_ 开头的环境变量名",
        )
    return name


def _feed_name(name: str) -> str:
    if name in ("files", "api") or not re.fullmatch(r"\w[\w -]{0,39}", name):
        raise BadValue(
            "must be up to 40 letters or digits, and neither `files` nor `api`",
            "须为不超过 40 个字母、数字或汉字，且不能是 `files` 或 `api`",
        )
    return name


Variable = Annotated[str, AfterValidator(_own_variable)]
FeedName = Annotated[str, AfterValidator(_feed_name)]


class _Feed(Section):
    secret: Variable | None = None
    tags: dict[str, str] = {}  # The source's name, by the device's id.
    tag_pattern: str | None = Field(None, pattern=r"\{id\}")
    time_zone: TimeZone | None = None
    stale_after_minutes: Minutes | None = None

    def devices_by_name(self, ids: Iterable[str]) -> dict[str, str]:
        pattern = self.tag_pattern or ("" if self.tags else "{id}")
        names = {id_: self.tags.get(id_, pattern.replace("{id}", id_)) for id_ in ids}
        return {name: id_ for id_, name in names.items() if name}


class SqlFeed(_Feed):
    kind: Literal["sql"]
    secret: Variable  # Holds the database's URL.
    table: str
    time: str = "time"
    tag: str = "tag"
    value: str = "value"
    quality: str | None = None
    good: Texts = ()
    every_seconds: float = Field(30, ge=0.1, le=86400)
    look_back_hours: float = Field(24, ge=0, le=8784)

    @model_validator(mode="after")
    def _knows_what_is_good(self) -> Self:
        if self.quality and not self.good:
            raise BadValue(
                "`quality` needs `good`, such as good = [192]", "`quality` 须与 `good` 同时设置"
            )
        return self


class MqttFeed(_Feed):
    kind: Literal["mqtt"]
    host: str
    port: int | None = Field(None, ge=1, le=65535)
    topics: Texts = Field(min_length=1)
    user: str | None = None
    tls: bool = False
    ca_file: str | None = None
    client_id: str | None = None


class OpcUaFeed(_Feed):
    kind: Literal["opcua"]
    url: str = Field(pattern=r"^opc\.tcp://[^@]+$")
    user: str | None = None
    security: str | None = None
    look_back_hours: float = Field(168, ge=0, le=87840)


Feed = Annotated[SqlFeed | MqttFeed | OpcUaFeed, Field(discriminator="kind")]
