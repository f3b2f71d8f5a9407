// One session with the service: loads it, sends to it, follows its runs and answers their requests.

/** @import { PermissionReply, QuestionReply, SessionDetail, SessionInfo } from "wire/chat" */
/** @import { Todo } from "wire/events" */
/** @import { Request, RunEvent, Turn } from "./transcript.js" */
import { batch, computed, signal } from "@preact/signals-core";
import { renewToken } from "../api/auth.js";
import { CHAT, get, post, request } from "../api/client.js";
import { hasStatus } from "../api/http.js";
import { tellOtherTabs } from "../api/pulse.js";
import { Resource } from "../api/resource.js";
import { follow } from "../api/stream.js";
import { unverifiedIn } from "../evidence/evidence.js";
import { drawLatestResult, lastAnalysisId } from "../map/commands.js";
import { language, say } from "../ui/preferences.js";
import { attempt } from "../ui/toasts.js";
import { perform } from "./actions.js";
import { giveBack, takeDraft } from "./drafts.js";
import { SessionFiles } from "./files.js";
import { evidenceOfCall, idOf, isCommand, needsPerson, turnsOf, withEvent } from "./transcript.js";

const CAPABILITIES = ["frontend-action@1", "agent-ui@1"];
const NEWS = [
  "run_started",
  "permission_request",
  "question_request",
  "request_resolved",
  "session_title",
  "done",
  "error",
];

/**
 * @typedef {object} Draft
 * @property {string} text
 * @property {File[]} [images] For the model to see.
 * @property {File[]} [files] For the session's workspace.
 * @property {string} [model]
 */

export class Conversation {
  /** Null until the first message. */
  id = signal(/** @type {string | null} */ (null));
  title = signal(/** @type {string | null} */ (null));
  turns = signal(/** @type {Turn[]} */ ([]));
  todos = signal(/** @type {Todo[]} */ ([]));
  /** A message that has left, but whose run has not begun. */
  sending = signal(/** @type {string | null} */ (null));
  connected = signal(true);
  busy = computed(
    () => this.sending.value !== null || this.turns.value.some((turn) => turn.running),
  );
  needsPerson = computed(() => this.turns.value.at(-1)?.requests.some(needsPerson) ?? false);
  stored = new Resource(() => this.#load());
  isGone = computed(() => hasStatus(this.stored.error, 404, 422));
  /** Set while its project may read it. */
  shareId = signal(/** @type {string | null} */ (null));
  author = signal("");
  /** Only the open conversation may draw on the map. */
  isShown = true;

  #following = new AbortController();
  #imageUrls = /** @type {string[]} */ ([]);
  #listedAs = /** @type {string | undefined} */ (undefined);
  #messageCount = 0;

  /** @param {string | null} id @param {boolean} isShared Whether that is a share's, which is only read. */
  constructor(id, isShared = false) {
    this.id.value = id;
    this.isShared = isShared;
    this.files = new SessionFiles(() => this.id.value ?? "", isShared ? "shared" : "session");
    this.stored.load();
  }

  get #path() {
    return `${CHAT}/${this.isShared ? "shared" : "session"}/${encodeURIComponent(this.id.peek() ?? "")}`;
  }

  /** Resolves once the service has taken the message. @param {Draft} draft */
  async send({ text, images = [], files = [], model }) {
    this.sending.value = text;
    try {
      await this.stored.ready(); // Following the new run would cut the loading of the history short.
      if (this.id.value === null) {
        const { session_id } = await post(`${CHAT}/session`);
        batch(() => {
          if (this.isShown) giveBack(session_id, takeDraft(null));
          this.id.value = session_id;
        });
      }
      const paths = await Promise.all(files.map((file) => this.files.upload(file)));
      const attached = isCommand(text)
        ? []
        : paths.map((path) => `\n${say("Attached: ", "附件：")}${path}`);
      this.#imageUrls = await Promise.all(images.map((image) => this.files.uploadImage(image)));
      const body = {
        session_id: this.id.value,
        message: [text, ...attached].join("").trim(),
        images: this.#imageUrls,
        model,
        language: language.value,
        capabilities: CAPABILITIES,
      };
      const signal = this.#followAnew();
      this.#follow(signal, await request(`${CHAT}/stream`, { method: "POST", body, signal }));
    } catch (error) {
      this.sending.value = null;
      // A run may be going all the same: ours, whose answer was lost, or another tab's.
      if (hasStatus(error, 0, 404, 409)) this.stored.load();
      throw error;
    }
  }

  stop() {
    return post(`${CHAT}/abort`, { session_id: this.id.value });
  }

  /** @param {string} requestId @param {Omit<PermissionReply, "session_id">} reply */
  permit(requestId, reply) {
    return this.#reply(`${CHAT}/permission/${requestId}/reply`, reply);
  }

  /** @param {string} requestId @param {Partial<QuestionReply>} reply */
  answer(requestId, reply) {
    return this.#reply(`${CHAT}/question/${requestId}/reply`, reply);
  }

  /** Stop following. A run goes on without us. */
  close() {
    this.#following.abort();
  }

  /** Put on the map what was there after that turn, by default the last. @param {Turn} [until] */
  async drawResults(until) {
    const all = this.turns.peek();
    const turns = all.slice(
      0,
      until ? all.findIndex(({ runId }) => runId === until.runId) + 1 : undefined,
    );
    const outputs = turns.flatMap((turn) => turn.outputs);
    const at = outputs.findLastIndex((output) => lastAnalysisId([output]));
    const isSince = (/** @type {string} */ id) =>
      outputs.findIndex((it) => it.tool_call_id === id) > at;
    if (this.isShown) await drawLatestResult(outputs);
    for (const turn of turns) {
      // Only the sensors' marks outlast a later result.
      for (const mark of turn.marks.filter(
        (it) => it.name.includes("scada") || isSince(it.callId),
      )) {
        const unverified = unverifiedIn(evidenceOfCall(turn, mark.callId));
        await perform(mark, this.isShown, unverified).catch(() => null);
      }
    }
  }

  /** @param {SessionInfo} info */
  describe({ title, share_id, user_id }) {
    batch(() => {
      this.title.value = title;
      this.shareId.value = share_id;
      this.author.value = user_id;
    });
  }

  /** Take in what another tab has done to it. @param {SessionInfo | undefined} info Its row in the list. */
  async catchUp(info) {
    const listedAs = info?.updated_at ?? "";
    const isIdle = () => this.isShared || !this.busy.peek();
    if (this.id.peek() === null || this.isGone.peek() || !isIdle()) return;
    if (info) this.describe(info);
    if (listedAs === this.#listedAs && !this.isShared) return;
    this.#listedAs = listedAs;
    /** @type {SessionDetail | undefined} */
    const session = await get(this.#path).catch((error) => {
      if (hasStatus(error, 404) && isIdle()) this.stored.load();
    });
    const isNews = this.isShared
      ? session?.messages.length !== this.#messageCount
      : session?.messages.at(-1)?.metadata.run_id !== this.turns.peek().at(-1)?.runId;
    if (session && isNews && isIdle()) this.#show(session, this.#followAnew());
  }

  async #load() {
    if (this.id.peek() === null) return null;
    const signal = this.#followAnew();
    /** @type {SessionDetail} */
    const session = await get(this.#path);
    if (!signal.aborted) this.#show(session, signal);
    return session;
  }

  /** @param {SessionDetail} session @param {AbortSignal} signal */
  #show(session, signal) {
    this.#listedAs = session.updated_at;
    this.#messageCount = session.messages.length;
    batch(() => {
      this.describe(session);
      this.todos.value = session.todos;
      this.turns.value = turnsOf(session);
    });
    this.drawResults();
    if (session.active_run_id && !this.isShared) this.#follow(signal);
  }

  #followAnew() {
    this.close();
    this.#following = new AbortController();
    return this.#following.signal;
  }

  /** @param {AbortSignal} signal @param {Response} [response] */
  async #follow(signal, response) {
    const ended = await attempt(() =>
      follow({
        path: `${this.#path}/stream`,
        response,
        signal,
        onFrames: (frames) =>
          this.#take(frames.map(({ event, data }) => ({ ...JSON.parse(data), event }))),
        onConnection: (connected) => {
          this.connected.value = connected;
        },
        isOver: () => this.sending.value === null && !this.turns.value.at(-1)?.running,
      }),
    );
    // The stream gives the latest run. If that was not the one we knew of, read how that one ended.
    if (ended && !signal.aborted && this.busy.value) this.stored.load();
  }

  /** @param {RunEvent[]} events */
  #take(events) {
    batch(() => {
      for (const event of events) {
        this.turns.value = withEvent(this.turns.value, event, this.#imageUrls);
        if (event.event === "run_started") this.sending.value = null;
        if (event.event === "todo_update") this.todos.value = event.todos;
        if (event.event === "session_title") this.title.value = event.title;
      }
    });
    if (events.some(({ event }) => NEWS.includes(event))) tellOtherTabs();
    for (const event of events) {
      if (event.event === "tool_result" && this.isShown) drawLatestResult([event.toolAgentOutput]);
      if (event.event === "frontend_action") attempt(() => this.#act(event));
      if (event.event === "credential_refresh_required") attempt(() => this.#refresh(event));
    }
  }

  /** A replayed action is done again, for the map's sake, but has had its receipt. */
  async #act(/** @type {Extract<Request, { action_id: string }>} */ action) {
    const turn = this.turns.value.find(({ runId }) => runId === action.run_id);
    const unverified = unverifiedIn(turn ? evidenceOfCall(turn, action.call_id) : []);
    const receipt = await perform(action, this.isShown, unverified).then(
      (output) => ({ status: "succeeded", output }),
      (error) => ({ status: "failed", error: error.message }),
    );
    if (!this.#isAwaited(action)) return;
    await this.#reply(`${CHAT}/frontend-actions/${action.action_id}/result`, receipt);
  }

  /** @param {Extract<Request, { request_id: string }>} asked */
  async #refresh(asked) {
    if (!this.#isAwaited(asked)) return;
    await renewToken();
    await this.#reply(`${this.#path}/credentials`, { request_id: asked.request_id });
  }

  /** @param {Request} asked */
  #isAwaited(asked) {
    return this.turns.value.at(-1)?.requests.some((open) => idOf(open) === idOf(asked));
  }

  /** @param {string} path @param {object} body */
  async #reply(path, body) {
    try {
      await post(path, { session_id: this.id.value, ...body });
    } catch (error) {
      // Another tab was first, or the wait is over. The stream will say how it ended.
      if (!hasStatus(error, 404, 409)) throw error;
    }
  }
}
