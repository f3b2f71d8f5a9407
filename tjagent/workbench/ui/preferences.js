// The choices that this browser remembers. Nothing secret is ever among them.

import { computed, signal } from "@preact/signals-core";

/** A signal that outlives the page. @template T @param {string} name @param {T} initial */
export function remembered(name, initial) {
  const key = `tjagent.${name}`;
  const stored = localStorage.getItem(key);
  const choice = signal(/** @type {T} */ (stored === null ? initial : JSON.parse(stored)));
  choice.subscribe((value) => {
    if (value === initial) localStorage.removeItem(key);
    else localStorage.setItem(key, JSON.stringify(value));
  });
  return choice;
}

/** Whether a media query holds, as a signal. @param {string} query */
export function matching(query) {
  const media = matchMedia(query);
  const holds = signal(media.matches);
  media.addEventListener("change", (event) => {
    holds.value = event.matches;
  });
  return holds;
}

export const language = remembered(
  "language",
  /** @type {"en" | "zh"} */ (navigator.language.startsWith("zh") ? "zh" : "en"),
);
export const locale = computed(() => (language.value === "zh" ? "zh-CN" : "en-GB"));

/** Every text stands in both languages where it is used, so that none can lack one. */
export const say = (/** @type {string} */ english, /** @type {string} */ chinese) =>
  language.value === "zh" ? chinese : english;

/** @typedef {"light" | "dark"} Theme */

const systemIsDark = matching("(prefers-color-scheme: dark)");
const chosenTheme = remembered("theme", /** @type {Theme | null} */ (null));
const systemTheme = computed(() => (systemIsDark.value ? "dark" : "light"));
export const theme = computed(() => chosenTheme.value ?? systemTheme.value);

/** Switching back to the system's theme follows the system again. */
export function switchTheme() {
  const other = theme.value === "dark" ? "light" : "dark";
  chosenTheme.value = other === systemTheme.value ? null : other;
}

export function switchLanguage() {
  language.value = language.value === "zh" ? "en" : "zh";
}
