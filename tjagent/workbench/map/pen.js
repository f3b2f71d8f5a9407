// Draws elements on a canvas. Like things go in one path, which keeps a large network fast.

/** @import { Palette } from "../ui/palette.js" */
/** @import { Box, Point } from "./geometry.js" */
/** @import { Element } from "./network.js" */
import { MARGIN } from "./canvas-layer.js";
import { middleOf, overlap } from "./geometry.js";
import { lookOf } from "./symbols.js";

const MAX_LABELS = 250;
const SENSOR_OFFSET_PX = 9;

/** A sensor stands beside its element, and over any others there. @param {Element} sensor @returns {Point} */
export const sensorOffset = ({ slot = 0 }) => [
  SENSOR_OFFSET_PX,
  -SENSOR_OFFSET_PX * (1 + 2 * slot),
];

export class Pen {
  /** Where labels already stand. @type {Box[]} */
  #taken = [];
  #context;
  #box;

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Box} box The part of the plane that the canvas covers.
   * @param {number} scale Pixels for each unit of the plane.
   * @param {Palette} colours
   */
  constructor(context, box, scale, colours) {
    this.#context = Object.assign(context, { lineCap: "round", lineJoin: "round" });
    this.#box = box;
    this.scale = scale;
    this.colours = colours;
  }

  /** @param {Element[]} elements */
  inSight(elements) {
    return elements.filter((element) => overlap(element.box, this.#box));
  }

  /** @param {Point} point @returns {Point} */
  #pixel([x, y]) {
    return [(x - this.#box[0]) * this.scale, (y - this.#box[1]) * this.scale];
  }

  /** @param {Element} element @returns {Point} */
  #anchor(element) {
    const [x, y] = this.#pixel(element.at);
    const [right, down] = element.kind === "sensor" ? sensorOffset(element) : [0, 0];
    return [x + right, y + down];
  }

  /**
   * Links as lines, and the rest as dots as wide. Where they overlap, they are no darker.
   * @param {Element[]} elements @param {string} colour @param {number} width
   */
  stroke(elements, colour, width, opacity = 1) {
    const context = this.#context;
    context.beginPath();
    for (const element of this.inSight(elements)) {
      if (element.line.length > 1) {
        context.moveTo(...this.#pixel(element.line[0]));
        for (const point of element.line.slice(1)) context.lineTo(...this.#pixel(point));
      } else {
        const [x, y] = this.#anchor(element);
        context.moveTo(x, y);
        context.lineTo(x + 0.1, y);
      }
    }
    Object.assign(context, { strokeStyle: colour, lineWidth: width, globalAlpha: opacity });
    context.stroke();
    context.globalAlpha = 1;
  }

  /** @param {Element} element @param {string} [colour] Default: its kind's. */
  symbol(element, size = 1, colour = this.colours[lookOf(element).colour]) {
    const context = this.#context;
    const { shape, detail } = lookOf(element);
    const outline = new Path2D(shape);
    context.save();
    context.translate(...this.#anchor(element));
    context.rotate(middleOf(element.line).angle);
    context.scale(size, size);
    Object.assign(context, { fillStyle: colour, strokeStyle: this.colours.paper, lineWidth: 2.5 });
    context.stroke(outline);
    context.fill(outline);
    context.lineWidth = 1.5;
    if (detail) context.stroke(new Path2D(detail));
    context.restore();
  }

  /** An arrowhead halfway along a link. @param {Element} link @param {string} colour @param {boolean} backwards */
  arrow(link, colour, backwards) {
    const context = this.#context;
    context.save();
    context.translate(...this.#anchor(link));
    context.rotate(middleOf(link.line).angle + (backwards ? Math.PI : 0));
    context.fillStyle = colour;
    context.fill(new Path2D("M-4-4.5 6 0-4 4.5z"));
    context.restore();
  }

  /**
   * Text beside an element, on whichever side is free, or not at all.
   * @param {Element} element @param {string} text @param {string} colour
   */
  label(element, text, colour, weight = 500) {
    if (this.#taken.length >= MAX_LABELS) return;
    const context = this.#context;
    context.font = `${weight} 11.5px system-ui, sans-serif`;
    const { width } = context.measureText(text);
    const [x, y] = this.#anchor(element);
    const corners = [
      [x + 13, y - 7],
      [x - 13 - width, y - 7],
      [x - width / 2, y + 11],
      [x - width / 2, y - 25],
    ];
    const free = corners
      .map(([left, top]) => /** @type {Box} */ ([left, top, left + width, top + 14]))
      .filter((place) => !this.#taken.some((other) => overlap(place, other)));
    const box = free.find((place) => this.#fitsTheView(place)) ?? free.at(0);
    if (!box) return;
    this.#taken.push(box);
    Object.assign(context, { fillStyle: colour, strokeStyle: this.colours.paper, lineWidth: 3.5 });
    context.strokeText(text, box[0], box[3] - 3);
    context.fillText(text, box[0], box[3] - 3);
  }

  /** @param {Box} place */
  #fitsTheView([left, , right]) {
    const width = (this.#box[2] - this.#box[0]) * this.scale;
    const margin = (width * MARGIN) / (1 + 2 * MARGIN);
    return left >= margin && right <= width - margin;
  }

  /** Keep labels off an element's symbol. @param {Element} element */
  reserve(element) {
    const [x, y] = this.#anchor(element);
    this.#taken.push([x - 8, y - 8, x + 8, y + 8]);
  }
}
