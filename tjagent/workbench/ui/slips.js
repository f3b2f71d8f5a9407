// What the whole page does about a slip of the hand.

import { say } from "./preferences.js";

export function forgiveSlips() {
  // The second click of a double one may land on whatever has taken the first one's place.
  const dropSecond = (/** @type {MouseEvent} */ event) => {
    const target = /** @type {Element} */ (event.target);
    if (event.detail < 2 || !target.closest("button") || target.closest("[data-repeats]")) return;
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener("click", dropSecond, { capture: true });

  // The browser would explain in its own language, which need not be the page's.
  const field = (/** @type {Event} */ event) => /** @type {HTMLInputElement} */ (event.target);
  addEventListener("invalid", (event) => explain(field(event)), { capture: true });
  addEventListener("input", (event) => field(event).setCustomValidity?.(""), { capture: true });
}

/** @param {HTMLInputElement} field */
function explain(field) {
  const name = field.ariaLabel ?? field.labels?.[0]?.textContent?.trim();
  const { rangeUnderflow, rangeOverflow, badInput } = field.validity;
  let advice = say("fill this in.", "请填写此项。");
  if (badInput) advice = say("give a number.", "请填写数字。");
  if (rangeUnderflow)
    advice = say(`give ${field.min} or more.`, `请填写不小于 ${field.min} 的数。`);
  if (rangeOverflow) advice = say(`give ${field.max} or less.`, `请填写不大于 ${field.max} 的数。`);
  field.setCustomValidity(`${name}${say(": ", "：")}${advice}`);
}
