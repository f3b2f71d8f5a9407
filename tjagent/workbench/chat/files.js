// A session's files: uploads, downloads, and how they are shown.

/** @import { Files } from "wire/chat" */
import { html, nothing } from "lit-html";
import { CHAT, get, post, request } from "../api/client.js";
import { fetched } from "../api/resource.js";
import { openDialog } from "../ui/dialog.js";
import { download } from "../ui/download.js";
import { fileName, formatInstant, formatSize } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { say } from "../ui/preferences.js";
import { attempt } from "../ui/toasts.js";
import { placeholder, whenLoaded } from "../ui/widgets.js";

// SVG is left out: it can hold script.
const PICTURE = /\.(png|jpe?g|gif|webp)$/i;

/** Paths are as tools give them: `files/<name>`. */
export class SessionFiles {
  #sessionId;

  /** @param {() => string} sessionId */
  constructor(sessionId) {
    this.#sessionId = sessionId;
  }

  /** @param {string} path */
  #url(path) {
    const segments = [this.#sessionId(), ...path.split("/")];
    return `${CHAT}/session/${segments.map(encodeURIComponent).join("/")}`;
  }

  /** @returns {Promise<Files>} */
  list() {
    return get(this.#url("files"));
  }

  /** @param {string} path */
  async read(path) {
    return (await request(this.#url(path))).blob();
  }

  /** @param {string} path */
  save(path) {
    return attempt(async () => download(fileName(path), await this.read(path)));
  }

  /** @param {File} file @returns {Promise<string>} Its path. */
  async upload(file) {
    const form = new FormData();
    form.set("file", file);
    return `files/${(await post(this.#url("files"), form)).path}`;
  }

  /** @param {File} image @returns {Promise<string>} Its signed URL. */
  async uploadImage(image) {
    const form = new FormData();
    form.set("thread_id", this.#sessionId());
    form.set("file", image);
    return (await post("/api/v1/agent/attachments", form)).url;
  }
}

/** <tj-picture>: an image that is at hand or needs a token, and so has no address of its own. */
class PictureElement extends HTMLElement {
  /** @type {(() => Promise<Blob>) | undefined} */
  load;
  #url = "";

  async connectedCallback() {
    // Without its preview, a file can still be downloaded or sent.
    const blob = await this.load?.().catch(() => undefined);
    if (!blob || !this.isConnected) return;
    this.#url = URL.createObjectURL(blob);
    this.replaceChildren(Object.assign(new Image(), { src: this.#url, alt: this.title }));
  }

  disconnectedCallback() {
    URL.revokeObjectURL(this.#url);
  }
}

customElements.define("tj-picture", PictureElement);

/** @param {string} name @param {() => Promise<Blob>} load */
export const pictureView = (name, load) =>
  html`<tj-picture title=${name} .load=${load}></tj-picture>`;

/** @param {SessionFiles} files @param {string} path */
export const fileChip = (files, path, label = fileName(path)) =>
  html`<button class="chip" @click=${() => files.save(path)}>${icon("download")}<span>${label}</span></button>`;

/** What a turn made. @param {SessionFiles} files @param {string[]} paths */
export function downloadsView(files, paths) {
  if (!paths.length) return nothing;
  const pictures = paths.filter((path) => PICTURE.test(path));
  return html`${pictures.map((path) => pictureView(fileName(path), () => files.read(path)))}
    <div class="chips">${paths.map((path) => fileChip(files, path))}</div>`;
}

/** @param {SessionFiles} files */
export function openFiles(files) {
  const listing = fetched(() => files.list());
  /** @param {Files["files"][number]} file */
  const row = ({ path, size, modified_at }) =>
    html`<li>
      ${fileChip(files, `files/${path}`, path)}
      <small>${formatSize(size)} · ${formatInstant(modified_at)}</small>
    </li>`;
  openDialog(say("Files of this conversation", "本会话的文件"), () =>
    whenLoaded(listing, (listed) =>
      listed.files.length
        ? html`<ul class="file-list">${listed.files.map(row)}</ul>`
        : placeholder(
            "folder",
            say("No files yet", "还没有文件"),
            say(
              "What you attach, and what the tools make, is kept here.",
              "你上传的附件和工具生成的文件都会保存在这里。",
            ),
          ),
    ),
  );
}
