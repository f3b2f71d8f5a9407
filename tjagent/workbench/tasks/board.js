// The project's tasks, kept current by the Server's event stream.

/** @import { Answer, Task, TaskDetail, TaskEvent, TaskPage } from "wire/server-tasks" */
import { computed, signal } from "@preact/signals-core";
import { get, post } from "../api/client.js";
import { onPulse } from "../api/pulse.js";
import { fetched, Resource } from "../api/resource.js";
import { follow } from "../api/stream.js";
import { may } from "../rights.js";
import { address, addressed, followAddress } from "../ui/address.js";
import { download } from "../ui/download.js";
import { showPane } from "../ui/panes.js";
import { language, say } from "../ui/preferences.js";
import { attempt, toast } from "../ui/toasts.js";

const TASKS = "/api/v1/tasks";

export const tasks = new Resource(/** @returns {Promise<TaskPage>} */ () => get(TASKS));
export const opened = signal(
  /** @type {{ id: string, detail: Resource<TaskDetail> } | null} */ (null),
);
export const live = signal(true);
/** Tasks that the Server raised while this page was open, until they are looked at. */
export const unseenIds = signal(/** @type {string[]} */ ([]));
export const waitingCount = computed(() => {
  const needsPerson = (/** @type {Task} */ { status, task_id }) =>
    (status === "waiting" && may("tasks.manage")) || unseenIds.value.includes(task_id);
  return tasks.data?.tasks.filter(needsPerson).length ?? 0;
});

/** @param {string} id */
const pathOf = (id) => `${TASKS}/${encodeURIComponent(id)}`;

export function startBoard() {
  tasks.load();
  followAddress(() => show(addressed("task")));
  onPulse(() => document.hidden && !tasks.error && lookWhileHidden());
  // A browser gives one host six connections, so tabs that are out of sight let go of theirs.
  const visible = signal(!document.hidden);
  document.addEventListener("visibilitychange", () => {
    visible.value = !document.hidden;
  });
  const shouldFollow = computed(() => visible.value && tasks.data !== undefined);
  let following = new AbortController();
  shouldFollow.subscribe((should) => {
    following.abort();
    following = new AbortController();
    if (should) attempt(() => followChanges(following.signal));
  });
}

/** A tab that is out of sight has no stream, and must still show that something waits. */
async function lookWhileHidden() {
  const known = new Set(tasks.data?.tasks.map(({ task_id }) => task_id));
  await tasks.refresh();
  for (const task of tasks.data?.tasks ?? []) {
    if (task.created_by === null && !known.has(task.task_id)) announce(task);
  }
  await opened.value?.detail.refresh();
}

/** @param {AbortSignal} stop */
const followChanges = (stop) =>
  follow({
    path: `/api/v1/workbench/events?after=${tasks.data?.last_event_id}`,
    signal: stop,
    onConnection: (connected) => {
      live.value = connected;
    },
    onFrames(frames) {
      /** @type {TaskEvent[]} */
      const events = frames
        .filter(({ event }) => event === "task")
        .map(({ data }) => JSON.parse(data));
      const page = /** @type {TaskPage} */ (tasks.data);
      const last_event_id = Number(frames.at(-1)?.id ?? page.last_event_id);
      tasks.data = {
        ...page,
        last_event_id,
        tasks: merged(
          page.tasks,
          events.map(({ task }) => task),
        ),
      };
      for (const { change, task } of events) {
        if (change === "created" && task.created_by === null) announce(task);
      }
      if (events.some(({ task }) => task.task_id === opened.value?.id)) opened.value?.detail.load();
    },
  });

/** @param {Task} task */
function announce({ task_id, kind, title }) {
  unseenIds.value = [...unseenIds.value, task_id];
  if (kind === "anomaly") toast("danger", say(`New alarm: ${title}`, `新告警：${title}`));
}

/** Newest first. Of two states of a task, the one given later wins. @param {Task[][]} lists */
function merged(...lists) {
  const byId = new Map(lists.flat().map((task) => [task.task_id, task]));
  return [...byId.values()].sort((a, b) => Date.parse(b.created_at) - Date.parse(a.created_at));
}

/** @param {string} cursor */
export async function loadOlder(cursor) {
  /** @type {TaskPage} */
  const older = await get(TASKS, { cursor });
  const page = await tasks.ready();
  tasks.data = { ...page, next_cursor: older.next_cursor, tasks: merged(older.tasks, page.tasks) };
}

/** @param {string | null} id Null for the list. */
export function openTask(id) {
  show(id);
  address("task", id);
  showPane("tasks");
}

/** @param {string | null} id */
function show(id) {
  if (id === (opened.value?.id ?? null)) return;
  opened.value = id === null ? null : { id, detail: fetched(() => get(pathOf(id))) };
  unseenIds.value = unseenIds.value.filter((other) => other !== id);
}

/** @param {string} instruction @param {string} title */
export async function createTask(instruction, title) {
  /** @type {TaskDetail} */
  const task = await post(TASKS, { instruction, title: title || null, language: language.value });
  openTask(task.task_id);
}

/** @param {string} id @param {"cancel" | "retry" | "answers"} verb @param {{ answers: Answer[] }} [body] */
export async function steer(id, verb, body) {
  await post(`${pathOf(id)}/${verb}`, body);
  await opened.value?.detail.load();
}

/** @param {string} id */
export async function downloadReport(id) {
  const { name, text } = await get(`${pathOf(id)}/report`);
  download(name, text);
}
