// <tj-table>: a page of a table's rows. Those beyond its envelope are read when they are first wanted.

/** @import { Table } from "wire/envelopes" */
import { signal } from "@preact/signals-core";
import { html, nothing } from "lit-html";
import { elementLink } from "../map/links.js";
import { formatNumber, formatUnit, formatValue } from "../ui/format.js";
import { say } from "../ui/preferences.js";
import { attempt } from "../ui/toasts.js";
import { iconButton, mount } from "../ui/widgets.js";

const PAGE_ROWS = 100;
const FEW_ROWS = 7; // That many are all in sight, and need no count.
const LONGEST_UNWRAPPED = 20;
const LONGEST_NARROW = 48;

/** @typedef {Table & { allRows?: () => Promise<Table["rows"]> }} LongTable */

class TableElement extends HTMLElement {
  #shown = signal(
    /** @type {{ table: LongTable, rows: Table["rows"], first: number } | null} */ (null),
  );
  #disconnect = () => {};

  /** @param {LongTable} table */
  set table(table) {
    if (this.#shown.peek()?.table.rows !== table.rows)
      this.#shown.value = { table, rows: table.rows, first: 0 };
  }

  connectedCallback() {
    this.#disconnect = mount(this, () => this.#view());
  }

  disconnectedCallback() {
    this.#disconnect();
  }

  #view() {
    if (!this.#shown.value) return nothing;
    const { table, rows, first } = this.#shown.value;
    if (!rows.length) return html`<p class="figure-note">${say("No rows.", "没有数据。")}</p>`;
    const count = table.whole?.row_count ?? rows.length;
    const turnTo = (/** @type {number} */ row) =>
      attempt(async () => {
        if (row < 0 || row >= count) return;
        this.#shown.value = {
          table,
          rows: row < rows.length ? rows : await allRowsOf(table),
          first: row,
        };
        this.querySelector(".table-frame")?.scrollTo({ top: 0 });
      });
    const [from, to, all] = [first + 1, Math.min(first + PAGE_ROWS, count), count].map(
      formatNumber,
    );
    const pager = html`<span role="status">${say(`Rows ${from}–${to} of ${all}`, `第 ${from}–${to} 行，共 ${all} 行`)}</span>
      ${iconButton("previous", say("Previous rows", "上一页"), () => turnTo(first - PAGE_ROWS))}
      ${iconButton("chevron", say("Next rows", "下一页"), () => turnTo(first + PAGE_ROWS))}`;
    const footer =
      count > PAGE_ROWS ? pager : html`<span>${say(`${all} rows`, `共 ${all} 行`)}</span>`;
    return html`${rowsView(table, rows.slice(first, first + PAGE_ROWS))}
      ${count > FEW_ROWS ? html`<div class="pager" data-repeats>${footer}</div>` : nothing}`;
  }
}

customElements.define("tj-table", TableElement);

/** @param {LongTable} table */
export const allRowsOf = async (table) => table.allRows?.() ?? table.rows;

/** @param {Table} table @param {Table["rows"]} rows */
function rowsView({ title, columns }, rows) {
  const kinds = columns.map((_, i) => {
    if (rows.some((row) => typeof row[i] === "number")) return "number";
    const exceeds = (/** @type {number} */ most) =>
      rows.some((row) => String(row[i]).length > most);
    if (exceeds(LONGEST_NARROW)) return "prose wide";
    return exceeds(LONGEST_UNWRAPPED) ? "prose" : "";
  });
  return html`<div class="table-frame" role="region" tabindex="0" aria-label=${title}>
    <table>
      <thead>
        <tr>
          ${columns.map(({ label, unit }, i) => html`<th class=${kinds[i]}>${label}${unit ? html`<small>${formatUnit(unit)}</small>` : nothing}</th>`)}
        </tr>
      </thead>
      <tbody>
        ${rows.map((row) => html`<tr>${row.map((cell, i) => html`<td class=${kinds[i]}>${cellView(cell)}</td>`)}</tr>`)}
      </tbody>
    </table>
  </div>`;
}

/** @param {Table["rows"][number][number]} cell */
const cellView = (cell) => (typeof cell === "string" ? elementLink(cell) : formatValue(cell));
