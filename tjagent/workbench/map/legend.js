/** @import { Signal } from "@preact/signals-core" */
/** @import { Colouring } from "./colouring.js" */
/** @import { Kind, Network } from "./network.js" */
/** @import { Group, Overlay } from "./overlays.js" */
import { html, nothing } from "lit-html";
import { withUnit } from "../ui/format.js";
import { palette } from "../ui/palette.js";
import { isNarrow } from "../ui/panes.js";
import { say } from "../ui/preferences.js";
import { callout, disclosure, iconButton } from "../ui/widgets.js";
import { colouring, scenarioId } from "./colouring.js";
import { readingsFault, readingsOverlay } from "./readings.js";
import { overlays, shownOverlays } from "./state.js";
import { KINDS, kindName, symbolView } from "./symbols.js";

/** @param {Network} network */
export function legendView(network) {
  const kinds = /** @type {Kind[]} */ (Object.keys(KINDS)).filter((kind) =>
    network.byKind.has(kind),
  );
  const symbols = html`<ul>${kinds.map((kind) => html`<li>${symbolView(kind)}${kindName(kind)}</li>`)}</ul>`;
  const isAlone = !colouring.value && !shownOverlays().length && !readingsOverlay.value;
  return html`<aside class="legend floating" aria-label=${say("Legend", "图例")}>
    ${Object.values(overlays).map(overlayKey)} ${readingsKey()} ${colouring.value ? colouringKey(colouring.value) : nothing}
    ${disclosure(say("Symbols", "图例符号"), symbols, isAlone && !isNarrow.value)}
  </aside>`;
}

/** @param {Signal<Overlay | null>} slot */
function overlayKey(slot) {
  if (!slot.value) return nothing;
  const title = say(...slot.value.title);
  const clear = () => {
    slot.value = null;
  };
  return html`<section aria-label=${title}>
    <h3><span>${title}</span>${iconButton("close", say("Clear from the map", "从地图上清除"), clear)}</h3>
    <ul>${slot.value.groups.toReversed().map(groupKey)}</ul>
  </section>`;
}

function readingsKey() {
  const [shown, fault] = [readingsOverlay.value, readingsFault.value];
  if (!shown && !fault) return nothing;
  const title = say("Latest readings", "最新读数");
  return html`<section aria-label=${title}>
    <h3><span>${title}</span><small>${say("measured", "实测值")}</small></h3>
    ${fault ? callout("warning", fault.message) : nothing}
    <ul>${shown?.groups.toReversed().map(groupKey)}</ul>
  </section>`;
}

/** @param {Group} group */
function groupKey({ style, colour, label, elements }) {
  const ink = colour(palette.value);
  const isCounted = style === "pin" || style === "line";
  return html`<li>
    ${style === "area" ? swatch(ink, 0.3) : symbolView(style === "pin" ? elements[0].kind : "pipe", ink)}
    <span>${say(...label)}</span> ${isCounted ? html`<small>${elements.length}</small>` : nothing}
  </li>`;
}

/** @param {Colouring} shown */
function colouringKey({ metric, unit, bands }) {
  const title = withUnit(metric === "flow" ? say("Flow", "流量") : say("Pressure", "压力"), unit);
  const source = scenarioId.value ? say("scenario", "方案") : say("simulated", "模拟值");
  const labelled = bands.filter(({ label }) => label).toReversed();
  return html`<section aria-label=${title}>
    <h3><span>${title}</span><small>${source}</small></h3>
    <ul class="bands">${labelled.map(({ label, colour }) => html`<li>${swatch(colour(palette.value), 1)}${label}</li>`)}</ul>
  </section>`;
}

/** @param {string} colour @param {number} opacity */
const swatch = (colour, opacity) =>
  html`<svg class="symbol" viewBox="0 0 22 22" aria-hidden="true">
    <rect x="2" y="6" width="18" height="10" rx="5" fill=${colour} opacity=${opacity} />
  </svg>`;
