import { html } from "lit-html";
import { reveal } from "./commands.js";
import { network } from "./state.js";

/**
 * Text that is an element's id leads to that element. Many models number nodes and links alike,
 * and such an id stays text, since it could mean either.
 * @param {string} text
 */
export function elementLink(text) {
  const [element, ...others] = network.data?.named([text]) ?? [];
  if (!element || others.length) return text;
  return html`<button class="link" @click=${() => reveal(element)}>${text}</button>`;
}
