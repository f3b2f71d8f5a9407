// Each sensor's latest reading, written beside it on the map and kept current.

/** @import { ListedDevice, ScadaDevices } from "wire/scada_devices" */
/** @import { Element, Network } from "./network.js" */
import { computed, effect, untracked } from "@preact/signals-core";
import { get } from "../api/client.js";
import { Resource } from "../api/resource.js";
import { displayValue, project } from "../project.js";
import { remembered, say } from "../ui/preferences.js";
import { liveFeeds, span } from "./feeds.js";
import { group, overlay } from "./overlays.js";
import { network } from "./state.js";

// A sensor this far behind the project's newest reading is shown as silent, at the latest.
const SILENT_AFTER_MINUTES = 120;

/** Unset until the user chooses. */
const choice = remembered("readings", /** @type {boolean | null} */ (null));
export const readingsWanted = computed(() => choice.value ?? liveFeeds.value.length > 0);

export function toggleReadings() {
  choice.value = !readingsWanted.value;
}

const devices = new Resource(
  /** @returns {Promise<ScadaDevices>} */ () => get("/api/v1/scada/devices"),
);

/** Why the readings that are wanted are missing, or may be out of date. */
export const readingsFault = computed(() => (readingsWanted.value ? devices.error : undefined));

export const readingsOverlay = computed(() =>
  readingsWanted.value && network.data && devices.data
    ? overlayOf(network.data, devices.data)
    : null,
);

export function startReadings() {
  const isShown = computed(() => readingsWanted.value && network.data?.byKind.has("sensor"));
  const newest = computed(() => project.data?.scada_end);
  effect(() => {
    if (isShown.value && newest.value !== undefined) untracked(() => devices.refresh());
  });
}

/** Times are the project's wall clock. Only their difference counts. @param {string | null} time */
const minutesOf = (time) => Date.parse(`${time?.replace(" ", "T")}Z`) / 60_000;

/** @param {Network} shown @param {ScadaDevices} latest */
function overlayOf(shown, latest) {
  const patience = Math.max(...liveFeeds.value.map((feed) => (feed.stale_after_s ?? 0) / 60), 0);
  const minutes = Math.min(patience || Infinity, SILENT_AFTER_MINUTES);
  /** @param {ListedDevice} device */
  const isCurrent = ({ last_time }) => minutesOf(latest.end) - minutesOf(last_time) <= minutes;
  const current = new Map(latest.devices.filter(isCurrent).map((device) => [device.id, device]));
  /** @param {Element} sensor */
  const caption = ({ id }) => {
    const { last_value, quantity, unit } = /** @type {ListedDevice} */ (current.get(id));
    if (last_value === null) return id;
    if (quantity === "status") return last_value ? say("on", "开") : say("off", "关");
    return displayValue(last_value, quantity, unit);
  };
  const sensors = shown.ofKind("sensor");
  const time = latest.end?.slice(0, 16) ?? "";
  return overlay(
    ["Latest readings", "最新读数"],
    [
      group(
        "pin",
        "muted",
        [`Silent for over ${span(minutes * 60)[0]}`, `超过 ${span(minutes * 60)[1]}无读数`],
        sensors.filter(({ id }) => !current.has(id)),
      ),
      group(
        "pin",
        "source",
        [time, time],
        sensors.filter(({ id }) => current.has(id)),
        caption,
      ),
    ],
  );
}
