import { signal } from "@preact/signals-core";
import { reachable } from "./http.js";

/**
 * Something fetched, as signals. Of loads that overlap, the one begun last wins.
 * @template T
 */
export class Resource {
  #data = signal(/** @type {T | undefined} */ (undefined));
  #error = signal(/** @type {Error | undefined} */ (undefined));
  #loads = 0;
  #loading = Promise.resolve();
  #fetch;

  /** @param {() => Promise<T>} fetch */
  constructor(fetch) {
    this.#fetch = fetch;
  }

  /** What the last successful load gave. */
  get data() {
    return this.#data.value;
  }

  set data(data) {
    this.#data.value = data;
  }

  get error() {
    return this.#error.value;
  }

  /** Never rejects. A load that finds the service away is repeated when it is back. */
  load() {
    this.#loading = this.#load(++this.#loads);
    return this.#loading;
  }

  /** As `load`, but whatever shows stays as it is unless the answer differs. */
  refresh() {
    this.#loading = this.#load(++this.#loads, true);
    return this.#loading;
  }

  /** The data, once the load that is under way has ended. Rejects if there is none. */
  async ready() {
    for (let awaited = null; awaited !== this.#loading; await awaited) awaited = this.#loading;
    if (this.data === undefined) throw this.error;
    return this.data;
  }

  /** @param {number} turn */
  async #load(turn, isQuiet = false) {
    if (!isQuiet) this.#error.value = undefined;
    try {
      const data = await this.#fetch();
      if (turn !== this.#loads) return;
      if (!isQuiet || JSON.stringify(data) !== JSON.stringify(this.#data.peek())) this.data = data;
      this.#error.value = undefined;
    } catch (error) {
      if (turn !== this.#loads) return;
      this.#error.value = /** @type {Error} */ (error);
      if (!reachable.peek()) this.#reloadOnReturn(turn);
    }
  }

  /** @param {number} turn */
  #reloadOnReturn(turn) {
    const stop = reachable.subscribe((isBack) => {
      if (!isBack) return;
      stop();
      if (turn === this.#loads) this.load();
    });
  }
}

/** A resource that is already loading. @template T @param {() => Promise<T>} fetch */
export function fetched(fetch) {
  const resource = new Resource(fetch);
  resource.load();
  return resource;
}
