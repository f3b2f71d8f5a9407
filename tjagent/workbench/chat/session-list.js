/** @import { SessionInfo, SessionPage } from "wire/chat" */
/** @import { Conversation } from "./conversation.js" */
import { html, nothing } from "lit-html";
import { repeat } from "lit-html/directives/repeat.js";
import { identity } from "../rights.js";
import { linkTo } from "../ui/address.js";
import { linkView, openDialog, openForm } from "../ui/dialog.js";
import { formatInstant } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { say } from "../ui/preferences.js";
import { attempt } from "../ui/toasts.js";
import {
  button,
  iconButton,
  inputValue,
  placeholder,
  statusMark,
  whenLoaded,
} from "../ui/widgets.js";
import {
  amendSession,
  branchSession,
  current,
  deleteSession,
  listFilter,
  loadOlder,
  openSession,
  sessions,
} from "./sessions.js";

/** @param {string | null} title */
export const titleOr = (title) => title ?? say("New conversation", "新会话");

export const sessionListView = () => [filterView(), whenLoaded(sessions, listView)];

function filterView() {
  const { shared, text } = listFilter.value;
  const set = (/** @type {Partial<typeof listFilter.value>} */ part) => {
    listFilter.value = { ...listFilter.value, ...part };
  };
  const label = say("Search the conversations", "搜索会话内容");
  return html`<div class="list-filter">
    <input type="search" maxlength="100" aria-label=${label} placeholder=${say("Search", "搜索")} .value=${text}
      @input=${(/** @type {Event} */ event) => set({ text: inputValue(event) })} />
    <div class="segmented" role="group" aria-label=${say("Whose", "范围")}>
      <button aria-pressed=${!shared} @click=${() => set({ shared: false })}>${say("Mine", "我的")}</button>
      <button aria-pressed=${shared} @click=${() => set({ shared: true })}>${say("Shared", "共享")}</button>
    </div>
  </div>`;
}

/** @param {SessionPage} page */
function listView(page) {
  const { shared, text } = listFilter.value;
  if (!page.sessions.length) {
    if (text.trim())
      return placeholder(
        "search",
        say("No conversation has those words", "没有包含这些文字的会话"),
      );
    return placeholder(
      "chat",
      shared
        ? say("Nothing is shared yet", "还没有共享的会话")
        : say("No conversations yet", "还没有会话"),
    );
  }
  const key = (/** @type {SessionInfo} */ it) => `${it.user_id} ${it.session_id}`;
  return html`<ul class="rows" aria-label=${say("Conversations", "会话列表")}>
      ${repeat(page.sessions, key, (it) => (it.user_id === identity.data?.user_id || !it.share_id ? rowView(it) : sharedRowView(it)))}
    </ul>
    ${page.next_cursor ? button("history", say("Show older", "显示更早的"), loadOlder) : nothing}`;
}

/** @param {SessionInfo} session */
const sharedRowView = ({ share_id, title, user_id, updated_at }) =>
  html`<li class="row" aria-current=${share_id === current.value.id.value}>
    <button class="row-main" @click=${() => openSession(share_id, true)}>
      <strong>${titleOr(title)}</strong>
      <small>${user_id} · ${formatInstant(updated_at)}</small>
    </button>
  </li>`;

/** @param {Conversation} conversation */
export function openSharing({ id, shareId }) {
  const share = (/** @type {boolean} */ shared) =>
    attempt(() => amendSession(id.value ?? "", { shared }));
  const what = say(
    "While it is shared, everyone in this project can read all of it, later turns too, with the files that its turns made. Only you can write to it.",
    "共享期间，本项目的所有人都能查看全部内容（包括此后的对话）及其生成的文件。只有你能继续对话。",
  );
  openDialog(
    say("Share the conversation", "共享会话"),
    () => html`<div class="stack">
      <p>${what}</p>
      ${shareId.value ? linkView(linkTo({ shared: shareId.value })) : nothing}
      <div class="actions">
        ${
          shareId.value
            ? button("close", say("Stop sharing", "停止共享"), () => share(false))
            : button("share", say("Share with the project", "与项目共享"), () => share(true))
        }
      </div>
    </div>`,
  );
}

/** @param {SessionInfo} session */
function rowView(session) {
  const id = session.session_id;
  return html`<li class="row" aria-current=${id === current.value.id.value}>
    <button class="row-main" @click=${() => openSession(id)}>
      <strong>${titleOr(session.title)}</strong>
      <small>
        ${session.waiting ? statusMark("waiting", { labelled: true }) : nothing}
        ${session.status === "running" && !session.waiting ? statusMark("running") : nothing}
        ${session.share_id ? html`${icon("share")}${say("Shared", "已共享")} ·` : nothing}
        ${session.parent_session_id ? html`${icon("branch")}${say("Branch", "分支")} ·` : nothing}
        ${formatInstant(session.updated_at)}
      </small>
    </button>
    <span class="row-actions">
      ${iconButton("edit", say("Rename", "重命名"), () => askName(session))}
      ${iconButton("branch", say("Branch", "创建分支"), () => attempt(() => branchSession(id)))}
      ${iconButton("trash", say("Delete", "删除"), () => confirmDeletion(session))}
    </span>
  </li>`;
}

/** @param {SessionInfo} session */
const askName = ({ session_id, title }) =>
  openForm({
    title: say("Rename the conversation", "重命名会话"),
    content: html`<label class="field">
      ${say("Title", "标题")}
      <input name="title" required autofocus maxlength="200" pattern=".*\\S.*" .value=${title ?? ""} />
    </label>`,
    verb: say("Save", "保存"),
    keptAs: `title.${session_id}`,
    submit: (fields) =>
      attempt(() => amendSession(session_id, { title: String(fields.get("title")).trim() })),
  });

/** @param {SessionInfo} session */
const confirmDeletion = ({ session_id, title }) =>
  openForm({
    title: say("Delete the conversation?", "删除此会话？"),
    content: html`<p>
      ${say(
        `“${titleOr(title)}” and its files will be gone for good.`,
        `“${titleOr(title)}”及其文件将被永久删除。`,
      )}
    </p>`,
    verb: say("Delete", "删除"),
    destructive: true,
    submit: () => attempt(() => deleteSession(session_id)),
  });
