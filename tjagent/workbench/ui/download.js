/** Hand content to the browser as a download. @param {string} name @param {BlobPart} content */
export function download(name, content) {
  // With a neutral type, a file's markup cannot run as this origin, however it is opened.
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
