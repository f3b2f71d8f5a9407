// Each conversation's unsent message. A new conversation's is under the id null.

/** @import { Signal } from "@preact/signals-core" */
import { batch, signal } from "@preact/signals-core";
import { keptText } from "../ui/kept.js";

const attachments = /** @type {Map<string | null, Signal<File[]>>} */ (new Map());

/** @param {string | null} id */
export function draftOf(id) {
  const files = attachments.get(id) ?? signal(/** @type {File[]} */ ([]));
  attachments.set(id, files);
  return { text: keptText(`draft.${id ?? ""}`), files };
}

/** Empties it. @param {string | null} id @returns {[string, File[]]} */
export function takeDraft(id) {
  const { text, files } = draftOf(id);
  const taken = /** @type {[string, File[]]} */ ([text.value, files.value]);
  batch(() => {
    text.value = "";
    files.value = [];
  });
  return taken;
}

/** Before whatever it holds by now. @param {string | null} id @param {[string, File[]]} taken */
export function giveBack(id, [typed, attached]) {
  const { text, files } = draftOf(id);
  batch(() => {
    text.value = [typed, text.value].filter(Boolean).join("\n");
    files.value = [...attached, ...files.value];
  });
}
