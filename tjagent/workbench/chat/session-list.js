/** @import { SessionInfo } from "wire/chat" */
import { html, nothing } from "lit-html";
import { repeat } from "lit-html/directives/repeat.js";
import { openForm } from "../ui/dialog.js";
import { formatInstant } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { say } from "../ui/preferences.js";
import { attempt } from "../ui/toasts.js";
import { button, iconButton, placeholder, statusMark, whenLoaded } from "../ui/widgets.js";
import {
  branchSession,
  current,
  deleteSession,
  loadOlder,
  openSession,
  renameSession,
  sessions,
} from "./sessions.js";

/** @param {string | null} title */
export const titleOr = (title) => title ?? say("New conversation", "新会话");

export const sessionListView = () =>
  whenLoaded(sessions, (page) => {
    if (!page.sessions.length)
      return placeholder("chat", say("No conversations yet", "还没有会话"));
    const showOlder = () => attempt(() => loadOlder(page));
    return html`<ul class="rows" aria-label=${say("Conversations", "会话列表")}>
        ${repeat(page.sessions, (session) => session.session_id, rowView)}
      </ul>
      ${page.next_cursor ? button("history", say("Show older", "显示更早的"), showOlder) : nothing}`;
  });

/** @param {SessionInfo} session */
function rowView(session) {
  const id = session.session_id;
  return html`<li class="row" aria-current=${id === current.value.id.value}>
    <button class="row-main" @click=${() => openSession(id)}>
      <strong>${titleOr(session.title)}</strong>
      <small>
        ${session.status === "running" ? statusMark("running") : nothing}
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
    submit: (fields) =>
      attempt(() => renameSession(session_id, String(fields.get("title")).trim())),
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
