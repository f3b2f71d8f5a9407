"""`agent-ui@1`: tables, metrics and charts, as data that a trusted front end renders."""

from typing import Annotated, Final, Literal, Self

from pydantic import Field, model_validator

from tjagent.protocol.base import Arguments
from tjagent.protocol.errors import BadValue

AGENT_UI: Final = "agent-ui@1"
MAX_TABLE_ROWS = 500
MAX_CHART_POINTS = 5000

Cell = bool | int | float | str | None


class Column(Arguments):
    label: str
    unit: str | None = None


class WholeTable(Arguments):
    """Of a table whose `rows` are only its first."""

    row_count: int
    path: str = Field(description="A JSON list of all the rows, as `files/<name>`")
    sha256: str


class Table(Arguments):
    kind: Literal["table"] = "table"
    title: str
    columns: list[Column] = Field(min_length=1, max_length=50)
    rows: list[list[Cell]] = Field(max_length=MAX_TABLE_ROWS)
    whole: WholeTable | None = Field(None, exclude_if=lambda whole: whole is None)

    @model_validator(mode="after")
    def _rows_fit(self) -> Self:
        if any(len(row) != len(self.columns) for row in self.rows):
            raise BadValue("each row needs one cell for each column", "每行的单元格数须与列数相同")
        return self


class Metric(Arguments):
    label: str
    value: Cell
    unit: str | None = None


class Metrics(Arguments):
    kind: Literal["metrics"] = "metrics"
    title: str
    items: list[Metric] = Field(min_length=1, max_length=24)


class Series(Arguments):
    name: str
    values: list[float | None] = Field(description="null is a gap, where nothing is drawn")


class Chart(Arguments):
    kind: Literal["chart"] = "chart"
    title: str
    chart_type: Literal["line", "bar"] = "line"
    x: list[float | str] = Field(max_length=MAX_CHART_POINTS)
    x_label: str | None = None
    unit: str | None = None
    series: list[Series] = Field(min_length=1, max_length=24)

    @model_validator(mode="after")
    def _series_fit(self) -> Self:
        if any(len(series.values) != len(self.x) for series in self.series):
            raise BadValue(
                "each series needs one value for each x", "每个系列的数值个数须与 x 相同"
            )
        return self


Envelope = Annotated[Table | Metrics | Chart, Field(discriminator="kind")]
ENVELOPES: Final[dict[str, type[Arguments]]] = {"table": Table, "metrics": Metrics, "chart": Chart}
