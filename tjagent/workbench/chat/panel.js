// The chat panel: its heading, the transcript or the list of conversations, and the composer.

/** @import { Conversation } from "./conversation.js" */
import { effect } from "@preact/signals-core";
import { html, nothing, render } from "lit-html";
import { keyed } from "lit-html/directives/keyed.js";
import { repeat } from "lit-html/directives/repeat.js";
import { uncheckedView } from "../evidence/evidence.js";
import { say } from "../ui/preferences.js";
import {
  button,
  byId,
  callout,
  disclosure,
  iconButton,
  mount,
  placeholder,
  statusMark,
  whenLoaded,
} from "../ui/widgets.js";
import { loadCatalogue, model } from "./catalogue.js";
import { attach, composerView } from "./composer.js";
import { openFiles } from "./files.js";
import { keepInSight } from "./scrolling.js";
import { openSharing, sessionListView, titleOr } from "./session-list.js";
import { current, listShown, openSession, startSessions, toggleList, waiting } from "./sessions.js";
import { activityView, turnView } from "./turn.js";
import { welcomeView } from "./welcome.js";

/** @param {HTMLElement} root */
export function startChat(root) {
  loadCatalogue();
  startSessions();
  render(
    html`<header id="chat-heading" class="panel-heading"></header>
      <div id="session-list" class="scroller"></div>
      <div id="chat-scroller" class="scroller"><div id="transcript"></div></div>
      <div id="chat-foot"></div>
      <div id="chat-status" class="unseen" role="status"></div>`,
    root,
  );
  mount(byId("chat-heading"), headingView);
  mount(byId("session-list"), () => (listShown.value ? sessionListView() : nothing));
  mount(byId("transcript"), () => keyed(current.value, transcriptView(current.value)));
  mount(byId("chat-foot"), () => footView(current.value));
  mount(byId("chat-status"), announcement);
  effect(() => {
    root.classList.toggle("listing", listShown.value);
  });
  const followAgain = keepInSight(byId("chat-scroller"), byId("transcript"));
  current.subscribe(followAgain);
  effect(() => {
    if (current.value.sending.value !== null) followAgain();
  });
  acceptDrops(root);
}

function headingView() {
  const { id, title, files, isShared, isGone, shareId } = current.value;
  const isOwn = id.value && !listShown.value && !isShared && !isGone.value;
  const sharing = shareId.value
    ? say("Shared with the project", "已与项目共享")
    : say("Share", "共享");
  const startAnew = () => {
    openSession(null);
    byId("message").focus();
  };
  const listLabel = say("Conversations", "会话列表");
  return html`${listShown.value ? iconButton("back", say("Back", "返回"), toggleList) : iconButton("history", listLabel, toggleList)}
    <h2>${listShown.value ? listLabel : titleOr(title.value)}</h2>
    ${isOwn ? html`<span class=${shareId.value ? "is-on" : ""}>${iconButton("share", sharing, () => openSharing(current.value))}</span>` : nothing}
    ${isOwn ? iconButton("folder", say("Files", "文件"), () => openFiles(files)) : nothing}
    ${iconButton("plus", say("New conversation", "新会话"), startAnew)}`;
}

/** @param {Conversation} conversation */
function transcriptView(conversation) {
  const { stored, turns, sending, isGone, isShared } = conversation;
  if (isGone.value) {
    return placeholder(
      "chat",
      isShared
        ? (stored.error?.message ?? "")
        : say("There is no such conversation here", "找不到此会话"),
      button("plus", say("Start a new one", "开始新会话"), () => openSession(null)),
    );
  }
  return whenLoaded(stored, () => {
    if (!turns.value.length && sending.value === null && !isShared) return welcomeView();
    return html`${repeat(
      turns.value,
      (turn) => turn.runId,
      (turn) => turnView(conversation, turn),
    )}
    ${sending.value === null ? nothing : sendingView(sending.value)}`;
  });
}

/** @param {string} text */
const sendingView = (text) =>
  html`<article class="turn" aria-busy="true">
    <div class="message"><p class="plain-text">${text}</p></div>
    ${activityView({ requests: [] })}
  </article>`;

/** @param {Conversation} conversation */
function footView(conversation) {
  const { id, isGone, isShared, author } = conversation;
  const elsewhere = waiting.value.filter((other) => other.id !== id.value).map(waitingView);
  if (isGone.value) return elsewhere;
  const readOnly = say(
    `Shared by ${author.value}. It can only be read here.`,
    `由 ${author.value} 共享，此处只能查看。`,
  );
  return html`${elsewhere}${isShared ? nothing : noticesView()}${todosView(conversation)}
    ${isShared ? callout("info", readOnly) : composerView()}`;
}

/** @param {{ id: string | null, title: string | null }} other */
const waitingView = ({ id, title }) =>
  callout(
    "warning",
    html`<button class="link waits" @click=${() => openSession(id)}>
      ${say(`“${titleOr(title)}” is waiting for you. Open it.`, `“${titleOr(title)}”正在等待你的答复。点此打开。`)}
    </button>`,
  );

function noticesView() {
  const { connected, busy } = current.value;
  if (busy.value && !connected.value) {
    return callout(
      "warning",
      say("Reconnecting. The run goes on meanwhile.", "正在重新连接，运行不受影响。"),
    );
  }
  const notice = model.value?.notice;
  if (!notice) return nothing;
  const brief = say(
    "A tiny model is running: check what it says that it understood.",
    "当前运行的是微型模型，请核对回答中的“我的理解”。",
  );
  return callout("info", html`<details><summary>${brief}</summary>${notice}</details>`);
}

/** @param {Conversation} conversation */
function todosView({ todos, busy }) {
  if (!todos.value.length) return nothing;
  const open = todos.value.filter(({ status }) => status === "pending" || status === "in_progress");
  const count = `${todos.value.length - open.length}/${todos.value.length}`;
  const items = todos.value.map(
    ({ content, status }) => html`<li>${statusMark(status)}${content}</li>`,
  );
  return html`<div class="todos">
    ${disclosure(`${say("To-do list", "待办清单")} · ${count}`, html`<ul>${items}</ul>${uncheckedView()}`, busy.value)}
  </div>`;
}

/** For a screen reader, which would stammer through a streamed reply. */
function announcement() {
  if (waiting.value.length) return say("The agent is waiting for you.", "智能体正在等待你的答复。");
  const turn = current.value.turns.value.at(-1);
  if (!turn || turn.error) return "";
  return turn.running ? say("Working…", "正在处理…") : say("The answer is ready.", "回答已完成。");
}

/** @param {HTMLElement} root */
function acceptDrops(root) {
  root.addEventListener("dragover", (event) => {
    if (event.dataTransfer?.types.includes("Files")) event.preventDefault();
  });
  root.addEventListener("drop", (event) => {
    if (!event.dataTransfer?.files.length) return;
    event.preventDefault();
    attach(event.dataTransfer.files);
  });
}
