// Each kind of element: its name, and its symbol on the canvas and in the legend.

/** @import { Element, Kind } from "./network.js" */
import { html } from "lit-html";
import { palette } from "../ui/palette.js";
import { say } from "../ui/preferences.js";

/** @param {number} r */
const disc = (r) => `M${-r} 0a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0z`;

/**
 * Shapes are in pixels about the origin. The detail is drawn on the shape, in the paper's colour.
 * @type {Record<Kind, { name: [string, string], colour: "source" | "tank" | "pump" | "valve" | "sensor" | "pipe", shape: string, detail?: string }>}
 */
export const KINDS = {
  reservoir: {
    name: ["Source", "水源"],
    colour: "source",
    shape: "M-10-7h20L5.5 7h-11z",
    detail: "M-5-1.5q2.5-2.5 5 0t5 0",
  },
  tank: {
    name: ["Tank", "水池"],
    colour: "tank",
    shape: "M-7-5.5q7-5 14 0v11q-7 5-14 0z",
    detail: "M-4-2.5q4 2 8 0",
  },
  pump: {
    name: ["Pump", "水泵"],
    colour: "pump",
    shape: disc(7.5),
    detail: "M-2-3.2 3.5 0-2 3.2z",
  },
  valve: {
    name: ["Model valve", "模型阀门"],
    colour: "valve",
    shape: "M-7.5-5.5 7.5 5.5v-11l-15 11z",
  },
  shutoff_valve: {
    name: ["Shut-off valve", "关断阀"],
    colour: "valve",
    shape: "M-4.5-3.5 4.5 3.5v-7l-9 7z",
  },
  sensor: {
    name: ["Sensor", "监测点"],
    colour: "sensor",
    shape: "M0-6.5 6.5 0 0 6.5-6.5 0z",
    detail: disc(0.6),
  },
  junction: { name: ["Junction", "节点"], colour: "pipe", shape: disc(3) },
  pipe: { name: ["Pipe", "管段"], colour: "pipe", shape: "M-9-1.2H9v2.4H-9z" },
};

/** @param {Kind} kind */
export const kindName = (kind) => say(...KINDS[kind].name);

/** @param {Kind} kind @param {string} [colour] */
export function symbolView(kind, colour = palette.value[KINDS[kind].colour]) {
  const { shape, detail = "" } = KINDS[kind];
  return html`<svg class="symbol" viewBox="-11 -11 22 22" aria-hidden="true">
    <path d=${shape} fill=${colour} />
    <path d=${detail} fill="none" stroke=${palette.value.paper} stroke-width="1.5" stroke-linejoin="round" />
  </svg>`;
}

/** @param {Element} element */
export const elementName = ({ id, kind }) =>
  html`${symbolView(kind)}<b>${id}</b><small>${kindName(kind)}</small>`;
