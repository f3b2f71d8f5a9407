import { html } from "lit-html";
import { say } from "./preferences.js";
import { iconButton, mount, submitted } from "./widgets.js";

/**
 * A modal dialog, which Escape or a click beside it closes.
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
  dialog.addEventListener("mousedown", (event) => event.target === dialog && close());
  dialog.addEventListener("close", () => {
    unmount();
    dialog.remove();
  });
  dialog.showModal();
}

/**
 * A dialog with a form. It stays open, with what was typed, unless `submit` succeeds.
 *
 * @param {object} form
 * @param {string} form.title
 * @param {unknown} form.content
 * @param {string} form.verb The label of its button.
 * @param {boolean} [form.destructive]
 * @param {(fields: FormData) => Promise<boolean>} form.submit
 */
export function openForm({ title, content, verb, destructive, submit }) {
  openDialog(title, (close) => {
    const onSubmit = submitted(async (fields, form) => {
      form.inert = true;
      if (await submit(fields)) close();
      form.inert = false;
    });
    return html`<form class="stack" @submit=${onSubmit}>
      ${content}
      <div class="actions end">
        <button type="button" class="button" @click=${close}>${say("Cancel", "取消")}</button>
        <button class="button ${destructive ? "destructive" : "primary"}">${verb}</button>
      </div>
    </form>`;
  });
}
