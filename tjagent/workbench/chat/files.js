// A session's files: uploads, downloads, and how they are shown.

/** @import { Files } from "wire/chat" */
/** @import { ToolAgentOutput } from "wire/outputs" */
import { html, nothing } from "lit-html";
import { repeat } from "lit-html/directives/repeat.js";
import { CHAT, get, post, request } from "../api/client.js";
import { fetched } from "../api/resource.js";
import { openDialog } from "../ui/dialog.js";
import { download } from "../ui/download.js";
import { fileName, formatInstant, formatSize } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { say } from "../ui/preferences.js";
import { attempt } from "../ui/toasts.js";
import { oneAtATime, placeholder, whenLoaded } from "../ui/widgets.js";

// SVG is left out: it can hold script.
const PICTURE = /\.(png|jpe?g|gif|webp)$/i;

/** Paths are as tools give them: `files/<name>`. */
export class SessionFiles {
  #sessionId;
  #root;
  /** So that a message that is sent again uploads nothing twice. @type {WeakMap<File, Promise<string>>} */
  #uploads = new WeakMap();

  /** @param {() => string} sessionId @param {"session" | "shared"} root */
  constructor(sessionId, root) {
    this.#sessionId = sessionId;
    this.#root = root;
  }

  /** @param {string} path */
  #url(path) {
    const segments = [this.#sessionId(), ...path.split("/")];
    return `${CHAT}/${this.#root}/${segments.map(encodeURIComponent).join("/")}`;
  }

  /** @returns {Promise<Files>} */
  list() {
    return get(this.#url("files"));
  }

  /** @param {string} path @param {string} [sha256] That of the file as a turn showed it. */
  async read(path, sha256) {
    return (await request(this.#url(path) + (sha256 ? `?sha256=${sha256}` : ""))).blob();
  }

  /** @param {string} path @param {string} [sha256] */
  save(path, sha256) {
    return attempt(async () => download(fileName(path), await this.read(path, sha256)));
  }

  /** @param {File} file @returns {Promise<string>} Its path. */
  upload(file) {
    return this.#once(file, async (form) => `files/${(await post(this.#url("files"), form)).path}`);
  }

  /** @param {File} image @returns {Promise<string>} Its signed URL. */
  uploadImage(image) {
    return this.#once(image, async (form) => {
      await this.list(); // The upload would bring a deleted conversation back, empty.
      form.set("thread_id", this.#sessionId());
      return (await post("/api/v1/agent/attachments", form)).url;
    });
  }

  /** @param {File} file @param {(form: FormData) => Promise<string>} send */
  #once(file, send) {
    const form = new FormData();
    form.set("file", file);
    const upload =
      this.#uploads.get(file) ??
      send(form).catch((error) => {
        this.#uploads.delete(file);
        error.message = `${file.name}${say(": ", "：")}${error.message}`;
        throw error;
      });
    this.#uploads.set(file, upload);
    return upload;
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

/** @param {SessionFiles} files @param {string} path @param {string} [sha256] */
export const fileChip = (files, path, sha256, label = fileName(path)) =>
  html`<button class="chip" @click=${oneAtATime(() => files.save(path, sha256))}>${icon("download")}<span>${label}</span></button>`;

/** What a turn made, each file as the turn left it. @param {SessionFiles} files @param {ToolAgentOutput[]} outputs */
export function downloadsView(files, outputs) {
  const made = [
    ...new Map(outputs.flatMap((it) => it.files.map((path) => [path, it.file_sha256?.[path]]))),
  ];
  if (!made.length) return nothing;
  const pictures = made.filter(([path]) => PICTURE.test(path));
  return html`${repeat(pictures, String, ([path, sha256]) => pictureView(fileName(path), () => files.read(path, sha256)))}
    <div class="chips">${made.map(([path, sha256]) => fileChip(files, path, sha256))}</div>`;
}

/** @param {SessionFiles} files */
export function openFiles(files) {
  const listing = fetched(() => files.list());
  /** @param {Files["files"][number]} file */
  const row = ({ path, size, modified_at }) =>
    html`<li>
      ${fileChip(files, `files/${path}`, undefined, path)}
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
