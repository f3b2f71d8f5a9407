// Keeps what is new in sight as the transcript grows, unless the reader has scrolled away.

const NEAR_THE_END_PX = 48;
const ABOVE_THE_ANSWER_PX = 96;

/**
 * @param {HTMLElement} scroller @param {HTMLElement} content
 * @returns {() => void} Follows again, as for a new message.
 */
export function keepInSight(scroller, content) {
  /** @type {"answer" | "end" | null} */
  let following = "answer";
  let top = 0;
  let height = 0;

  scroller.addEventListener("scroll", () => {
    const moved = scroller.scrollTop - top;
    const left = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight;
    top = scroller.scrollTop;
    // The view also moves when it is resized, as by a composer that empties.
    if (scroller.clientHeight !== height) return;
    if (moved > 1) following = left < NEAR_THE_END_PX ? "end" : null;
    // Content that shrinks also moves the view up, but leaves it at the very end.
    else if (moved < -1 && left > 1) following = null;
  });

  const resizing = new ResizeObserver(() => {
    height = scroller.clientHeight;
    if (!following) return;
    scroller.scrollTop = place(scroller, content, following);
    top = scroller.scrollTop;
  });
  resizing.observe(content);
  resizing.observe(scroller);
  return () => {
    following = "answer";
  };
}

/**
 * An answer is read from its first line, however many tables follow. What waits for the reader,
 * or went wrong, stands at the end.
 * @param {HTMLElement} scroller @param {HTMLElement} content @param {"answer" | "end"} following
 */
function place(scroller, content, following) {
  const turn = content.querySelector(".turn:last-of-type");
  if (!turn) return 0;
  const answer = /** @type {HTMLElement | null} */ (turn.querySelector(".answer"));
  const endsUrgently = turn.querySelector(".request, .callout");
  if (following === "end" || !answer || endsUrgently) return scroller.scrollHeight;
  return answer.offsetTop - ABOVE_THE_ANSWER_PX;
}
