// The colour scales. Each comes from the model as it is, so a colour means the same in every view.

/** @import { Palette } from "../ui/palette.js" */
/** @import { Element, Network } from "./network.js" */
import { formatNumber } from "../ui/format.js";
import { say } from "../ui/preferences.js";

const BANDS = 6;

/**
 * @typedef {object} Band
 * @property {() => string} label
 * @property {(colours: Palette) => string} colour
 * @property {Element[]} nodes
 * @property {Element[]} links
 */
/** @typedef {{ colours: "pressure" | "flow" | "difference", limits: number[] }} Scale */

/** @param {"pressure" | "flow"} metric @param {number} low @param {number} high @returns {Scale} */
export function scaleOf(metric, low, high) {
  if (metric === "flow") {
    // Most pipes carry little, so each band of flows is some times the last.
    const limit = (/** @type {number} */ i) => roundUp((high || 1) / 3 ** (BANDS - 1 - i));
    return { colours: metric, limits: Array.from({ length: BANDS - 1 }, (_, i) => limit(i)) };
  }
  const step = roundUp((high - low) / BANDS || 1);
  const first = Math.floor(low / step) + 1;
  const limits = Array.from({ length: BANDS - 1 }, (_, i) => (first + i) * step);
  return { colours: metric, limits: limits.filter((limit, i) => i === 0 || limit < high) };
}

/** @param {number} high Of the model's own values. @returns {Scale} */
export function differenceScale(high) {
  const steps = [100, 25, 6].map((share) => roundUp((high || 1) / share));
  return { colours: "difference", limits: [...steps.map((step) => -step).reverse(), ...steps] };
}

/** The least round number that is no smaller. @param {number} value */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 2.5, 4, 5].find((step) => step * power >= value) ?? 10);
}

/**
 * @param {Network} shown @param {Scale} scale
 * @param {Map<Element, number>} values Of the nodes, or of the links.
 * @param {Set<Element>} dry
 */
export function bandsOf(shown, { colours: name, limits }, values, dry) {
  const band = (/** @type {Band["label"]} */ label, /** @type {Band["colour"]} */ colour) =>
    /** @type {Band} */ ({ label, colour, nodes: [], links: [] });
  const bands = Array.from({ length: limits.length + 1 }, (_, i) =>
    band(
      () => bandLabel(limits[i - 1], limits[i]),
      (colours) => colours[name][Math.round((i * (colours[name].length - 1)) / limits.length)],
    ),
  );
  const unknown = band(String, (colours) => colours.faded);
  const waterless = band(
    () => say("No water", "无水"),
    (colours) => colours.dry,
  );
  /** @param {number} value */
  const bandOf = (value) =>
    Number.isNaN(value) ? unknown : bands[limits.filter((limit) => value >= limit).length];

  if (values.has(shown.links[0])) {
    for (const [link, flow] of values)
      bandOf(name === "flow" ? Math.abs(flow) : flow).links.push(link);
    return [unknown, ...bands];
  }
  // A tank's "pressure" is its level, and would paint its pipe as starved.
  const junctions = new Map(shown.ofKind("junction").map((node) => [node.id, node]));
  const bandAt = (/** @type {Element[]} */ nodes) =>
    nodes.some((node) => dry.has(node))
      ? waterless
      : bandOf(nodes.reduce((sum, node) => sum + (values.get(node) ?? 0), 0) / nodes.length);
  for (const node of junctions.values()) bandAt([node]).nodes.push(node);
  for (const link of shown.links) {
    const { from, to } = link.properties;
    bandAt([from, to].flatMap((id) => junctions.get(id) ?? [])).links.push(link);
  }
  return [unknown, ...(dry.size ? [waterless] : []), ...bands];
}

/** @param {number | undefined} from @param {number | undefined} to */
function bandLabel(from, to) {
  if (from === undefined) return `< ${formatNumber(to ?? 0)}`;
  if (to === undefined) return `≥ ${formatNumber(from)}`;
  return `${formatNumber(from)} ${from < 0 ? say("to", "至") : "–"} ${formatNumber(to)}`;
}
