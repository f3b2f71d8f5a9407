// Which part of the workbench is in front. A wide screen always has the map beside the panel.

import { batch, computed, signal } from "@preact/signals-core";
import { addressed } from "./address.js";
import { matching } from "./preferences.js";

/** @typedef {"chat" | "tasks" | "map"} Pane */

export const isNarrow = matching("(max-width: 760px)");
export const panel = signal(/** @type {Pane} */ (addressed("task") ? "tasks" : "chat"));

const mapWanted = signal(false);
export const mapInFront = computed(() => isNarrow.value && mapWanted.value);

/** @param {Pane} pane */
export function showPane(pane) {
  batch(() => {
    mapWanted.value = pane === "map";
    if (pane !== "map") panel.value = pane;
  });
}
