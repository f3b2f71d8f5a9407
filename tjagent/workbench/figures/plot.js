// <tj-plot>: a chart drawn with uPlot, which follows the element's size and the theme.

/** @import { Chart } from "wire/envelopes" */
import { effect, signal } from "@preact/signals-core";
import uPlot from "uplot";
import { formatNumber, formatUnit, formatValue } from "../ui/format.js";
import { palette } from "../ui/palette.js";
import { say } from "../ui/preferences.js";

/**
 * A chart that may carry a note, and the positions in `x` before which data is missing. One that
 * has a `quantity` is in the API's unit, and is shown in the project's.
 * @typedef {Chart & { note?: () => string, breaks?: number[], quantity?: () => string | undefined }} Plot
 */

const FONT = "11px system-ui, sans-serif";
const CHARACTER_PX = 6.5;
const DATE_TIME = /^(\d{4}-\d\d-\d\d)(?:[ T](\d\d:\d\d(?::\d\d)?))?/;
const DAY = 86_400;
const HOUR_STEPS = [0.01, 0.05, 0.25, 0.5, 1, 2, 3, 6, 12, 24, 48, 168, 720, 8760];

class PlotElement extends HTMLElement {
  #chart = signal(/** @type {Plot | undefined} */ (undefined));
  #disconnect = () => {};

  /** @param {Plot} chart */
  set chart(chart) {
    this.#chart.value = chart;
  }

  connectedCallback() {
    this.#disconnect = effect(() => {
      const chart = this.#chart.value;
      if (!chart) return;
      const axis = xAxisOf(chart);
      const plot = new uPlot(optionsOf(chart, axis), dataOf(chart, axis.positions), this);
      const resizing = new ResizeObserver(() => {
        const height = Number(getComputedStyle(this).getPropertyValue("--plot-height"));
        if (this.clientWidth) plot.setSize({ width: this.clientWidth, height });
      });
      resizing.observe(this);
      return () => {
        resizing.disconnect();
        plot.destroy();
      };
    });
  }

  disconnectedCallback() {
    this.#disconnect();
  }
}

customElements.define("tj-plot", PlotElement);

/**
 * Where each x stands: on a scale if they are rising numbers or times, else side by side.
 * Times are the project's wall clock, so they are read and written as if in UTC.
 * @param {Plot} chart
 */
function xAxisOf({ x, chart_type }) {
  const positions = x.map((value) => {
    if (typeof value === "number") return value;
    const [, date, time = "00:00"] = DATE_TIME.exec(value) ?? [];
    return date ? Date.parse(`${date}T${time}Z`) / 1000 : Number.NaN;
  });
  const rising = positions.every((at, i) => at > (positions[i - 1] ?? -Infinity));
  if (chart_type === "bar" || !rising || x.length < 2) {
    return { kind: "category", positions: x.map((_, i) => i) };
  }
  return { kind: typeof x[0] === "number" ? "number" : "time", positions };
}

/** @param {Plot} chart @param {number[]} positions @returns {uPlot.AlignedData} */
function dataOf({ series, breaks = [] }, positions) {
  const broken = new Set(breaks.filter((i) => i > 0));
  return [
    positions.flatMap((at, i) => (broken.has(i) ? [(positions[i - 1] + at) / 2, at] : [at])),
    ...series.map(({ values }) => values.flatMap((y, i) => (broken.has(i) ? [null, y] : [y]))),
  ];
}

/** @param {Plot} chart @param {ReturnType<typeof xAxisOf>} axis @returns {uPlot.Options} */
function optionsOf(chart, { kind, positions }) {
  const colours = palette.value;
  const isBar = chart.chart_type === "bar";
  const style = { font: FONT, stroke: colours.muted, ticks: { show: false }, gap: 4 };
  const grid = { stroke: colours.grid, width: 1 };
  /** @param {number} at */
  const label = (at) => {
    if (kind === "time") return wallClock(at).slice(0, 16);
    return kind === "number" ? formatNumber(at) : String(chart.x[at] ?? "");
  };
  const widest = Math.max(...chart.x.map((x) => String(x).length)) * CHARACTER_PX;
  return {
    width: 300,
    height: 180,
    padding: [10, 18, 0, 0],
    tzDate: (seconds) => uPlot.tzDate(new Date(seconds * 1000), "Etc/UTC"),
    cursor: { y: false, drag: { x: kind !== "category" } },
    scales: {
      x:
        kind === "category"
          ? { time: false, range: [-0.5, positions.length - 0.5] }
          : { time: kind === "time" },
      y: isBar
        ? { range: (_, min, max) => uPlot.rangeNum(Math.min(min, 0), Math.max(max, 0), 0.1, true) }
        : {},
    },
    axes: [
      {
        ...style,
        size: 26,
        grid: { show: false },
        space: kind === "category" ? widest + 8 : 56,
        ...(kind === "category" && { incrs: [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 5000] }),
        ...(kind === "number" && /hour|小时/i.test(chart.x_label ?? "") && { incrs: HOUR_STEPS }),
        values: (_, ticks, _axis, _space, step) =>
          ticks.map((at) => (kind === "time" ? timeTick(at, step) : label(at))),
      },
      {
        ...style,
        grid,
        size: (_, labels) =>
          12 + Math.max(2, ...(labels ?? []).map((l) => l.length)) * CHARACTER_PX,
        values: (_, ticks) =>
          ticks.map((tick) => tick.toLocaleString("en", { maximumFractionDigits: 6 })),
      },
    ],
    series: [
      {
        label: chart.x_label ?? (kind === "time" ? say("Time", "时间") : " "),
        value: (_, at) => (at === null ? "" : label(at)),
      },
      ...chart.series.map(({ name }, i) => {
        const colour = colours.series[i % colours.series.length];
        return /** @satisfies {uPlot.Series} */ ({
          label: name,
          stroke: colour,
          value: (_, y) => (y === null ? formatUnit(chart.unit ?? "") : formatValue(y, chart.unit)),
          ...(isBar
            ? {
                fill: colour,
                paths: bars(positions, i, chart.series.length),
                points: { show: false },
              }
            : { width: 1.75, points: { show: false, size: 5, fill: colour, filter: lonePoints } }),
        });
      }),
    ],
  };
}

/** @param {number} seconds */
const wallClock = (seconds) => new Date(seconds * 1000).toISOString().replace("T", " ");

/** @param {number} seconds @param {number} step */
function timeTick(seconds, step) {
  if (step >= 28 * DAY) return wallClock(seconds).slice(0, 7);
  return seconds % DAY ? wallClock(seconds).slice(11, 16) : wallClock(seconds).slice(5, 10);
}

/**
 * A value with a gap on both sides has no line, so it gets a dot.
 * @param {uPlot} plot @param {number} series
 */
function lonePoints(plot, series) {
  const values = plot.data[series];
  const has = (/** @type {number} */ i) => typeof values[i] === "number";
  return [...values.keys()].filter((i) => has(i) && !has(i - 1) && !has(i + 1));
}

/** The bars of one series, beside those of the others. */
function bars(
  /** @type {number[]} */ positions,
  /** @type {number} */ index,
  /** @type {number} */ count,
) {
  const width = 0.7 / count;
  return uPlot.paths.bars?.({
    disp: {
      x0: { unit: 1, values: () => positions.map((at) => at - 0.35 + index * width) },
      size: { unit: 1, values: () => [width] },
    },
  });
}
