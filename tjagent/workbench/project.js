// The open project: its card, and the units in which it shows values.

/** @import { DisplayUnits, ProjectCard } from "wire/server-project" */
import { get } from "./api/client.js";
import { Resource } from "./api/resource.js";
import { formatValue } from "./ui/format.js";

export const project = new Resource(
  /** @returns {Promise<ProjectCard>} */ () => get("/api/v1/project"),
);

/** How many of each make 1 m of water, or 1 L/s. */
const PER_API_UNIT = /** @satisfies {Record<DisplayUnits[keyof DisplayUnits], number>} */ ({
  m: 1,
  kPa: 9.80665,
  MPa: 0.00980665,
  bar: 0.0980665,
  psi: 9.80665 / 6.894757,
  ft: 1 / 0.3048,
  "kgf/cm2": 0.1,
  "L/s": 1,
  "m3/h": 3.6,
  "m3/d": 86.4,
  gpm: 60 / 3.785411784,
  mgd: 0.0864 / 3.785411784,
  cfs: 0.001 / 0.3048 ** 3,
  "ML/d": 0.0864,
});
/** What goes with feet. @type {Record<string, { unit: string, factor: number }>} */
const US_CUSTOMARY = {
  mm: { unit: "in", factor: 1 / 25.4 },
  m3: { unit: "gal", factor: 1000 / 3.785411784 },
  "m/s": { unit: "ft/s", factor: 1 / 0.3048 },
};

/**
 * The unit in which to show a metric that the API gives in `unit`, and the factor to it.
 * @param {string} metric @param {string} unit
 */
export function displayUnit(metric, unit) {
  const units = project.data?.display_units;
  if (units?.length === "ft" && Object.hasOwn(US_CUSTOMARY, unit)) return US_CUSTOMARY[unit];
  const metres = metric === "pressure" ? units?.pressure : units?.length;
  const shown = unit === "L/s" ? units?.flow : unit === "m" && metres;
  return shown ? { unit: shown, factor: PER_API_UNIT[shown] } : { unit, factor: 1 };
}

/** @param {number} value @param {string} metric @param {string} given The value's unit. */
export function displayValue(value, metric, given) {
  const { unit, factor } = displayUnit(metric, given);
  return formatValue(value * factor, unit);
}
