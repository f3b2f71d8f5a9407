// One turn of the transcript: the message, the steps, the answer and what came with it.

/** @import { Fault } from "wire/outputs" */
/** @import { Conversation } from "./conversation.js" */
/** @import { Step, Turn } from "./transcript.js" */
import { html, nothing } from "lit-html";
import { guard } from "lit-html/directives/guard.js";
import { repeat } from "lit-html/directives/repeat.js";
import {
  basisView,
  openCall,
  valuesVerdictView,
  verdictOn,
  verdictView,
} from "../evidence/evidence.js";
import { markdown } from "../evidence/markdown.js";
import { figureView } from "../figures/figure.js";
import { clearResults, lastAnalysisId } from "../map/commands.js";
import { network } from "../map/state.js";
import { project } from "../project.js";
import { openDialog } from "../ui/dialog.js";
import { showPane } from "../ui/panes.js";
import { language, say } from "../ui/preferences.js";
import { attempt, toast } from "../ui/toasts.js";
import { button, callout, disclosure, iconButton, statusMark } from "../ui/widgets.js";
import { ask } from "./composer.js";
import { downloadsView, fileChip } from "./files.js";
import { requestView } from "./requests.js";
import { evidenceOfCall, idOf, isCommand, needsPerson } from "./transcript.js";

/** Drawn again only if it changed, so a long conversation streams as fast as a short one. */
export const turnView = (/** @type {Conversation} */ conversation, /** @type {Turn} */ turn) => {
  const surroundings = [language.value, network.data, project.data?.display_units.pressure];
  return guard([turn, ...surroundings], () => {
    return html`<article class="turn" data-run=${turn.runId} aria-busy=${turn.running}>
      <div class="message">${turn.message.map(partView)}</div>
      ${turn.reasoning ? disclosure(say("Thinking (not checked)", "思考过程（未核对）"), html`<p class="reasoning plain-text">${turn.reasoning}</p>`) : nothing}
      ${stepsView(conversation, turn)}
      ${guard([turn.text, turn.evidence, turn.checks, language.value], () => answerView(conversation, turn))}
      ${pendingView(turn)} ${basisView(callsBehind(conversation, turn).map(({ basis }) => basis?.text))}
      ${turn.figures.map((figure) => guard([figure, ...surroundings], () => drawnView(conversation, turn, figure)))}
      ${downloadsView(conversation.files, turn.outputs)}
      ${repeat(turn.requests, idOf, (request) => requestView(conversation, turn, request))}
      ${turn.running ? activityView(turn) : endingView(conversation, turn)}
    </article>`;
  });
};

/** @param {Conversation} conversation @param {Turn} turn @param {Turn["figures"][number]} figure */
function drawnView({ files }, turn, figure) {
  if (figure.kind === "table" && figure.whole) {
    const { path, sha256 } = figure.whole;
    return figureView({
      ...figure,
      allRows: async () => JSON.parse(await (await files.read(path, sha256)).text()),
    });
  }
  return figureView(
    figure,
    figure.drawnBy && valuesVerdictView(evidenceOfCall(turn, figure.drawnBy)),
  );
}

/** That of the file as it was when the turn ended. @param {Conversation} conversation @param {Turn} turn @param {string} path */
function digestAt({ turns }, { runId }, path) {
  const until = turns.peek().slice(0, turns.peek().findIndex((it) => it.runId === runId) + 1);
  return until.flatMap((turn) => turn.outputs.flatMap((it) => it.file_sha256?.[path] ?? [])).at(-1);
}

/** @param {Turn} turn */
const pendingView = (turn) =>
  turn.running && hasWords(turn)
    ? html`<small class="pending-check">${say("Not checked yet", "尚未核对")}</small>`
    : nothing;

/** @param {Turn} turn */
const hasWords = ({ text, steps }) => text.trim() || steps.some(({ phase }) => phase === "remark");

/** The turn's own calls, after the earlier ones that it cites. @param {Conversation} conversation @param {Turn} turn */
function callsBehind({ turns }, { evidence, checks, outputs }) {
  const claims = [...evidence, ...checks.flatMap((check) => check.evidence)];
  const cited = new Set(claims.map(({ call_id }) => call_id));
  const all = cited.size ? turns.peek().flatMap((turn) => turn.outputs) : [];
  return [...all.filter(({ tool_call_id }) => cited.has(tool_call_id)), ...outputs];
}

/** @param {Turn["message"][number]} part */
function partView(part) {
  if (part.type === "text") return html`<p class="plain-text">${part.text}</p>`;
  const label = say("Attached image", "所附图片");
  if (!part.url) return html`<p>${label}</p>`;
  const image = () => html`<img src=${part.url} alt=${label} />`;
  return html`<button class="thumbnail" @click=${() => openDialog(label, image, { wide: true })}>${image()}</button>`;
}

/** @param {Conversation} conversation @param {Turn} turn */
function stepsView(conversation, turn) {
  // That the model is planning, or that a card waits, shows by itself.
  const steps = turn.steps.filter(
    (step) =>
      step.phase === "remark" || step.phase === "tool" || (step.phase === "planning" && step.error),
  );
  if (!steps.length) return nothing;
  return html`<ol class="steps" aria-label=${say("Steps", "步骤")}>
    ${repeat(
      steps,
      (step) => step.id,
      (step) => stepView(conversation, turn, step),
    )}
  </ol>`;
}

/** @param {Conversation} conversation @param {Turn} turn @param {Step} step */
function stepView(conversation, turn, step) {
  if (step.phase === "remark") {
    return html`<li class="remark">${guard([step, turn.checks, language.value], () => wordsView(conversation, turn, checked(turn, step.text)))}</li>`;
  }
  const hasOutput = turn.outputs.some((output) => output.tool_call_id === step.id);
  const status = step.status === "running" && !turn.running ? "cancelled" : step.status;
  // A direct command's summary is its answer too.
  const detail = step.error ?? step.summary;
  const isRepeated = detail === turn.text || detail === turn.error?.message;
  return html`<li>
    <button class="step" ?disabled=${!hasOutput} @click=${() => showEvidence(conversation, step.id)}>
      ${statusMark(status)}
      <span class="step-title">${step.title}</span>
      ${detail && !isRepeated ? html`<span class="step-detail ${status}">${detail}</span>` : nothing}
    </button>
  </li>`;
}

/** @param {Conversation} conversation @param {Turn} turn */
function answerView(conversation, turn) {
  if (!turn.text.trim()) return nothing;
  const evidence = isToolsOwn(turn) ? [] : turn.evidence;
  const words = turn.error ? checked(turn, turn.text) : { text: turn.text, evidence };
  const answer = wordsView(conversation, turn, words);
  answer.classList.add("answer");
  return answer;
}

/** @param {Conversation} conversation @param {Turn} turn @param {Pick<Turn, "text" | "evidence">} words */
const wordsView = (conversation, turn, { text, evidence }) =>
  markdown(text, {
    evidence,
    openCall: (callId, claim) => showEvidence(conversation, callId, claim),
    saveFile: (path) => conversation.files.save(path, digestAt(conversation, turn, path)),
  });

/** A text that is not the answer, with its claims. @param {Turn} turn @param {string} text */
const checked = ({ checks }, text) =>
  checks.find((it) => it.shown === "text" && it.text.trim() === text.trim()) ?? {
    text,
    evidence: [],
  };

/** A direct command's answer is no model's, and needs no checking. @param {Turn} turn */
const isToolsOwn = ({ message: [part], outputs, text }) =>
  part?.type === "text" &&
  isCommand(part.text) &&
  (outputs.length ? outputs[0].result_summary === text : part.text.trim() === "/help");

/** @param {Turn} turn */
function trustView(turn) {
  if (isToolsOwn(turn) || !(hasWords(turn) || turn.figures.length || turn.checks.length))
    return nothing;
  const { verdict, evidence } = turn;
  const isChecked = verdict && !verdict.unchecked.includes("text");
  return verdictView(isChecked ? verdict : verdictOn(evidence, ["text"]));
}

/**
 * The call may be one of an earlier turn.
 * @param {Conversation} conversation @param {string} callId @param {string} [claim]
 */
function showEvidence({ turns, files }, callId, claim) {
  const output = turns.value
    .flatMap((turn) => turn.outputs)
    .find((it) => it.tool_call_id === callId);
  if (!output) return;
  const { result, result_ref } = output;
  openCall({
    claim,
    tool: output.tool_name,
    summary: output.result_summary,
    basis: output.basis?.text,
    analysis_id: lastAnalysisId([output]),
    request: output.tool_call_args,
    result,
    downloads: result_ref
      ? fileChip(
          files,
          result_ref,
          output.file_sha256?.[result_ref],
          say("The whole result", "完整结果"),
        )
      : nothing,
  });
}

/** @param {Pick<Turn, "requests">} turn */
export const activityView = ({ requests }) =>
  requests.some(needsPerson)
    ? nothing
    : html`<div class="activity" role="img" aria-label=${say("Working", "正在处理")}><i></i><i></i><i></i></div>`;

/** @param {Conversation} conversation @param {Turn} turn */
function endingView(conversation, turn) {
  if (turn.error?.code === "aborted") {
    return html`<footer><span>${say("Stopped", "已停止")}</span>${trustView(turn)}</footer>`;
  }
  if (turn.error) {
    const trust = trustView(turn);
    return html`${trust === nothing ? nothing : html`<footer>${trust}</footer>`}${errorView(turn, turn.error, !conversation.isShared)}`;
  }
  const copy = () =>
    attempt(async () => {
      await navigator.clipboard.writeText(turn.text);
      toast("info", say("Copied", "已复制"));
    });
  const drawable = turn.outputs.filter(({ result }) => !result?.needs_valve_file);
  const isDrawn = network.data?.hasCoordinates && (lastAnalysisId(drawable) || turn.marks.length);
  const draw = async () => {
    clearResults();
    await conversation.drawResults(turn);
    showPane("map");
  };
  return html`<footer>
    ${isDrawn ? button("map", say("Show on the map", "在地图上显示"), draw) : nothing}
    ${isSecureContext ? iconButton("copy", say("Copy the answer", "复制回答"), copy) : nothing}
    ${trustView(turn)}
  </footer>`;
}

/** @param {Turn} turn @param {Fault} error @param {boolean} isOwn */
function errorView({ runId, message: [part, ...rest] }, { code, message }, isOwn) {
  /** @type {Record<string, string>} */
  const causes = {
    timeout: say("The run took too long", "运行超时"),
    output_limit: say("The reply grew too long", "回复过长"),
    credential_refresh_failed: say("Your sign-in could not be renewed", "登录凭据未能续期"),
    model_error: say("The model failed", "模型出错"),
    runtime_lost: say("The run was cut off", "运行被中断"),
    service_lost: say("The run was cut off", "运行被中断"),
    repeated_call: say("The model went round in circles", "模型反复执行同一调用"),
    internal_error: say("The service failed", "服务内部出错"),
    shutdown: say("The service was stopped", "服务已停止"),
  };
  const resend = () => part.type === "text" && ask(part.text);
  return callout(
    "danger",
    html`<strong>${causes[code] ?? say("That did not work", "未能完成")}</strong>
      <p class="plain-text">${message}</p>
      ${code === "internal_error" ? html`<p><code>${runId}</code></p>` : nothing}
      ${isOwn && code in causes && part.type === "text" && !rest.length ? button("retry", say("Ask again", "重新提问"), resend) : nothing}`,
  );
}
