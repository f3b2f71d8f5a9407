// Finds an element by its id, at once, and by an address or a customer's name, through the Server.

/** @import { Match, Matches } from "wire/element_search" */
/** @import { Element } from "./network.js" */
import { computed, effect, signal } from "@preact/signals-core";
import { html, nothing } from "lit-html";
import { post } from "../api/client.js";
import { icon } from "../ui/icons.js";
import { say } from "../ui/preferences.js";
import { Suggestions } from "../ui/suggestions.js";
import { attempt } from "../ui/toasts.js";
import { inputValue } from "../ui/widgets.js";
import { reveal } from "./commands.js";
import { network } from "./state.js";
import { elementName } from "./symbols.js";

const MAX_MATCHES = 8;
const TYPING_PAUSE_MS = 250;

/** @typedef {{ element: Element, description?: string | null }} Found */

const typed = signal("");
const query = computed(() => typed.value.trim());
const byId = computed(() => (query.value && network.data?.search(query.value, MAX_MATCHES)) || []);
const byText = signal({ query: "", found: /** @type {Found[]} */ ([]), approximate: false });

const matches = computed(
  /** @returns {Found[]} */ () => {
    const described = byText.value.query === query.value ? byText.value.found : [];
    const others = described.filter(({ element }) => !byId.value.includes(element));
    return [...byId.value.map((element) => ({ element })), ...others].slice(0, MAX_MATCHES);
  },
);
const suggestions = new Suggestions("matches", matches, ({ element }) => {
  typed.value = "";
  reveal(element);
});

effect(() => {
  const text = query.value;
  if (!text || byId.value.length === MAX_MATCHES) return;
  const timer = setTimeout(() => attempt(() => searchByText(text)), TYPING_PAUSE_MS);
  return () => clearTimeout(timer);
});

/** @param {string} text */
async function searchByText(text) {
  /** @type {Matches} */
  const { elements, approximate } = await post("/api/v1/network/search", {
    text,
    limit: MAX_MATCHES,
  });
  if (text === query.value)
    byText.value = { query: text, found: elements.flatMap(onTheMap), approximate };
}

/** Enter may come before the Server has answered. It never takes another house for the one typed. */
async function onKey(/** @type {KeyboardEvent} */ event) {
  const text = query.value;
  const isExact = byId.value.at(0)?.id.toLowerCase() === text.toLowerCase();
  if (
    event.key !== "Enter" ||
    event.isComposing ||
    !text ||
    isExact ||
    byText.value.query === text
  ) {
    return suggestions.handleKey(event);
  }
  event.preventDefault();
  await attempt(() => searchByText(text));
  return (
    byText.value.query === query.value && !byText.value.approximate && suggestions.handleKey(event)
  );
}

/** A customer is found at its junction. @param {Match} match @returns {Found[]} */
function onTheMap({ id, type, node, description }) {
  const elements =
    type === "customer"
      ? network.data?.nodesNamed([node ?? ""])
      : network.data?.named([id], [type]);
  return (elements ?? []).map((element) => ({ element, description }));
}

export function searchView() {
  const label = say("Find an id or address", "查找编号或地址");
  const onInput = (/** @type {Event} */ event) => {
    typed.value = inputValue(event);
    suggestions.open();
  };
  const isAnswered = query.value && byText.value.query === query.value;
  const isFruitless = suggestions.isOpen && isAnswered && !matches.value.length;
  return html`<div class="search floating">
    ${icon("search")}
    <input id="search" role="combobox" autocomplete="off" spellcheck="false" maxlength="200" placeholder=${label} aria-label=${label}
      aria-expanded=${Boolean(suggestions.active)} aria-controls=${suggestions.id} aria-activedescendant=${suggestions.activeId}
      .value=${typed.value} @input=${onInput} @focus=${() => suggestions.open()} @blur=${() => suggestions.close()}
      @keydown=${onKey} />
    ${suggestions.view(label, foundView)}
    ${isFruitless ? html`<p class="suggestions empty" role="status">${say("Nothing has such an id or address.", "没有匹配的编号或地址。")}</p>` : nothing}
  </div>`;
}

/** @param {Found} found */
function foundView({ element, description }) {
  const near = say("No such number. Nearest: ", "没有该门牌号。邻近：");
  const caveat = byText.value.approximate ? html`<mark>${near}</mark>` : nothing;
  return html`${elementName(element)}${description ? html`<small class="description">${caveat}${description}</small>` : nothing}`;
}
