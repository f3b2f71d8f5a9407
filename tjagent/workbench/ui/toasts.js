// Brief messages about something that the user just did.

import { signal } from "@preact/signals-core";
import { html } from "lit-html";
import { say } from "./preferences.js";
import { iconButton, mount } from "./widgets.js";

const SHOWN_MS = { info: 2500, danger: 12_000 };

const shown = signal(/** @type {{ tone: string, text: string } | null} */ (null));

/** @param {keyof typeof SHOWN_MS} tone @param {string} text */
export function toast(tone, text) {
  const message = { tone, text };
  shown.value = message;
  setTimeout(() => shown.value === message && dismiss(), SHOWN_MS[tone]);
}

/** Do it, or tell the user why not. Says which. @param {() => unknown} action */
export async function attempt(action) {
  try {
    await action();
    return true;
  } catch (error) {
    toast("danger", /** @type {Error} */ (error).message);
    return false;
  }
}

function dismiss() {
  shown.value = null;
}

/** A popover, so that it also shows above an open dialog. */
export function showToasts() {
  const element = Object.assign(document.createElement("div"), {
    popover: "manual",
    role: "alert",
  });
  document.body.append(element);
  mount(element, () => {
    element.className = `toast ${shown.value?.tone}`;
    return html`<span>${shown.value?.text}</span>${iconButton("close", say("Dismiss", "关闭"), dismiss)}`;
  });
  shown.subscribe((message) => element.togglePopover(message !== null));
}
