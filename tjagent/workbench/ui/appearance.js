// The name, and the switches for language and theme, which every screen has.

import { effect } from "@preact/signals-core";
import { html } from "lit-html";
import { language, locale, say, switchLanguage, switchTheme, theme } from "./preferences.js";
import { iconButton } from "./widgets.js";

const LOGO = new URL("../icon.svg", import.meta.url).href;

export function applyAppearance() {
  effect(() => {
    document.documentElement.lang = locale.value;
    document.documentElement.dataset.theme = theme.value;
  });
}

export const brandView = () =>
  html`<h1 class="brand"><img src=${LOGO} alt="" /><span>tjagent</span></h1>`;

export const appearanceView = () =>
  html`<button class="icon-button language" lang=${language.value === "zh" ? "en" : "zh-CN"} @click=${switchLanguage}>
      ${say("中文", "English")}
    </button>
    ${
      theme.value === "dark"
        ? iconButton("sun", say("Light theme", "浅色主题"), switchTheme)
        : iconButton("moon", say("Dark theme", "深色主题"), switchTheme)
    }`;
