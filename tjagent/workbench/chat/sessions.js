// Which conversation is open, and the list of them all.

/** @import { SessionInfo, SessionPage } from "wire/chat" */
import { effect, signal } from "@preact/signals-core";
import { CHAT, get, post, request } from "../api/client.js";
import { Resource } from "../api/resource.js";
import { clearResults } from "../map/commands.js";
import { project } from "../project.js";
import { address, addressed } from "../ui/address.js";
import { Conversation } from "./conversation.js";

// Each holds a connection, and a browser gives one host six.
const MAX_IN_BACKGROUND = 2;

export const current = signal(new Conversation(null));
export const listShown = signal(false);

/** Runs that were left going. They are still followed, since they may need a fresh token. */
let background = /** @type {Conversation[]} */ ([]);

export const sessions = new Resource(
  /** @returns {Promise<SessionPage>} */ () => get(`${CHAT}/sessions`),
);

export function startSessions() {
  openSession(addressed("session"));
  effect(() => address("session", current.value.id.value));
}

/** @param {string | null} id Null for a new conversation. */
export function openSession(id) {
  listShown.value = false;
  const left = current.value;
  if (id !== null && id === left.id.value) return;
  left.isShown = false;
  clearResults();

  const resumed = background.find((other) => other.id.value === id && other.busy.value);
  const others = [...background, left].filter((other) => other !== resumed);
  background = others.filter((other) => other.busy.value).slice(-MAX_IN_BACKGROUND);
  for (const other of others) if (!background.includes(other)) other.close();

  // The first screen's examples name the day of the latest readings.
  if (id === null && left.id.value !== null) project.load();
  current.value = resumed ?? new Conversation(id);
  current.value.isShown = true;
  resumed?.drawResults();
}

export function toggleList() {
  listShown.value = !listShown.value;
  if (listShown.value) sessions.load();
}

/** @param {SessionPage} shown */
export async function loadOlder(shown) {
  /** @type {SessionPage} */
  const older = await get(`${CHAT}/sessions`, { cursor: shown.next_cursor });
  sessions.data = { ...older, sessions: [...shown.sessions, ...older.sessions] };
}

/** @param {string} id @param {string} title */
export async function renameSession(id, title) {
  await request(`${CHAT}/session/${id}`, { method: "PATCH", body: { title } });
  for (const open of [current.value, ...background]) {
    if (open.id.value === id) open.title.value = title;
  }
  await sessions.load();
}

/** @param {string} id */
export async function branchSession(id) {
  /** @type {SessionInfo} */
  const branch = await post(`${CHAT}/session`, { parent_session_id: id });
  openSession(branch.session_id);
}

/** @param {string} id */
export async function deleteSession(id) {
  if (current.value.id.value === id) {
    openSession(null);
    listShown.value = true;
  }
  for (const open of background) if (open.id.value === id) open.close();
  await request(`${CHAT}/session/${id}`, { method: "DELETE" });
  await sessions.load();
}
