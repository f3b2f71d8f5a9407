/** @import { Table } from "wire/envelopes" */
import { withUnit } from "../ui/format.js";

// A spreadsheet runs text that begins so as a formula, even after blanks.
const FORMULA = /^[\t\r\n]|^\s*[=+\-@＝＋－＠]/;

/** The byte-order mark makes Excel read it as UTF-8. @param {Pick<Table, "columns" | "rows">} table */
export function toCsv({ columns, rows }) {
  const header = columns.map(({ label, unit }) => withUnit(label, unit));
  return `\uFEFF${[header, ...rows].map((row) => `${row.map(field).join(",")}\r\n`).join("")}`;
}

/** @param {Table["rows"][number][number]} cell */
function field(cell) {
  if (typeof cell !== "string") return String(cell ?? "");
  return `"${FORMULA.test(cell) ? "'" : ""}${cell.replaceAll('"', '""')}"`;
}
