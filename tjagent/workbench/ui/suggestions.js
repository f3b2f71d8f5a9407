/** @import { ReadonlySignal } from "@preact/signals-core" */
import { batch, signal } from "@preact/signals-core";
import { html, nothing } from "lit-html";

/**
 * The list of choices that belongs to a text field. The focus stays in the field.
 * @template T
 */
export class Suggestions {
  #isOpen = signal(false);
  #position = signal(0);
  #items;
  #choose;

  /** @param {string} id @param {ReadonlySignal<T[]>} items @param {(item: T) => void} choose */
  constructor(id, items, choose) {
    this.id = id;
    this.#items = items;
    this.#choose = choose;
  }

  get isOpen() {
    return this.#isOpen.value;
  }

  get active() {
    return this.isOpen ? this.#items.value.at(this.#position.value) : undefined;
  }

  get activeId() {
    return this.active ? `${this.id}-${this.#position.value}` : nothing;
  }

  open() {
    batch(() => {
      this.#isOpen.value = true;
      this.#position.value = 0;
    });
  }

  close() {
    this.#isOpen.value = false;
  }

  /** @param {KeyboardEvent} event @returns {boolean} Whether the key was the list's. */
  handleKey(event) {
    const active = this.active;
    if (!active || event.isComposing) return false;
    if (event.key === "ArrowDown") this.#move(1);
    else if (event.key === "ArrowUp") this.#move(-1);
    else if (event.key === "Enter") this.#choose(active);
    else if (event.key === "Escape") this.close();
    else return false;
    event.preventDefault();
    return true;
  }

  /** @param {number} by */
  #move(by) {
    const count = this.#items.value.length;
    this.#position.value = (this.#position.value + by + count) % count;
    document.getElementById(String(this.activeId))?.scrollIntoView({ block: "nearest" });
  }

  /** @param {string} label @param {(item: T) => unknown} itemView */
  view(label, itemView) {
    if (!this.active) return nothing;
    const keepFocus = (/** @type {Event} */ event) => event.preventDefault();
    return html`<ul id=${this.id} class="suggestions" role="listbox" tabindex="-1" aria-label=${label} @mousedown=${keepFocus}>
      ${this.#items.value.map(
        (item, i) =>
          html`<li id="${this.id}-${i}" role="option" aria-selected=${item === this.active} @click=${() => this.#choose(item)}>
            ${itemView(item)}
          </li>`,
      )}
    </ul>`;
  }
}
