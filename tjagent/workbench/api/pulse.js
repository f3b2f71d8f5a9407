// Keeps the page in step with what changes elsewhere: in another tab, a colleague's, or a file.

import { reachable } from "./http.js";

const PULSE_MS = 5000;

// A browser slows the timers of a tab that is out of sight, but not its messages.
const tabs = new BroadcastChannel("tjagent.changes");

/** Have this browser's other tabs look now. */
export const tellOtherTabs = () => tabs.postMessage(null);

/** Never two at once, and one more if a reason came meanwhile. @param {() => unknown} look */
export function onPulse(look) {
  let reasons = 0;
  const beat = async () => {
    if (!reachable.peek() || reasons++) return;
    for (let dealtWith = 0; dealtWith < reasons; ) {
      dealtWith = reasons;
      await look();
    }
    reasons = 0;
  };
  setInterval(beat, PULSE_MS);
  tabs.addEventListener("message", beat);
  addEventListener("focus", beat);
  document.addEventListener("visibilitychange", () => document.hidden || beat());
}
