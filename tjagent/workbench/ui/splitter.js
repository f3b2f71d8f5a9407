// The edge between the panel and the map, which the pointer or the arrow keys move.

import { effect } from "@preact/signals-core";
import { remembered, say } from "./preferences.js";

const [NARROWEST, WIDEST, STEP] = [340, 1000, 24];

const width = remembered("panel-width", 460);

/** @param {HTMLElement} edge */
export function startSplitter(edge) {
  const resize = (/** @type {number} */ pixels) => {
    width.value = Math.round(Math.max(NARROWEST, Math.min(pixels, WIDEST)));
  };
  edge.addEventListener("pointerdown", (event) => edge.setPointerCapture(event.pointerId));
  edge.addEventListener(
    "pointermove",
    (event) => edge.hasPointerCapture(event.pointerId) && resize(event.clientX),
  );
  edge.addEventListener("keydown", ({ key }) => {
    if (key === "ArrowLeft") resize(width.value - STEP);
    if (key === "ArrowRight") resize(width.value + STEP);
  });
  effect(() => {
    document.documentElement.style.setProperty("--panel-width", `${width.value}px`);
    Object.assign(edge, {
      role: "separator",
      tabIndex: 0,
      ariaLabel: say("Width of the panel", "面板宽度"),
      ariaOrientation: "vertical",
      ariaValueMin: NARROWEST,
      ariaValueMax: WIDEST,
      ariaValueNow: width.value,
    });
  });
}
