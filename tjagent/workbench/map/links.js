import { html } from "lit-html";
import { reveal } from "./commands.js";
import { network } from "./state.js";

/** Many models number nodes and links alike, and such an id names neither. @param {string} id */
export function soleElement(id) {
  const elements = network.data?.named([id]) ?? [];
  return elements.length === 1 ? elements[0] : undefined;
}

/** Text that is an element's id leads to that element. @param {string} text */
export function elementLink(text) {
  const element = soleElement(text);
  if (!element) return text;
  return html`<button class="link" @click=${() => reveal(element)}>${text}</button>`;
}
