// What is open stands in the page's address, so that a reload or a bookmark comes back to it.

/** @typedef {"project" | "session" | "task"} Place */

/** @param {Place} place */
export const addressed = (place) => new URLSearchParams(location.search).get(place);

/** @param {Place} place @param {string | null} id */
export function address(place, id) {
  const url = new URL(location.href);
  if (id === null) url.searchParams.delete(place);
  else url.searchParams.set(place, id);
  history.replaceState(null, "", url);
}
