// Requests as the signed-in user, in the project that the page's address names.

/** @import { Options } from "./http.js" */
import { signal } from "@preact/signals-core";
import { addressed } from "../ui/address.js";
import { currentToken, renewToken } from "./auth.js";
import { exchange, hasStatus } from "./http.js";

export const CHAT = "/api/v1/agent/chat";

/** Counts what the user tried to do and had no right to. */
export const refusedPosts = signal(0);

/** A refused token is renewed once. @param {string} path @param {Options} [options] */
export async function request(path, options = {}) {
  /** @param {string} token */
  const attempt = (token) =>
    exchange(path, {
      ...options,
      headers: {
        Authorization: `Bearer ${token}`,
        "X-Project-Id": encodeURIComponent(addressed("project") ?? ""),
        ...options.headers,
      },
    });
  const token = await currentToken();
  try {
    return await attempt(token);
  } catch (error) {
    if (!hasStatus(error, 401)) throw error;
    return attempt(await renewToken());
  }
}

/** @param {string} path @param {Record<string, string | number | boolean | null | undefined>} [query] */
export async function get(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== null && value !== undefined);
  const search = new URLSearchParams(given.map(([name, value]) => [name, String(value)]));
  return (await request(given.length ? `${path}?${search}` : path)).json();
}

/** @param {string} path @param {object} [body] */
export async function post(path, body = {}) {
  try {
    return await (await request(path, { method: "POST", body })).json();
  } catch (error) {
    if (hasStatus(error, 403)) refusedPosts.value += 1;
    throw error;
  }
}
