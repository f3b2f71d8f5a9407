// A question in a form: pick one of its options, or write an answer.

import { html } from "lit-html";
import { icon } from "./icons.js";
import { keptText } from "./kept.js";
import { say } from "./preferences.js";

/** @param {{ question: string, options: string[] }} asked @param {number} index @param {string} key Of its request. */
export function questionView({ question, options }, index, key) {
  const written = keptText(`answer.${key}.${index}`);
  const hint = options.length
    ? say("Or write an answer", "或自行填写")
    : say("Your answer", "你的答复");
  return html`<fieldset class="question" @input=${keepOne}>
    <legend>${icon("question")}<span class="plain-text">${question}</span></legend>
    ${options.map(
      (option) =>
        html`<label class="option"><input type="radio" name="picked-${index}" .value=${option} />${option}</label>`,
    )}
    <input type="text" name="written-${index}" maxlength="2000" autocomplete="off" placeholder=${hint} aria-label=${hint}
      .value=${written.value} @input=${written.take} />
  </fieldset>`;
}

/** Picking an option clears what was written, and the other way round. @param {Event} event */
function keepOne({ target, currentTarget }) {
  for (const input of /** @type {Element} */ (currentTarget).querySelectorAll("input")) {
    if (input === target) continue;
    if (input.type === "radio") input.checked = false;
    else if (input.value) {
      input.value = "";
      input.dispatchEvent(new Event("input"));
    }
  }
}

/** Throws if there is none. @param {FormData} fields @param {number} index */
export function answerTo(fields, index) {
  const answer = String(fields.get(`picked-${index}`) ?? fields.get(`written-${index}`)).trim();
  if (!answer) throw new Error(say("Please answer every question.", "请回答每一个问题。"));
  return answer;
}
