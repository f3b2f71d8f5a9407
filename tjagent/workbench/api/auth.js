// The bearer token. It lives in this module alone, and is renewed with the sign-in cookie.

/** @import { AccessToken } from "wire/server-auth" */
import { signal } from "@preact/signals-core";
import { exchange, hasStatus } from "./http.js";

const AUTH = "/api/v1/auth";
const RENEW_AFTER = 0.8; // Of the token's lifetime.

export const signedOut = signal(false);

/** @type {{ token: string, renewAt: number, user: string | null } | undefined} */
let held;
/** @type {Promise<string> | undefined} */
let renewal;

/** @param {string} code The one-time code of a sign-in link. */
export async function signIn(code) {
  await exchange(`${AUTH}/sign-in`, { method: "POST", body: { code } });
}

export async function signOut() {
  await exchange(`${AUTH}/sign-out`, { method: "POST" });
  location.replace("/");
}

export async function currentToken() {
  return held && Date.now() < held.renewAt ? held.token : renewToken();
}

/** Callers at the same moment share one request. */
export function renewToken() {
  renewal ??= fetchToken().finally(() => {
    renewal = undefined;
  });
  return renewal;
}

async function fetchToken() {
  const askedAt = Date.now();
  try {
    /** @type {AccessToken} */
    const granted = await (await exchange(`${AUTH}/token`, { method: "POST" })).json();
    // Someone else has signed in from another tab: what this one shows is not theirs.
    if (held && held.user !== granted.user_id) location.replace("/");
    const renewAt = askedAt + granted.expires_in * 1000 * RENEW_AFTER;
    held = { token: granted.access_token, renewAt, user: granted.user_id };
    return held.token;
  } catch (error) {
    if (hasStatus(error, 401)) signedOut.value = true;
    throw error;
  }
}
