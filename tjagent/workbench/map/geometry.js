// Plane geometry. The plane is Leaflet's at zoom 0, in which the whole world is 256 wide.

/** @typedef {[x: number, y: number]} Point */
/** @typedef {[left: number, top: number, right: number, bottom: number]} Box */

/** @param {Point[]} points @returns {Box} */
export function boxOf(points) {
  /** @type {Box} */
  const box = [Infinity, Infinity, -Infinity, -Infinity];
  for (const [x, y] of points) {
    box[0] = Math.min(box[0], x);
    box[1] = Math.min(box[1], y);
    box[2] = Math.max(box[2], x);
    box[3] = Math.max(box[3], y);
  }
  return box;
}

/** @param {Box} a @param {Box} b */
export const overlap = (a, b) => a[0] <= b[2] && b[0] <= a[2] && a[1] <= b[3] && b[1] <= a[3];

/** @param {Box} a @param {Box} b */
export const encloses = (a, b) => a[0] <= b[0] && a[1] <= b[1] && b[2] <= a[2] && b[3] <= a[3];

/** @param {Point} a @param {Point} b */
const between = (a, b) => Math.hypot(b[0] - a[0], b[1] - a[1]);

/** @param {Point[]} line */
export const lengthOf = (line) =>
  line.reduce((sum, point, i) => (i ? sum + between(line[i - 1], point) : 0), 0);

/** The point halfway along a line, and the line's direction there. @param {Point[]} line */
export function middleOf(line) {
  let left = lengthOf(line) / 2;
  for (let i = 1; i < line.length; i++) {
    const [a, b] = [line[i - 1], line[i]];
    const length = between(a, b);
    if (length > 0 && left <= length) {
      return { at: towards(a, b, left / length), angle: Math.atan2(b[1] - a[1], b[0] - a[0]) };
    }
    left -= length;
  }
  return { at: line[0], angle: 0 };
}

/** @param {Point} a @param {Point} b @param {number} share @returns {Point} */
const towards = (a, b, share) => [a[0] + (b[0] - a[0]) * share, a[1] + (b[1] - a[1]) * share];

/** @param {Point} point @param {Point[]} line One point is a line too. */
export function distanceTo(point, line) {
  let least = between(point, line[0]);
  for (let i = 1; i < line.length; i++) {
    const [a, b] = [line[i - 1], line[i]];
    const along = (point[0] - a[0]) * (b[0] - a[0]) + (point[1] - a[1]) * (b[1] - a[1]);
    const share = Math.max(0, Math.min(1, along / between(a, b) ** 2 || 0));
    least = Math.min(least, between(point, towards(a, b, share)));
  }
  return least;
}
