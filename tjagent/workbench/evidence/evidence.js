// What stands behind a figure: the tool call, and its result.

/** @import { Evidence, Verdict } from "wire/outputs" */
import { html, nothing } from "lit-html";
import { get } from "../api/client.js";
import { fetched } from "../api/resource.js";
import { toolTitle } from "../chat/catalogue.js";
import { reveal, showAnalysis } from "../map/commands.js";
import { soleElement } from "../map/links.js";
import { openDialog } from "../ui/dialog.js";
import { icon } from "../ui/icons.js";
import { say } from "../ui/preferences.js";
import { attempt } from "../ui/toasts.js";
import { button, callout, disclosure, whenLoaded } from "../ui/widgets.js";

const LONGEST_JSON = 20_000;
const LISTED_CLAIMS = 6;

/**
 * @typedef {object} Call
 * @property {string} [claim] The figure or id that was asked about.
 * @property {string} tool
 * @property {string} summary
 * @property {string | null} [basis]
 * @property {string | null} [analysis_id]
 * @property {object} [request]
 * @property {Record<string, any> | null} [result] Absent, it is read from the stored analysis.
 * @property {unknown} [downloads]
 */

/** @param {Call} call */
export function openCall(call) {
  const analysisId = call.analysis_id;
  const whole = fetched(
    /** @returns {Promise<Pick<Call, "request" | "result">>} */
    async () => (call.result || !analysisId ? call : get(`/api/v1/analysis-runs/${analysisId}`)),
  );
  openDialog(say("Evidence", "依据"), (close) => {
    const draw = () => attempt(() => showAnalysis(analysisId ?? "").then(close));
    const element = soleElement(call.claim ?? "");
    const goTo = () => {
      close();
      if (element) reveal(element);
    };
    return html`<div class="stack">
      <h3>${toolTitle(call.tool)}</h3>
      ${basisView([call.basis])}
      <p class="plain-text">${call.claim ? highlighted(call.summary, call.claim) : call.summary}</p>
      ${whenLoaded(whole, resultView)}
      <div class="actions">
        ${analysisId ? button("map", say("Show on the map", "在地图上显示"), draw) : nothing}
        ${element ? button("pin", say(`Go to ${element.id}`, `定位 ${element.id}`), goTo) : nothing}
        ${call.downloads}
      </div>
    </div>`;
  });
}

/** Where it stands whole: P2 is not part of P25. @param {string} text @param {string} claim */
function highlighted(text, claim) {
  const escaped = claim.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const pieces = text.split(new RegExp(`(?<![\\w.])(${escaped})(?!\\.?\\w)`));
  return pieces.map((piece, i) => (i % 2 ? html`<mark class="claim">${piece}</mark>` : piece));
}

/** @param {Pick<Call, "request" | "result">} call */
function resultView({ request, result }) {
  /** @type {string[]} */
  const basis = [result?.method, ...(result?.assumptions ?? [])].filter(Boolean);
  return html`${(result?.warnings ?? []).map((/** @type {string} */ text) => callout("warning", text))}
  ${
    basis.length
      ? disclosure(
          say("Method and assumptions", "方法与假设"),
          html`<ul class="bullets">${basis.map((text) => html`<li>${text}</li>`)}</ul>`,
          true,
        )
      : nothing
  }
  ${request && Object.keys(request).length ? disclosure(say("Arguments", "参数"), jsonView(request), true) : nothing}
  ${result ? disclosure(say("Result", "结果"), jsonView(result)) : nothing}`;
}

/** @param {object} value */
function jsonView(value) {
  const text = JSON.stringify(value, null, 2);
  return html`<pre tabindex="0">${text.length > LONGEST_JSON ? `${text.slice(0, LONGEST_JSON)}\n…` : text}</pre>`;
}

/** @param {Evidence[]} evidence */
export const unverifiedIn = (evidence) => evidence.flatMap((it) => (it.call_id ? [] : it.text));

/** @param {Evidence[]} evidence @param {Verdict["unchecked"]} unchecked @returns {Verdict} */
export function verdictOn(evidence, unchecked = []) {
  const [claims, unverified] = [evidence.length, unverifiedIn(evidence)];
  const all_backed = claims > 0 && !unverified.length && !unchecked.length;
  return { all_backed, claims, unverified, unchecked };
}

/** One line on how far a turn or a report can be trusted. @param {Verdict} verdict */
export function verdictView({ all_backed, claims, unverified, unchecked }) {
  if (all_backed) {
    const text = say(
      "All figures and ids are backed by tool results",
      "所有数据均有工具结果为依据",
    );
    return html`<span class="verdict">${icon("shield")}${text}</span>`;
  }
  const parts = {
    text: say("this turn as a whole", "本轮的完整内容"),
    thinking: say("the thinking", "思考过程"),
    files: say("what commands, files and notes hold", "命令、文件和笔记的内容"),
  };
  const isCut = unchecked.includes("text");
  // The thinking has a label of its own.
  if (!claims && unchecked.every((part) => part === "thinking")) return nothing;
  const count = unverified.length;
  const lines = [
    count
      ? say(
          `${count} of ${claims} figures and ids unverified: ${someOf(unverified)}.`,
          `${claims} 处数据中有 ${count} 处未经核实：${someOf(unverified)}。`,
        )
      : claims &&
        !isCut &&
        say(`Figures and ids backed: ${claims}.`, `${claims} 处数据有工具结果为依据。`),
    unchecked.length &&
      say(
        `Not checked: ${unchecked.map((part) => parts[part]).join("; ")}.`,
        `未核对：${unchecked.map((part) => parts[part]).join("；")}。`,
      ),
  ];
  return lineView(lines.filter(Boolean).join(" "), count > 0 || isCut);
}

/** For a chart whose values the model gave. @param {Evidence[]} evidence */
export function valuesVerdictView(evidence) {
  if (!evidence.length) {
    return lineView(
      say("The agent gave these values. They were not checked.", "数值由智能体给出，未经核对。"),
      true,
    );
  }
  return (
    doubtView(evidence) ??
    lineView(say("Drawn by the agent from tool results.", "由智能体根据工具结果绘制。"), false)
  );
}

/** Null if every claim is backed. @param {Evidence[]} evidence */
export function doubtView(evidence) {
  const some = someOf(unverifiedIn(evidence));
  const text = say(
    `Unverified: no tool result backs ${some}.`,
    `未经核实：没有工具结果支持 ${some}。`,
  );
  return some ? lineView(text, true) : null;
}

/** The label of a model's words that no check has read. */
export const uncheckedView = () =>
  lineView(say("Written by the agent, and not checked.", "由智能体撰写，未经核对。"), false);

/** What was really run, from the calls themselves. @param {(string | null | undefined)[]} texts */
export function basisView(texts) {
  const distinct = [...new Set(texts.filter(Boolean))];
  if (!distinct.length) return nothing;
  return html`<dl class="basis">
    <dt>${say("Ran", "实际运行")}</dt>
    ${distinct.map((text) => html`<dd>${text}</dd>`)}
  </dl>`;
}

/** @param {string} text @param {boolean} isDoubtful */
const lineView = (text, isDoubtful) =>
  html`<span class="verdict ${isDoubtful ? "doubtful" : "partial"}">${icon(isDoubtful ? "alert" : "info")}${text}</span>`;

/** @param {string[]} claims */
function someOf(claims) {
  const distinct = [...new Set(claims)];
  return [
    ...distinct.slice(0, LISTED_CLAIMS),
    ...(distinct.length > LISTED_CLAIMS ? ["…"] : []),
  ].join(", ");
}
