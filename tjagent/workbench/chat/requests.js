// The cards by which a run asks a person: for an approval, or for answers.

/** @import { PermissionReply } from "wire/chat" */
/** @import { PermissionRequest, QuestionRequest } from "wire/events" */
/** @import { Conversation } from "./conversation.js" */
/** @import { Request, Turn } from "./transcript.js" */
import { html, nothing } from "lit-html";
import { doubtView } from "../evidence/evidence.js";
import { icon } from "../ui/icons.js";
import { keptText } from "../ui/kept.js";
import { say } from "../ui/preferences.js";
import { answerTo, questionView } from "../ui/questions.js";
import { attempt } from "../ui/toasts.js";
import { submitted } from "../ui/widgets.js";
import { evidenceOfCall } from "./transcript.js";

// Control and format characters, which could make a command look like another.
const INVISIBLE = /(?![\n\t])[\p{Cc}\p{Cf}]/gu;

/** @param {Conversation} conversation @param {Turn} turn @param {Request} request */
export function requestView(conversation, turn, request) {
  if (request.event === "permission_request") return approvalView(conversation, request);
  return request.event === "question_request"
    ? questionsView(conversation, turn, request)
    : nothing;
}

/** @param {Conversation} conversation @param {PermissionRequest} request */
function approvalView(conversation, request) {
  const reason = keptText(`reason.${request.request_id}`);
  /** @param {PermissionReply["reply"]} reply */
  const replyWith = (reply) => () => {
    const message = (reply === "reject" && reason.value) || null;
    attempt(() => conversation.permit(request.request_id, { reply, message }));
  };
  return html`<section class="request" aria-label=${say("Approval", "审批")}>
    <h3>${icon("shield")}${request.title}</h3>
    <pre tabindex="0">${detailView(request)}</pre>
    <input maxlength="2000" placeholder=${say("If you refuse, say why (optional)", "如拒绝，可说明原因（选填）")}
      aria-label=${say("Reason for refusing", "拒绝原因")} .value=${reason.value} @input=${reason.take} />
    <div class="actions">
      <button class="button primary" @click=${replyWith("once")}>${say("Allow once", "允许一次")}</button>
      ${
        request.always_allowed
          ? html`<button class="button" @click=${replyWith("always")}>${say("Always allow", "始终允许")}</button>`
          : nothing
      }
      <button class="button" @click=${replyWith("reject")}>${say("Refuse", "拒绝")}</button>
    </div>
  </section>`;
}

/** @param {PermissionRequest} request */
function detailView({ detail, detail_format }) {
  const text = detail.replace(INVISIBLE, (hidden) => `\\u{${hidden.codePointAt(0)?.toString(16)}}`);
  if (detail_format !== "diff") return text;
  /** @type {Record<string, string>} */
  const kinds = { "+": "added", "-": "removed" };
  return text
    .split(/(?<=\n)/)
    .map((line) => html`<span class=${kinds[line[0]] ?? ""}>${line}</span>`);
}

/** @param {Conversation} conversation @param {Turn} turn @param {QuestionRequest} request */
function questionsView(conversation, turn, { request_id, call_id, questions }) {
  const onSubmit = submitted((fields) =>
    attempt(() => {
      const answers = questions.map((_, i) => answerTo(fields, i));
      return conversation.answer(request_id, { answers });
    }),
  );
  const decline = () => attempt(() => conversation.answer(request_id, { reject: true }));
  return html`<form class="request" aria-label=${say("Question", "提问")} @submit=${onSubmit}>
    ${questions.map((asked, i) => questionView(asked, i, request_id))} ${doubtView(evidenceOfCall(turn, call_id))}
    <div class="actions">
      <button class="button primary">${say("Answer", "答复")}</button>
      <button type="button" class="button" @click=${decline}>${say("Decline", "不作答")}</button>
    </div>
  </form>`;
}
