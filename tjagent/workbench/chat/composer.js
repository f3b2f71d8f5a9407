// Where a message is written: its text, its attachments, and the list of direct commands.

/** @import { CommandInfo } from "wire/chat" */
/** @import { Draft } from "./conversation.js" */
import { computed } from "@preact/signals-core";
import { html, nothing } from "lit-html";
import { repeat } from "lit-html/directives/repeat.js";
import { icon } from "../ui/icons.js";
import { showPane } from "../ui/panes.js";
import { say } from "../ui/preferences.js";
import { Suggestions } from "../ui/suggestions.js";
import { attempt, toast } from "../ui/toasts.js";
import { byId, iconButton, inputValue, submitted } from "../ui/widgets.js";
import { chosenModelId, commands, model, models } from "./catalogue.js";
import { draftOf, giveBack, takeDraft } from "./drafts.js";
import { pictureView } from "./files.js";
import { current, listShown, openSession } from "./sessions.js";
import { isCommand } from "./transcript.js";

const MAX_ATTACHMENTS = 8;
const MAX_MESSAGE_CHARS = 100_000;
const IMAGE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];

const draft = computed(() => draftOf(current.value.id.value));
const typed = computed(() => draft.value.text.value);
const attached = computed(() => draft.value.files.value);

const matchingCommands = computed(() => {
  const begun = /^\/(\S*)$/.exec(typed.value)?.[1].toLowerCase();
  if (begun === undefined) return [];
  return (commands.data?.commands ?? [])
    .filter(({ name }) => name.startsWith(begun))
    .sort((a, b) => a.name.localeCompare(b.name));
});
const suggestions = new Suggestions("commands", matchingCommands, ({ name }) => fill(`/${name} `));

/** @param {string} text */
function fill(text) {
  draft.value.text.value = text;
  byId("message").focus();
  suggestions.open();
}

/** One that is shared or deleted takes no message. */
function openOwn() {
  if (current.value.isShared || current.value.isGone.value) openSession(null);
}

/** Add to what is in the composer, ready to be finished. @param {string} text */
export function write(text) {
  showPane("chat");
  openOwn();
  listShown.value = false;
  const isThere = typed.value.endsWith(text);
  fill(isThere ? typed.value : [typed.value.trimEnd(), text].filter(Boolean).join("\n"));
}

/** Send a message that was not typed, such as an example or a command from the map. */
export function ask(/** @type {string} */ message) {
  openOwn();
  return send({ text: message });
}

/** @param {Draft} message @returns {Promise<boolean>} */
async function send(message) {
  if (current.value.busy.value) {
    toast("info", say("Wait for the answer, or stop it first.", "请等待当前回答结束，或先停止。"));
    return false;
  }
  listShown.value = false;
  return attempt(() => current.value.send({ ...message, model: model.value?.id }));
}

const isEmpty = () => !typed.value.trim() && !attached.value.length;

/** The composer empties at once, and gets the draft back if it could not be sent. */
async function submit() {
  if (isEmpty()) return;
  const { id } = current.value;
  const taken = takeDraft(id.value);
  const [text, chosen] = taken;
  // A command has no model to show a picture to, so that too is kept as a file.
  const images = isCommand(text) ? [] : chosen.filter(isImage);
  const files = chosen.filter((file) => !images.includes(file));
  if (!(await send({ text: text.trim(), images, files }))) giveBack(id.value, taken);
  else if (isCommand(text) && files.length) {
    toast(
      "info",
      say(
        "A command reads no attachment. It is in this conversation's files.",
        "命令不读取附件。附件已存入本会话的文件。",
      ),
    );
  }
}

/** @param {File} file */
const isImage = (file) => IMAGE_TYPES.includes(file.type);

/** @param {Iterable<File>} chosen */
export function attach(chosen) {
  const isSame = (/** @type {File} */ a, /** @type {File} */ b) =>
    a.name === b.name && a.size === b.size && a.lastModified === b.lastModified;
  const added = [...chosen].filter((file) => !attached.value.some((other) => isSame(file, other)));
  const files = [...attached.value, ...added];
  if (model.value?.vision === false && files.some(isImage)) {
    toast(
      "danger",
      say(
        `${files.find(isImage)?.name}: this model cannot see images. Describe it in words, or choose another model.`,
        `${files.find(isImage)?.name}：当前模型无法识别图片。请用文字描述，或换一个模型。`,
      ),
    );
  } else if (files.length > MAX_ATTACHMENTS) {
    toast(
      "danger",
      say(
        `A message takes at most ${MAX_ATTACHMENTS} files.`,
        `每条消息最多附 ${MAX_ATTACHMENTS} 个文件。`,
      ),
    );
  } else {
    draft.value.files.value = files;
  }
}

/** Cells copied from a spreadsheet come as a picture too; the text is what was meant. */
function onPaste(/** @type {ClipboardEvent} */ event) {
  const pasted = event.clipboardData;
  if (!pasted?.files.length || pasted.types.includes("text/plain")) return;
  event.preventDefault();
  attach(pasted.files);
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  // An input method takes Enter to confirm its characters. Safari shows that only by the key code.
  if (event.isComposing || event.keyCode === 229) return;
  const isTypedOut = event.key === "Enter" && typed.value === `/${suggestions.active?.name}`;
  if (!isTypedOut && suggestions.handleKey(event)) return;
  if (event.key === "Enter" && !event.shiftKey) {
    event.preventDefault();
    submit();
  }
}

/** @param {Event} event */
function onInput(event) {
  draft.value.text.take(event);
  suggestions.open();
}

/** @param {Event} event */
function onPick(event) {
  const picker = /** @type {HTMLInputElement} */ (event.target);
  attach(picker.files ?? []);
  picker.value = "";
}

export function composerView() {
  const conversation = current.value;
  const stop = () => attempt(() => conversation.stop());
  const [sendLabel, stopLabel] = [say("Send", "发送"), say("Stop", "停止")];
  return html`<form class="composer" @submit=${submitted(() => void submit())}>
    ${suggestions.view(say("Direct commands", "直接命令"), commandView)} ${usageView()}
    ${attached.value.length ? html`<div class="chips">${repeat(attached.value, (file) => file, attachmentView)}</div>` : nothing}
    <div class="growing" data-text=${typed.value}>
      <textarea id="message" rows="1" maxlength=${MAX_MESSAGE_CHARS}
        aria-label=${say("Message", "消息")} aria-controls=${suggestions.active ? suggestions.id : nothing} aria-activedescendant=${suggestions.activeId}
        placeholder=${say("Ask, or type / for commands", "询问管网情况，或输入 / 选择命令")}
        .value=${typed.value}
        @input=${onInput} @keydown=${onKey} @paste=${onPaste} @blur=${() => suggestions.close()}></textarea>
    </div>
    <div class="composer-tools">
      <input id="picker" type="file" multiple hidden @change=${onPick} />
      ${iconButton("attach", say("Attach images or files", "添加图片或文件"), () => byId("picker").click())}
      ${iconButton("slash", say("Direct commands", "直接命令"), () => fill(typed.value.trim() ? typed.value : "/"))}
      ${modelView()}
      ${
        conversation.busy.value
          ? html`<button type="button" class="send stop" title=${stopLabel} aria-label=${stopLabel}
              ?disabled=${conversation.sending.value !== null} @click=${stop}>${icon("stop")}</button>`
          : html`<button class="send" title=${sendLabel} aria-label=${sendLabel} ?disabled=${isEmpty()}>${icon("send")}</button>`
      }
    </div>
  </form>`;
}

/** @param {CommandInfo} command */
const commandView = ({ usage, description }) =>
  html`<code>${usage}</code><small>${description}</small>`;

/** While a command's arguments are typed, its form stays in sight. */
function usageView() {
  const command = commands.data?.commands.find(({ name }) => typed.value.startsWith(`/${name} `));
  return command ? html`<p class="usage">${commandView(command)}</p>` : nothing;
}

/** @param {File} file */
function attachmentView(file) {
  const remove = () => {
    draft.value.files.value = attached.value.filter((other) => other !== file);
  };
  return html`<span class="chip attachment">
    ${isImage(file) ? pictureView(file.name, async () => file) : icon("file")}
    <span>${file.name}</span>
    ${iconButton("close", say(`Remove ${file.name}`, `移除 ${file.name}`), remove)}
  </span>`;
}

function modelView() {
  const offered = models.data?.models ?? [];
  if (offered.length < 2) return html`<span class="model">${model.value?.label}</span>`;
  const choose = (/** @type {Event} */ event) => {
    chosenModelId.value = inputValue(event);
  };
  return html`<select class="model" aria-label=${say("Model", "模型")} @change=${choose}>
    ${offered.map((it) => html`<option value=${it.id} .selected=${it === model.value}>${it.label}</option>`)}
  </select>`;
}
