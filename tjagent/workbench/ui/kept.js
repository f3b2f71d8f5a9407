// What was typed outlives its field: another conversation, a closed dialog, a reload.

import { signal } from "@preact/signals-core";
import { addressed } from "./address.js";
import { inputValue } from "./widgets.js";

const texts = /** @type {Map<string, KeptText>} */ (new Map());

class KeptText {
  #key;
  #text;

  /** @param {string} key */
  constructor(key) {
    this.#key = key;
    this.#text = signal(sessionStorage.getItem(key) ?? "");
  }

  get value() {
    return this.#text.value;
  }

  set value(text) {
    this.#text.value = text;
    if (text) sessionStorage.setItem(this.#key, text);
    else sessionStorage.removeItem(this.#key);
  }

  /** A field's input handler. */
  take = (/** @type {Event} */ event) => {
    this.value = inputValue(event);
  };
}

/** In this tab and this project. @param {string} name */
export function keptText(name) {
  const key = `tjagent.${name}@${addressed("project")}`;
  const text = texts.get(key) ?? new KeptText(key);
  texts.set(key, text);
  return text;
}
