// Which conversation is open, which wait for the user, and the list of them all.

/** @import { SessionInfo, SessionPage } from "wire/chat" */
import { computed, effect, signal } from "@preact/signals-core";
import { CHAT, get, post, request } from "../api/client.js";
import { onPulse, tellOtherTabs } from "../api/pulse.js";
import { Resource } from "../api/resource.js";
import { clearResults } from "../map/commands.js";
import { address, addressed, followAddress } from "../ui/address.js";
import { Conversation } from "./conversation.js";
import { giveBack, takeDraft } from "./drafts.js";

// Each holds a connection, and a browser gives one host six.
const MAX_IN_BACKGROUND = 2;
const TYPING_PAUSE_MS = 250;

export const current = signal(new Conversation(null));
export const listShown = signal(false);
export const listFilter = signal({ shared: false, text: "" });

/** Runs that were left going. They are still followed, since they may need a fresh token. */
const background = signal(/** @type {Conversation[]} */ ([]));

/** The user's newest, whatever the list shows. */
const recent = new Resource(/** @returns {Promise<SessionPage>} */ () => get(`${CHAT}/sessions`));

/** @param {string | null} [cursor] @returns {Promise<SessionPage>} */
function listed(cursor) {
  const { shared, text } = listFilter.peek();
  return get(`${CHAT}/${shared ? "shared" : "sessions"}`, { text: text.trim() || null, cursor });
}

let pagesShown = 1;
export const sessions = new Resource(async () => {
  let page = await listed();
  for (let count = 1; count < pagesShown && page.next_cursor; count++) {
    const older = await listed(page.next_cursor);
    page = { ...older, sessions: [...page.sessions, ...older.sessions] };
  }
  return page;
});

/** The conversations that wait for the user. A stream knows sooner than the list. */
export const waiting = computed(() => {
  const followed = [current.value, ...background.value].filter((it) => !it.isShared);
  const others = (recent.data?.sessions ?? []).filter(
    ({ session_id }) => !followed.some(({ id }) => id.value === session_id),
  );
  return [
    ...followed
      .filter((it) => it.needsPerson.value)
      .map((it) => ({ id: it.id.value, title: it.title.value })),
    ...others.filter((it) => it.waiting).map((it) => ({ id: it.session_id, title: it.title })),
  ];
});

export function startSessions() {
  followAddress(() => {
    const shareId = addressed("shared");
    openSession(shareId ?? addressed("session"), shareId !== null);
  });
  // A new conversation gets its id with its first message.
  effect(() => {
    if (!current.value.isShared) address("session", current.value.id.value, false);
  });
  effect(() => {
    if (!listShown.value) return;
    pagesShown = 1;
    const timer = setTimeout(() => sessions.load(), listFilter.value.text ? TYPING_PAUSE_MS : 0);
    return () => clearTimeout(timer);
  });
  recent.load();
  onPulse(keepInStep);
}

async function keepInStep() {
  await Promise.all([recent.refresh(), listShown.peek() && sessions.refresh()]);
  for (const ended of background.peek().filter((it) => !it.busy.peek())) ended.close();
  background.value = background.peek().filter((it) => it.busy.peek());
  const open = current.peek();
  const info = recent.data?.sessions.find(({ session_id }) => session_id === open.id.peek());
  if (!recent.error) await open.catchUp(info);
}

/** @param {string | null} id Null for a new conversation. @param {boolean} isShared Whether it is a share's. */
export function openSession(id, isShared = false) {
  listShown.value = false;
  address("session", isShared ? null : id);
  address("shared", isShared ? id : null);
  const left = current.value;
  if (id === left.id.value && (id !== null || !left.busy.value)) return;
  left.isShown = false;
  clearResults();
  if (left.isGone.value) giveBack(id, takeDraft(left.id.value));

  const resumed = background.value.find((other) => id && other.id.value === id && other.busy.value);
  const others = [...background.value, left].filter((other) => other !== resumed);
  const going = others.filter((other) => other.busy.value && !other.isShared);
  background.value = going.slice(-MAX_IN_BACKGROUND);
  for (const other of others) if (!background.value.includes(other)) other.close();

  current.value = resumed ?? new Conversation(id, isShared);
  current.value.isShown = true;
  resumed?.drawResults();
  if (left.id.value) recent.refresh();
}

export function toggleList() {
  listShown.value = !listShown.value;
}

export function loadOlder() {
  pagesShown += 1;
  return sessions.load();
}

/** @param {string} id @param {{ title: string } | { shared: boolean }} body */
export async function amendSession(id, body) {
  /** @type {SessionInfo} */
  const info = await (await request(`${CHAT}/session/${id}`, { method: "PATCH", body })).json();
  for (const open of [current.value, ...background.value]) {
    if (open.id.value === id) open.describe(info);
  }
  await changed();
}

/** @param {string} id */
export async function branchSession(id) {
  /** @type {SessionInfo} */
  const branch = await post(`${CHAT}/session`, { parent_session_id: id });
  openSession(branch.session_id);
  tellOtherTabs();
}

/** @param {string} id */
export async function deleteSession(id) {
  if (current.value.id.value === id) {
    openSession(null);
    listShown.value = true;
  }
  for (const open of background.value) if (open.id.value === id) open.close();
  background.value = background.value.filter((open) => open.id.value !== id);
  await request(`${CHAT}/session/${id}`, { method: "DELETE" });
  takeDraft(id);
  await changed();
}

function changed() {
  tellOtherTabs();
  return Promise.all([recent.load(), listShown.value && sessions.load()]);
}
