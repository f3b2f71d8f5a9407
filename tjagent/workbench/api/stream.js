// Server-sent events over fetch, since EventSource can send neither a token nor a body.

/** @import { EventSourceMessage } from "eventsource-parser" */
import { createParser } from "eventsource-parser";
import { request } from "./client.js";
import { isTransient, unreachable } from "./http.js";

// The service sends a comment line well within this, so a longer silence is a dead connection.
const SILENCE_MS = 45_000;
const LONGEST_PAUSE_MS = 8000;

/**
 * Read a stream, and resume it after its last event each time that it drops.
 *
 * @param {object} stream
 * @param {string} stream.path
 * @param {AbortSignal} stream.signal Ends the reading, with no error.
 * @param {(frames: EventSourceMessage[]) => void} stream.onFrames Gets all that came together.
 * @param {(connected: boolean) => void} stream.onConnection
 * @param {() => boolean} [stream.isOver] Whether an end of the stream is the expected one.
 * @param {Response} [stream.response] The stream, if it is open already.
 */
export async function follow({ path, signal, onFrames, onConnection, isOver, response }) {
  /** @type {Record<string, string>} */
  const headers = {};
  for (let failures = 0; !signal.aborted; failures++) {
    try {
      response ??= await request(path, { headers, signal });
      onConnection(true);
      for await (const frames of framesOf(response)) {
        failures = 0;
        if (!frames.length) continue;
        const id = frames.findLast((frame) => frame.id)?.id;
        if (id) headers["Last-Event-ID"] = id;
        onFrames(frames);
      }
    } catch (error) {
      if (!signal.aborted && !isTransient(error)) throw error;
    }
    if (signal.aborted || isOver?.()) return;
    response = undefined;
    // A stream that resumes at the first try, as after an expired token, is worth no notice.
    if (failures > 0) onConnection(false);
    await backOff(failures);
  }
}

/** Wait the longer the more tries have failed. @param {number} failures */
export function backOff(failures) {
  const pause = Math.min(250 * 2 ** failures, LONGEST_PAUSE_MS);
  return new Promise((resolve) => setTimeout(resolve, pause));
}

/** The frames that each chunk completes: none for a comment. @param {Response} response */
async function* framesOf(response) {
  /** @type {EventSourceMessage[]} */
  const frames = [];
  const parser = createParser({ onEvent: (frame) => frames.push(frame) });
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  while (reader) {
    const watchdog = setTimeout(() => reader.cancel(), SILENCE_MS);
    const { done, value } = await reader
      .read()
      .catch(() => Promise.reject(unreachable()))
      .finally(() => clearTimeout(watchdog));
    if (done) return;
    parser.feed(value);
    yield frames.splice(0);
  }
}
