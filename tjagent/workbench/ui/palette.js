// The colours of what is drawn on a canvas, and of its legends. The rest are in styles/base.css.

import { computed } from "@preact/signals-core";
import { theme } from "./preferences.js";

const LIGHT = {
  ink: "#16222d",
  muted: "#5a6b7a",
  grid: "#e6ebf0",
  paper: "#ffffff",
  pipe: "#7f9db6",
  faded: "#bfcbd6",
  source: "#0b6e99",
  tank: "#0f8b7d",
  pump: "#6a4fc2",
  valve: "#51677a",
  sensor: "#b0408f",
  selected: "#0a84ff",
  normal: "#23935c",
  warning: "#e08a00",
  critical: "#d6342c",
  dry: "#4a0d1c",
  // Told apart with any common colour blindness, and in this order.
  series: ["#1179b5", "#e08a00", "#139a78", "#b0559b", "#d1502a", "#6a5fd0", "#7a8a1e", "#5a6b7a"],
  // These run from low to high.
  pressure: ["#d6342c", "#ee8f2d", "#b9b43a", "#3fae8c", "#2387c2", "#3a3fa6"],
  flow: ["#c2d3df", "#8ebfd6", "#4aa5c4", "#1f7fb8", "#3551a8", "#5b1f8f"],
  difference: ["#b3201b", "#e8742f", "#f2c07e", "#bfcbd6", "#8fc6ea", "#3a8fd0", "#24479e"],
};

/** @type {typeof LIGHT} */
const DARK = {
  ink: "#e6edf3",
  muted: "#94a5b4",
  grid: "#263340",
  paper: "#151e27",
  pipe: "#587894",
  faded: "#354655",
  source: "#55b7e6",
  tank: "#3cc9b6",
  pump: "#a893f5",
  valve: "#9db1c2",
  sensor: "#e584c8",
  selected: "#5cb3ff",
  normal: "#4cc98a",
  warning: "#f5b03e",
  critical: "#ff6b61",
  dry: "#ffd9f0",
  series: ["#55b7e6", "#f5b03e", "#3cc9a2", "#e08fcb", "#ff8560", "#a79cff", "#b9c94f", "#94a5b4"],
  pressure: ["#ff6b61", "#f7a144", "#d9d35a", "#4cc9a2", "#45a8e6", "#8d8fff"],
  flow: ["#354a5c", "#386f8f", "#359bb8", "#45c4c0", "#98e0a0", "#f5ee8c"],
  difference: ["#ff6b61", "#e08a4a", "#94704a", "#44576a", "#3f7ea8", "#45a8e6", "#9fd4ff"],
};

/** @typedef {typeof LIGHT} Palette */

export const palette = computed(() => (theme.value === "dark" ? DARK : LIGHT));
