// What stands behind a figure: the tool call, and its result.

/** @import { Evidence } from "wire/outputs" */
import { html, nothing } from "lit-html";
import { get } from "../api/client.js";
import { fetched } from "../api/resource.js";
import { reveal, showAnalysis } from "../map/commands.js";
import { soleElement } from "../map/links.js";
import { openDialog } from "../ui/dialog.js";
import { icon } from "../ui/icons.js";
import { say } from "../ui/preferences.js";
import { attempt } from "../ui/toasts.js";
import { button, callout, disclosure, whenLoaded } from "../ui/widgets.js";

const LONGEST_JSON = 20_000;

/**
 * @typedef {object} Call
 * @property {string} [claim] The figure or id that was asked about.
 * @property {string} tool
 * @property {string} summary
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
      <p><code>${call.tool}</code></p>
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

/** One line on how far a text can be trusted. @param {Evidence[]} evidence */
export function verdictView(evidence) {
  if (!evidence.length) return nothing;
  const unverified = evidence.filter((item) => !item.call_id).length;
  const text = unverified
    ? say(
        `${unverified} of ${evidence.length} figures and ids unverified`,
        `${evidence.length} 处数据中有 ${unverified} 处未经核实`,
      )
    : say("All figures and ids are backed by tool results", "所有数据均有工具结果为依据");
  return html`<span class="verdict ${unverified ? "doubtful" : ""}">
    ${icon(unverified ? "alert" : "shield")}${text}
  </span>`;
}
