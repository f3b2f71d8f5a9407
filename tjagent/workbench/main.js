// Signs in, picks the project, and starts the workbench.

/** @import { Projects } from "wire/server-auth" */
import { computed, signal } from "@preact/signals-core";
import { nothing } from "lit-html";
import { signedOut, signIn } from "./api/auth.js";
import { get } from "./api/client.js";
import { watchHealth } from "./api/health.js";
import { hasStatus } from "./api/http.js";
import { fetched } from "./api/resource.js";
import { entranceView, noProjectView, signInView } from "./entrance.js";
import { startWorkbench } from "./shell.js";
import { address, addressed } from "./ui/address.js";
import { applyAppearance } from "./ui/appearance.js";
import { remembered } from "./ui/preferences.js";
import { forgiveSlips } from "./ui/slips.js";
import { showToasts } from "./ui/toasts.js";
import { byId, mount, whenLoaded } from "./ui/widgets.js";

const lastProject = remembered("project", "");
const codeRefused = signal(false);
const started = signal(false);

const linkCode = () => new URLSearchParams(location.hash.slice(1)).get("code");

async function enter() {
  const code = linkCode();
  if (code) await redeem(code);
  /** @type {Projects} */
  const access = await get("/api/v1/projects");
  const ids = access.projects.map(({ id }) => id);
  const id = addressed("project") ?? (ids.includes(lastProject.value) ? lastProject.value : ids[0]);
  if (ids.includes(id)) {
    address("project", id, false);
    lastProject.value = id;
    startWorkbench(byId("workbench"), access);
    started.value = true;
  }
  return access;
}

/** A spent code is no obstacle to someone who still has the cookie. @param {string} code */
async function redeem(code) {
  try {
    await signIn(code);
  } catch (error) {
    if (!hasStatus(error, 401, 422)) throw error;
    codeRefused.value = true;
  }
  history.replaceState(null, "", location.pathname + location.search);
}

applyAppearance();
showToasts();
forgiveSlips();
watchHealth();
// A link that is opened in this tab changes only the fragment.
addEventListener("hashchange", () => linkCode() && location.reload());

const access = fetched(enter);
const isInside = computed(() => started.value && !signedOut.value);
isInside.subscribe((inside) => document.body.classList.toggle("inside", inside));
mount(byId("entrance"), () => {
  if (isInside.value) return nothing;
  if (signedOut.value) return entranceView(signInView(codeRefused.value));
  return entranceView(whenLoaded(access, ({ projects }) => noProjectView(projects)));
});
