import { html, nothing } from "lit-html";
import { keptText } from "./kept.js";
import { say } from "./preferences.js";
import { attempt, toast } from "./toasts.js";
import { button, iconButton, mount, submitted } from "./widgets.js";

/**
 * A modal dialog, which Escape and Back close. So does a click beside it, unless it has a form.
 * @param {string} title @param {(close: () => void) => unknown} view
 */
export function openDialog(title, view, { wide = false } = {}) {
  const dialog = document.createElement("dialog");
  const close = () => dialog.close();
  dialog.ariaLabel = title;
  dialog.classList.toggle("wide", wide);
  document.body.append(dialog);
  const unmount = mount(
    dialog,
    () => html`<header><h2>${title}</h2>${iconButton("close", say("Close", "关闭"), close)}</header>
      <div class="dialog-body">${view(close)}</div>`,
  );
  dialog.addEventListener("mousedown", ({ target, detail }) => {
    if (target === dialog && detail < 2 && !dialog.querySelector("form")) close();
  });
  addEventListener("popstate", close);
  dialog.addEventListener("close", () => {
    removeEventListener("popstate", close);
    unmount();
    dialog.remove();
  });
  dialog.showModal();
  return dialog;
}

/**
 * A dialog with a form. It stays open unless `submit` succeeds, and what was typed is there again
 * the next time, unless it was sent or cancelled.
 *
 * @param {object} form
 * @param {string} form.title
 * @param {unknown} form.content
 * @param {string} form.verb The label of its button.
 * @param {string} [form.dismiss] That of the other, where "Cancel" could mean either.
 * @param {string} [form.keptAs] Needed if it has fields.
 * @param {boolean} [form.destructive]
 * @param {(fields: FormData) => Promise<boolean>} form.submit
 */
export function openForm({ title, content, verb, dismiss, keptAs = "form", destructive, submit }) {
  const kept = keptText(keptAs);
  const dialog = openDialog(title, (close) => {
    const finish = () => {
      kept.value = "";
      close();
    };
    const keep = (/** @type {Event} */ { currentTarget }) => {
      kept.value = JSON.stringify([
        ...new FormData(/** @type {HTMLFormElement} */ (currentTarget)),
      ]);
    };
    const onSubmit = submitted(async (fields) => (await submit(fields)) && finish());
    return html`<form class="stack" @submit=${onSubmit} @input=${keep}>
      ${content}
      <div class="actions end">
        <button type="button" class="button" @click=${finish}>${dismiss ?? say("Cancel", "取消")}</button>
        <button class="button ${destructive ? "destructive" : "primary"}">${verb}</button>
      </div>
    </form>`;
  });
  for (const [name, value] of JSON.parse(kept.value || "[]")) {
    Object.assign(dialog.querySelector(`[name="${name}"]`) ?? {}, { value });
  }
}

/** A link to pass on. @param {string} url */
export function linkView(url) {
  const copy = () =>
    attempt(async () => {
      await navigator.clipboard.writeText(url);
      toast("info", say("Copied", "已复制"));
    });
  const selectAll = (/** @type {Event} */ { target }) =>
    /** @type {HTMLInputElement} */ (target).select();
  return html`<div class="actions one-line">
    <input readonly aria-label=${say("Link", "链接")} .value=${url} @focus=${selectAll} />
    ${isSecureContext ? button("copy", say("Copy", "复制"), copy) : nothing}
  </div>`;
}
