// What the map shows.

/** @import { Element } from "./network.js" */
/** @import { Overlay } from "./overlays.js" */
import { signal } from "@preact/signals-core";
import { get } from "../api/client.js";
import { Resource } from "../api/resource.js";
import { Network } from "./network.js";

export const network = new Resource(async () => new Network(await get("/api/v1/network/geojson")));

export const selected = signal(/** @type {Element | null} */ (null));

/** From the lowest to the topmost. Each is replaced and cleared without the others. */
export const overlays = {
  analysis: signal(/** @type {Overlay | null} */ (null)),
  devices: signal(/** @type {Overlay | null} */ (null)),
  located: signal(/** @type {Overlay | null} */ (null)),
};

export const shownOverlays = () =>
  Object.values(overlays).flatMap((overlay) => overlay.value ?? []);
