// What the service offers a chat: its models, and its direct commands.

/** @import { Commands, Models } from "wire/chat" */
import { computed } from "@preact/signals-core";
import { CHAT, get } from "../api/client.js";
import { Resource } from "../api/resource.js";
import { heldScopes } from "../rights.js";
import { language, remembered } from "../ui/preferences.js";

export const models = new Resource(/** @returns {Promise<Models>} */ () => get(`${CHAT}/models`));
export const commands = new Resource(
  /** @returns {Promise<Commands>} */ () => get(`${CHAT}/commands`, { language: language.peek() }),
);

/** @param {string} tool */
export const toolTitle = (tool) => commands.data?.tool_titles[tool] ?? tool;

export const chosenModelId = remembered("model", "");

export const model = computed(() => {
  const named = (/** @type {string | undefined} */ id) =>
    models.data?.models.find((it) => it.id === id);
  return named(chosenModelId.value) ?? named(models.data?.default_model);
});

export function loadCatalogue() {
  models.load();
  language.subscribe(() => commands.load());
  let listedFor = heldScopes.peek();
  heldScopes.subscribe((scopes) => {
    if (listedFor !== undefined && scopes !== listedFor) commands.load();
    listedFor = scopes;
  });
}

/**
 * A direct command as a person would type it, or with JSON where a value could be misread.
 * @param {string} name @param {string} field @param {string} value
 */
export const commandLine = (name, field, value) =>
  `/${name} ${/^[\p{L}\p{N}_.:@+~-]+$/u.test(value) ? value : JSON.stringify({ [field]: value })}`;
