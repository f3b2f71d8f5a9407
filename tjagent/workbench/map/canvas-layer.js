/** @import { LatLng, Map as LeafletMap, ZoomAnimEvent } from "leaflet" */
/** @import { Box } from "./geometry.js" */
import { DomUtil, latLngBounds } from "leaflet";

// The canvas reaches this share of the view beyond each edge, so most pans only slide it.
export const MARGIN = 0.35;

/** A canvas on a Leaflet map, drawn again when the view leaves it or the zoom has changed. */
export class CanvasLayer {
  #canvas = DomUtil.create("canvas", "network-canvas leaflet-zoom-animated");
  #drawn = { zoom: Number.NaN, bounds: latLngBounds([0, 0], [0, 0]), isWhole: false };
  #isZooming = false;
  #frame = 0;
  #map;
  #draw;

  /**
   * @param {LeafletMap} map
   * @param {(context: CanvasRenderingContext2D, box: Box, scale: number) => boolean} draw
   *   Says whether all that there is to draw has fitted.
   */
  constructor(map, draw) {
    this.#map = map;
    this.#draw = draw;
    map.getPanes().overlayPane.append(this.#canvas);
    map.on({
      zoomstart: () => {
        this.#isZooming = true;
      },
      zoomanim: (/** @type {ZoomAnimEvent} */ { center, zoom }) => this.#place(center, zoom),
      zoom: () => this.#place(map.getCenter(), map.getZoom()),
      zoomend: () => {
        this.#isZooming = false;
        this.redraw();
      },
      move: () => this.#drawn.isWhole || this.#coverTheView(),
      moveend: () => this.#coverTheView(),
      viewreset: () => this.#paint(),
    });
  }

  /** Before the next frame, once however often it is asked. */
  redraw() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      if (!this.#isZooming) this.#paint();
    });
  }

  #coverTheView() {
    if (!this.#drawn.bounds.contains(this.#map.getBounds())) this.redraw();
  }

  #paint() {
    cancelAnimationFrame(this.#frame);
    this.#frame = 0;
    const [map, canvas] = [this.#map, this.#canvas];
    const zoom = map.getZoom();
    const margin = map.getSize().multiplyBy(MARGIN).round();
    const size = map.getSize().add(margin).add(margin);
    const corner = map.containerPointToLayerPoint(margin.multiplyBy(-1)).round();
    const from = corner.add(map.getPixelOrigin());
    const to = from.add(size);

    const density = Math.min(devicePixelRatio, 2);
    Object.assign(canvas, { width: size.x * density, height: size.y * density });
    Object.assign(canvas.style, { width: `${size.x}px`, height: `${size.y}px` });
    DomUtil.setTransform(canvas, corner, 1);
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    context.scale(density, density);
    const scale = 2 ** zoom;
    const isWhole = this.#draw(
      context,
      [from.x / scale, from.y / scale, to.x / scale, to.y / scale],
      scale,
    );
    this.#drawn = { zoom, bounds: latLngBounds(map.unproject(from), map.unproject(to)), isWhole };
  }

  /** Stretch what is drawn to fit a view that is being zoomed to. @param {LatLng} center @param {number} zoom */
  #place(center, zoom) {
    const map = this.#map;
    const middle = map.containerPointToLayerPoint(map.getSize().divideBy(2));
    const offset = map
      .project(this.#drawn.bounds.getNorthWest(), zoom)
      .subtract(map.project(center, zoom));
    DomUtil.setTransform(this.#canvas, middle.add(offset), 2 ** (zoom - this.#drawn.zoom));
  }
}
