// A conversation as a list of turns, built from stored messages and from events. No I/O.

/** @import { SessionDetail } from "wire/chat" */
/** @import * as events from "wire/events" */
/** @import { Evidence, Fault, ToolAgentOutput, Verdict } from "wire/outputs" */
/** @import { Figure } from "../figures/figure.js" */
/** @import { Action } from "./actions.js" */
import { figureOfAction, isOnTheMap } from "./actions.js";

/**
 * @typedef {{ run_id: string } & (
 *   | { event: "run_started" } & events.RunStarted
 *   | { event: "progress" } & events.Progress
 *   | { event: "token" | "reasoning" } & events.Token
 *   | { event: "tool_result" } & events.ToolResult
 *   | { event: "ui_envelope" } & events.UiEnvelope
 *   | { event: "frontend_action" } & events.FrontendAction
 *   | { event: "permission_request" } & events.PermissionRequest
 *   | { event: "question_request" } & events.QuestionRequest
 *   | { event: "credential_refresh_required" } & events.CredentialRefreshRequired
 *   | { event: "request_resolved" } & events.RequestResolved
 *   | { event: "todo_update" } & events.TodoUpdate
 *   | { event: "session_title" } & events.SessionTitle
 *   | { event: "checked" } & events.Checked
 *   | { event: "done" } & events.Done
 *   | { event: "error" } & events.Error
 * )} RunEvent
 */

/** @typedef {Extract<RunEvent, { request_id: string } | { action_id: string }>} Request */
/** @typedef {events.Progress | { id: string, phase: "remark", text: string }} Step */

/**
 * One run: a message and all that answered it. A turn is replaced, never changed.
 *
 * @typedef {object} Turn
 * @property {string} runId
 * @property {boolean} running
 * @property {(events.TextPart | events.ImagePart & { url?: string })[]} message
 * @property {Step[]} steps
 * @property {string} reasoning
 * @property {string} text
 * @property {Evidence[]} evidence
 * @property {events.Checked[]} checks Of all else that the model showed.
 * @property {Verdict} [verdict] Without one, the turn as a whole was never checked.
 * @property {ToolAgentOutput[]} outputs
 * @property {(Figure & { drawnBy?: string })[]} figures With the call, if the model gave the values.
 * @property {(Action & { callId: string })[]} marks What the agent asked of the map.
 * @property {Request[]} requests What the run is waiting for.
 * @property {Fault} [error]
 */

/** @param {string} runId @param {Turn["message"]} message @returns {Turn} */
export const newTurn = (runId, message) => ({
  runId,
  running: true,
  message,
  steps: [],
  reasoning: "",
  text: "",
  evidence: [],
  checks: [],
  outputs: [],
  figures: [],
  marks: [],
  requests: [],
});

/** @param {Request | events.RequestResolved} request */
export const idOf = (request) =>
  ("action_id" in request && request.action_id) || ("request_id" in request && request.request_id);

/** @param {string} message */
export const isCommand = (message) => /^\s*\//.test(message);

/** @param {Request} request */
export const needsPerson = ({ event }) =>
  event === "permission_request" || event === "question_request";

/**
 * A run's start replaces what was known of that run, so that a replay doubles nothing.
 * @param {Turn[]} turns @param {RunEvent} event
 * @param {string[]} imageUrls Of the message last sent from here, since events hold none.
 */
export function withEvent(turns, event, imageUrls) {
  if (event.event === "run_started") {
    const urls = imageUrls.values();
    const message =
      turns.find(({ runId }) => runId === event.run_id)?.message ??
      event.message.map((it) => (it.type === "image" ? { ...it, url: urls.next().value } : it));
    return upsert(turns, newTurn(event.run_id, message), (turn) => turn.runId);
  }
  return turns.map((turn) =>
    turn.runId === event.run_id ? { ...turn, ...changes(turn, event) } : turn,
  );
}

/** @param {Turn} turn @param {RunEvent} event @returns {Partial<Turn>} */
function changes(turn, event) {
  switch (event.event) {
    case "token":
      return { text: turn.text + event.content };
    case "reasoning":
      return { reasoning: turn.reasoning + event.content };
    case "progress":
      return withStep(turn, event);
    case "tool_result":
      return { outputs: [...turn.outputs, event.toolAgentOutput] };
    case "checked":
      return { checks: [...turn.checks, event] };
    case "ui_envelope":
      return { figures: [...turn.figures, event.envelope] };
    case "frontend_action":
      return {
        requests: [...turn.requests, event],
        figures: [...turn.figures, ...figuresOf(event, event.call_id)],
        marks: [...turn.marks, ...marksOf(event, event.call_id)],
      };
    case "permission_request":
    case "question_request":
    case "credential_refresh_required":
      return { requests: [...turn.requests, event] };
    case "request_resolved":
      return { requests: turn.requests.filter((request) => idOf(request) !== idOf(event)) };
    case "done":
      return {
        running: false,
        requests: [],
        text: event.answer,
        evidence: event.evidence,
        verdict: event.verdict,
      };
    case "error":
      return {
        running: false,
        requests: [],
        error: { code: event.code, message: event.message },
        verdict: event.verdict,
      };
    default:
      return {};
  }
}

/** @param {Action} action @param {string} callId */
const figuresOf = (action, callId) =>
  figureOfAction(action).map((figure) =>
    action.name === "show_chart" ? { ...figure, drawnBy: callId } : figure,
  );

/** @param {Action} action @param {string} callId */
const marksOf = ({ name, params }, callId) => (isOnTheMap(name) ? [{ name, params, callId }] : []);

/** The claims of what a call showed. @param {Turn} turn @param {string} callId */
export const evidenceOfCall = ({ checks }, callId) =>
  checks.flatMap((it) => (it.call_id === callId && it.shown !== "text" ? it.evidence : []));

/** What the model said before calling a tool keeps its place among the steps. */
function withStep(/** @type {Turn} */ turn, /** @type {events.Progress} */ step) {
  const interrupts = step.phase === "tool" && turn.steps.every(({ id }) => id !== step.id);
  if (!interrupts || !turn.text.trim()) return { steps: upsert(turn.steps, step, ({ id }) => id) };
  const remark = /** @type {Step} */ ({
    id: `before-${step.id}`,
    phase: "remark",
    text: turn.text,
  });
  return { steps: [...turn.steps, remark, step], text: "" };
}

/** @template T @param {T[]} items @param {T} item @param {(item: T) => string} key */
function upsert(items, item, key) {
  const at = items.findIndex((other) => key(other) === key(item));
  return at < 0 ? [...items, item] : items.with(at, item);
}

/** @param {SessionDetail} session */
export function turnsOf({ messages, active_run_id }) {
  /** @type {Turn[]} */
  const turns = [];
  for (const message of messages) {
    /** @type {Record<string, any>} */
    const metadata = message.metadata;
    const turn = turns.at(-1);
    if (message.role === "user") {
      const running = metadata.run_id === active_run_id;
      turns.push({ ...newTurn(metadata.run_id, metadata.parts), running });
    } else if (turn && message.role === "tool") {
      Object.assign(turn, withStep(turn, stepOf(metadata.tool_agent_output, metadata.title)));
      turn.outputs.push(metadata.tool_agent_output);
      turn.figures.push(...(metadata.ui_envelopes ?? []));
      for (const action of metadata.frontend_actions ?? []) {
        const { tool_call_id, status } = metadata.tool_agent_output;
        turn.figures.push(...figuresOf(action, tool_call_id));
        if (status === "success") turn.marks.push(...marksOf(action, tool_call_id));
      }
    } else if (turn) {
      turn.text = message.content;
      turn.evidence = metadata.worker_agent_output?.evidence ?? [];
      turn.reasoning = metadata.reasoning ?? "";
      turn.checks = metadata.checks ?? [];
      turn.verdict = metadata.verdict;
      turn.error = metadata.error;
    }
  }
  return turns;
}

/** @param {ToolAgentOutput} output @param {string | undefined} title @returns {events.Progress} */
function stepOf({ tool_call_id, tool_name, status, result_summary }, title) {
  const failed = status === "failure";
  return {
    id: tool_call_id,
    phase: "tool",
    status: failed ? "failed" : "completed",
    title: title ?? tool_name,
    summary: failed ? null : result_summary,
    error: failed ? result_summary : null,
  };
}
