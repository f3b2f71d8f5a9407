// What shows before the workbench does: signing in, and what can go wrong on the way.

import { html, nothing } from "lit-html";
import { appearanceView, brandView } from "./ui/appearance.js";
import { say } from "./ui/preferences.js";
import { callout, placeholder, submitted } from "./ui/widgets.js";

/** @param {unknown} content */
export const entranceView = (content) =>
  html`<header>${appearanceView()}</header>
    <div class="entrance-card">${brandView()}${content}</div>`;

/** @param {boolean} wasRefused Whether the page was opened with a code that did not work. */
export function signInView(wasRefused) {
  // A link may name the service by another address than this browser reaches it by.
  const useLink = submitted((fields) => {
    location.hash = `code=${String(fields.get("link")).trim().split("code=").at(-1)}`;
  });
  const refusal = say(
    "That link has been used already, or has expired.",
    "该链接已被使用或已过期。",
  );
  return html`<h2>${say("Sign in with your link", "使用登录链接进入")}</h2>
    ${wasRefused ? callout("warning", refusal) : nothing}
    <p>
      ${say(
        "The service prints a one-time link when it starts. Whoever runs it can make you another:",
        "服务启动时会打印一个一次性登录链接。管理员也可以用下面的命令为你生成：",
      )}
    </p>
    <pre>tjagent user link NAME</pre>
    <form class="actions" @submit=${useLink}>
      <input name="link" required autocomplete="off" spellcheck="false"
        aria-label=${say("Sign-in link", "登录链接")} placeholder=${say("Paste the link", "粘贴登录链接")} />
      <button class="button primary">${say("Sign in", "登录")}</button>
    </form>`;
}

/** @param {{ id: string, name: string }[]} projects Those that the user may open instead. */
export const noProjectView = (projects) =>
  placeholder(
    "map",
    projects.length
      ? say("You have no such project", "找不到此项目")
      : say("You have no project yet", "你还没有可用的项目"),
    projects.length
      ? projects.map(
          ({ id, name }) => html`<p><a href="/?project=${encodeURIComponent(id)}">${name}</a></p>`,
        )
      : say("Ask whoever runs the service to give you one.", "请联系管理员为你分配项目。"),
  );
