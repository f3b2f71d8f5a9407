// Renders `agent-ui@1`: tables, metrics and charts, each of which exports to CSV.

/** @import { Metrics, Table } from "wire/envelopes" */
/** @import { LongTable } from "./table.js" */
/** @import { Plot } from "./plot.js" */
import { html, nothing } from "lit-html";
import { displayUnit } from "../project.js";
import { openDialog } from "../ui/dialog.js";
import { download } from "../ui/download.js";
import { formatUnit, formatValue, withUnit } from "../ui/format.js";
import { say } from "../ui/preferences.js";
import { attempt } from "../ui/toasts.js";
import { iconButton } from "../ui/widgets.js";
import { toCsv } from "./csv.js";
import "./plot.js";
import { allRowsOf } from "./table.js";

/** @typedef {LongTable | Metrics | Plot} Figure */

/** A kind that this page does not know shows as nothing. @param {Figure} given @param {unknown} [verdict] */
export function figureView(given, verdict) {
  const figure = given.kind === "chart" ? inDisplayUnits(given) : given;
  if (!["table", "metrics", "chart"].includes(figure.kind)) return nothing;
  const title = withUnit(figure.title, figure.kind === "chart" ? figure.unit : null);
  const body = () =>
    html`${bodyOf(figure)}${verdict ? html`<p class="figure-note">${verdict}</p>` : nothing}`;
  const enlarge = () => openDialog(title, body, { wide: true });
  const save = () =>
    attempt(async () => download(`${figure.title}.csv`, toCsv(await asTable(figure))));
  return html`<figure class="figure">
    <figcaption>
      <span>${title}</span>
      ${figure.kind === "metrics" ? nothing : iconButton("expand", say("Enlarge", "放大"), enlarge)}
      ${iconButton("download", say("Export as CSV", "导出 CSV"), save)}
    </figcaption>
    ${body()}
  </figure>`;
}

/** @param {Plot} chart @returns {Plot} */
function inDisplayUnits(chart) {
  const quantity = chart.quantity?.();
  if (!quantity) return chart;
  const { unit, factor } = displayUnit(quantity, chart.unit ?? "");
  const series = chart.series.map((it) => ({
    ...it,
    values: it.values.map((y) => y && y * factor),
  }));
  return { ...chart, unit, series };
}

/** @param {Figure} figure */
function bodyOf(figure) {
  if (figure.kind === "table") return html`<tj-table .table=${figure}></tj-table>`;
  if (figure.kind === "metrics") return metricsView(figure);
  return html`<tj-plot role="group" aria-label=${figure.title} .chart=${figure}></tj-plot>
    ${figure.note ? html`<p class="figure-note">${figure.note()}</p>` : nothing}`;
}

/** @param {Metrics} metrics */
const metricsView = ({ items }) =>
  html`<dl class="metrics">
    ${items.map(
      ({ label, value, unit }) =>
        html`<div>
          <dt>${label}</dt>
          <dd>${formatValue(value)} <small>${formatUnit(unit ?? "")}</small></dd>
        </div>`,
    )}
  </dl>`;

/** @param {Figure} figure @returns {Promise<Pick<Table, "columns" | "rows">>} */
async function asTable(figure) {
  if (figure.kind === "table") return { ...figure, rows: await allRowsOf(figure) };
  if (figure.kind === "metrics") {
    return {
      columns: figure.items,
      rows: [figure.items.map((item) => item.value)],
    };
  }
  const { x, x_label, series, unit } = figure;
  return {
    columns: [
      { label: x_label ?? "x", unit: null },
      ...series.map(({ name }) => ({ label: name, unit })),
    ],
    rows: x.map((at, i) => [at, ...series.map(({ values }) => values[i])]),
  };
}
