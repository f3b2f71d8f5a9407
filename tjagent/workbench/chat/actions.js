// `frontend-action@1`. An action that cannot be done throws, and its receipt says why.

/** @import * as actions from "wire/actions" */
/** @import { Plot } from "../figures/plot.js" */
import { clearDevices, locate, markDevices, zoomTo } from "../map/commands.js";
import { network } from "../map/state.js";
import { say } from "../ui/preferences.js";

/** @typedef {{ name: string, params: any }} Action */

/** These two draw in the transcript. @type {Record<string, (params: any) => Plot>} */
const FIGURES = {
  show_chart: (/** @type {actions.ShowChart} */ chart) => ({
    kind: "chart",
    x_label: null,
    ...chart,
  }),
  view_history: (
    /** @type {actions.ViewHistory} */ { device_id, unit, samples, total_samples },
  ) => ({
    kind: "chart",
    chart_type: "line",
    title: device_id,
    unit,
    quantity: () => quantityOf(device_id),
    x: samples.map(({ time }) => time),
    x_label: null,
    series: [{ name: device_id, values: samples.map(({ value }) => value) }],
    breaks: samples.flatMap(({ after_gap }, i) => (after_gap ? [i] : [])),
    note: () =>
      say(
        `A sample: ${samples.length} of ${total_samples} readings. Gaps are missing data.`,
        `抽样显示：共 ${total_samples} 个读数，此处为其中 ${samples.length} 个。断开处表示数据缺失。`,
      ),
  }),
};

/** @type {Record<string, (params: any, unverified: string[]) => Promise<object>>} */
const ON_THE_MAP = {
  locate_features: (/** @type {actions.LocateFeatures} */ { ids }) => locate(ids),
  zoom_to_map: (/** @type {actions.ZoomToMap} */ { center, zoom }) => zoomTo(center, zoom),
  render_scada_analysis: (/** @type {actions.RenderScadaAnalysis} */ { devices }, unverified) =>
    markDevices(devices, unverified.length > 0),
  clear_scada_analysis: clearDevices,
};

/** @param {string} name */
export const isOnTheMap = (name) => Object.hasOwn(ON_THE_MAP, name);

/** @param {string} id */
const quantityOf = (id) => network.data?.named([id], ["sensor"]).at(0)?.properties.quantity;

/** @param {Action} action @returns {Plot[]} One, or none. */
export const figureOfAction = ({ name, params }) =>
  name in FIGURES ? [FIGURES[name](params)] : [];

/**
 * @param {Action} action
 * @param {boolean} isShown Whether its conversation is the open one.
 * @param {string[]} unverified Those of its values and ids that no result backs.
 * @returns {Promise<object>} The receipt's output.
 */
export async function perform(action, isShown, unverified) {
  const [figure] = figureOfAction(action);
  if (figure) return { points: figure.x.length, series: figure.series.length };
  if (!isOnTheMap(action.name)) throw new Error(`This page has no action ${action.name}.`);
  if (isShown) return ON_THE_MAP[action.name](action.params, unverified);
  throw new Error(
    say("The map is in use for another conversation.", "地图正用于另一个会话，未作改动。"),
  );
}
