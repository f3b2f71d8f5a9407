// What the user may do in the open project, so that the page offers nothing that will be refused.

/** @import { Identity } from "wire/server-project" */
import { computed } from "@preact/signals-core";
import { get, refusedPosts } from "./api/client.js";
import { Resource } from "./api/resource.js";

export const identity = new Resource(
  /** @returns {Promise<Identity>} */ () => get("/api/v1/auth/context"),
);

/** Changes only when the user's role does. */
export const heldScopes = computed(() => identity.data?.scopes.join(" "));

export const rightsAreKnown = () => Boolean(identity.data ?? identity.error);

/** If they could not be read, nothing is hidden: the Server decides. @param {string} scope */
export const may = (scope) => identity.data?.scopes.includes(scope) ?? Boolean(identity.error);

/** A role can change under an open page, so it is read again after a refusal or an absence. */
export function watchRights() {
  refusedPosts.subscribe(() => identity.load());
  addEventListener("focus", () => identity.load());
}
