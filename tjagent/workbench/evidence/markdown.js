// A model's Markdown as DOM. Markup in it stays text, and it can make the browser fetch nothing.

/** @import { Evidence } from "wire/outputs" */
import DOMPurify from "dompurify";
import MarkdownIt from "markdown-it";
import cjkFriendly from "markdown-it-cjk-friendly";
import { say } from "../ui/preferences.js";

// Evidence is given by offsets into the source. These noncharacters carry them through the
// parser, as OPEN index TEXT figure CLOSE.
const [OPEN, TEXT, CLOSE] = ["\uFDD0", "\uFDD1", "\uFDD2"];
const MARKED = /\uFDD0(\d+)\uFDD1([^\uFDD0\uFDD2]*)/;
const MARKERS = /\uFDD0\d+\uFDD1|[\uFDD0-\uFDD2]/g;

const ALLOWED = {
  ALLOWED_TAGS:
    "a blockquote br code em h1 h2 h3 h4 h5 h6 hr li ol p pre s strong table tbody td th thead tr ul".split(
      " ",
    ),
  ALLOWED_ATTR: ["align", "href", "start"],
};

// Plain CommonMark would not embolden `**压力：**28`.
const parser = new MarkdownIt({ html: false, breaks: true }).use(cjkFriendly);
const normalizeLink = parser.normalizeLink.bind(parser);
parser.normalizeLink = (url) => normalizeLink(url.replace(MARKERS, ""));

parser.renderer.rules.image = (tokens, at) => {
  const [url, alt] = [String(tokens[at].attrGet("src")), tokens[at].content];
  return `<a href="${parser.utils.escapeHtml(url)}">${parser.utils.escapeHtml(alt || url)}</a>`;
};

// The page's policy refuses `style` attributes.
parser.core.ruler.push("align", ({ tokens }) => {
  for (const token of tokens) {
    const style = token.attrGet("style");
    if (style) token.attrs = [["align", String(style).replace("text-align:", "")]];
  }
});

/**
 * @typedef {object} Links
 * @property {Evidence[]} [evidence]
 * @property {(callId: string, claim: string) => void} [openCall]
 * @property {(path: string) => void} [saveFile] For links to `files/…`.
 */

/** @param {string} source @param {Links} [links] */
export function markdown(source, { evidence = [], openCall, saveFile } = {}) {
  const rendered = parser.render(withMarkers(source, evidence));
  const root = Object.assign(document.createElement("div"), { className: "markdown" });
  root.append(DOMPurify.sanitize(rendered, { ...ALLOWED, RETURN_DOM_FRAGMENT: true }) ?? "");
  for (const link of root.querySelectorAll("a")) confine(link, saveFile);
  for (const node of textNodes(root)) {
    const pieces = node.data.split(MARKED).map((piece) => piece.replace(MARKERS, ""));
    node.replaceWith(
      ...pieces.flatMap((piece, i) => {
        if (i % 3 === 1) return [];
        return i % 3 ? claim(piece, evidence[Number(pieces[i - 1])], openCall) : piece;
      }),
    );
  }
  return root;
}

/** @param {string} source @param {Evidence[]} evidence */
function withMarkers(source, evidence) {
  const characters = [...source.replace(/[\uFDD0-\uFDD2]/g, "\uFFFD")];
  for (const [index, { start, text }] of evidence.entries()) {
    const last = start + [...text].length - 1;
    if (last >= characters.length) continue;
    characters[start] = `${OPEN}${index}${TEXT}${characters[start]}`;
    characters[last] += CLOSE;
  }
  return characters.join("");
}

/** @param {Node} root */
function textNodes(root) {
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  const nodes = [];
  while (walker.nextNode()) nodes.push(/** @type {Text} */ (walker.currentNode));
  return nodes;
}

/** A link leads to the web, in a new tab, or to a file of the session. Any other is only text. */
function confine(/** @type {HTMLAnchorElement} */ link, /** @type {Links["saveFile"]} */ saveFile) {
  const target = link.getAttribute("href") ?? "";
  const path = parser.normalizeLinkText(target).replace(/^\.\//, "");
  if (/^https?:\/\//i.test(target)) {
    Object.assign(link, { target: "_blank", rel: "noopener noreferrer", title: target });
  } else if (saveFile && path.startsWith("files/") && !path.split("/").includes("..")) {
    const button = Object.assign(document.createElement("button"), { className: "link" });
    button.addEventListener("click", () => saveFile(path));
    button.append(...link.childNodes);
    link.replaceWith(button);
  } else {
    link.replaceWith(...link.childNodes);
  }
}

/** @param {string} text @param {Evidence} evidence @param {Links["openCall"]} openCall */
function claim(text, { call_id }, openCall) {
  // A real button is a box, which would let a line break between a figure and its comma.
  const element = document.createElement(call_id ? "span" : "mark");
  element.textContent = text;
  element.className = call_id ? "backed" : "unverified";
  element.title = call_id
    ? say("Show the evidence", "查看依据")
    : say("Unverified: no tool result backs this", "未经核实：没有工具结果支持");
  if (!call_id) return element;
  Object.assign(element, { role: "button", tabIndex: 0 });
  element.addEventListener("click", () => openCall?.(call_id, text));
  element.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    element.click();
  });
  return element;
}
