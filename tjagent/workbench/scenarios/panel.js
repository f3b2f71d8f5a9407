// The scenario panel: the changes that are being tried, what they do, and the project's saved scenarios.

/** @import { SavedScenario } from "wire/server-saved" */
/** @import { Simulation } from "wire/simulate_scenario" */
import { html, nothing } from "lit-html";
import { repeat } from "lit-html/directives/repeat.js";
import { hasStatus } from "../api/http.js";
import { onPulse } from "../api/pulse.js";
import { figureView } from "../figures/figure.js";
import { displayUnit, displayValue } from "../project.js";
import { identity, may } from "../rights.js";
import { addressed, followAddress, linkTo } from "../ui/address.js";
import { linkView, openForm } from "../ui/dialog.js";
import { formatInstant } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { panel, showPane } from "../ui/panes.js";
import { say } from "../ui/preferences.js";
import { attempt } from "../ui/toasts.js";
import {
  button,
  callout,
  iconButton,
  mount,
  placeholder,
  submitted,
  whenLoaded,
} from "../ui/widgets.js";
import {
  compareWith,
  deleteScenario,
  draft,
  draftName,
  isUnsaved,
  openScenario,
  outcome,
  saveDraft,
  saved,
  showDraft,
  solving,
  undoChange,
} from "./draft.js";

/** @param {HTMLElement} root */
export function startScenarios(root) {
  panel.subscribe((shown) => shown === "scenarios" && saved.load());
  onPulse(() => panel.peek() === "scenarios" && !document.hidden && saved.refresh());
  followAddress(() => attempt(openAddressed));
  mount(root, () => {
    const startAnew = () => replaceDraft(null);
    return html`<header class="panel-heading">
        <h2>${say("Scenarios", "方案")}</h2>
        ${solving.value ? html`<small class="solving" role="status">${icon("running")}${say("Solving…", "正在求解…")}</small>` : nothing}
        ${may("analysis.run") ? iconButton("plus", say("New scenario", "新建方案"), startAnew) : nothing}
      </header>
      <div class="scroller">${draftView()}${savedView()}</div>`;
  });
}

async function openAddressed() {
  const id = addressed("scenario");
  const isOpen = draft.peek().from?.scenario_id === id;
  if (!id || (isOpen && (outcome.peek() || addressed("pane") !== "scenarios"))) return;
  await Promise.all([saved.load(), identity.ready()]);
  if (isOpen && isUnsaved.peek()) return showDraft();
  const scenario = (await saved.ready()).scenarios.find(({ scenario_id }) => scenario_id === id);
  if (scenario) return replaceDraft(scenario);
  throw new Error(
    say(
      "That scenario has been deleted. Open another from the list.",
      "该方案已被删除。请从列表中打开其他方案。",
    ),
  );
}

/** @param {SavedScenario | null} scenario */
function replaceDraft(scenario) {
  const open = () => attempt(() => openScenario(scenario));
  if (!isUnsaved.value) return open();
  return openForm({
    title: say("Discard the unsaved changes?", "放弃未保存的改动？"),
    content: html`<ul class="bullets">${draft.value.texts.map((text) => html`<li>${say(...text)}</li>`)}</ul>`,
    verb: say("Discard", "放弃"),
    dismiss: say("Keep them", "保留"),
    destructive: true,
    submit: open,
  });
}

function draftView() {
  const { changes, texts, from } = draft.value;
  if (!changes.length) {
    if (!may("analysis.run")) return nothing;
    const how = say(
      "Select a pipe, pump, valve or junction on the map, and choose “Change it in a scenario”. Nothing real is operated.",
      "在地图上选择管段、水泵、阀门或节点，再点“在方案中修改”。不会操作任何真实设备。",
    );
    return placeholder("scenarios", say("Try a change", "试算一项改动"), how);
  }
  const show = () => attempt(() => showDraft().then(() => showPane("map")));
  const undo = (/** @type {number} */ at) =>
    iconButton("undo", say(`Undo: ${say(...texts[at])}`, `撤销：${say(...texts[at])}`), () =>
      attempt(() => undoChange(changes[at])),
    );
  return html`<section class="draft stack" aria-label=${say("This scenario", "当前方案")} aria-busy=${solving.value > 0}>
    <h3>${from?.name ?? say("New scenario", "新方案")} ${isUnsaved.value ? html`<small>${say("not saved", "未保存")}</small>` : nothing}</h3>
    <ol class="change-list">
      ${texts.map((text, at) => html`<li><span>${say(...text)}</span>${may("analysis.run") ? undo(at) : nothing}</li>`)}
    </ol>
    ${outcome.value ? outcomeView(outcome.value) : nothing}
    <div class="actions">${button("map", say("Show on the map", "在地图上显示"), show)}</div>
    ${may("analysis.run") ? savingView() : nothing}
    ${from && !isUnsaved.value ? linkView(linkTo({ pane: "scenarios", scenario: from.scenario_id })) : nothing}
  </section>`;
}

function savingView() {
  const name = draftName();
  const label = say("Name", "名称");
  return html`<form class="actions one-line" @submit=${submitted(() => attempt(() => saveDraft(name.value.trim())))}>
    <input required maxlength="100" pattern=".*\\S.*" aria-label=${label} placeholder=${label} .value=${name.value} @input=${name.take} />
    <button class="button primary">${say("Save for the project", "保存到项目")}</button>
  </form>`;
}

/** @param {Simulation} solved */
function outcomeView({ difference, rows: [lowest], warnings }) {
  const notes = warnings.map((text) => callout("warning", text));
  if (!difference || !lowest) return notes;
  const { unit, factor } = displayUnit("pressure", "m");
  const limit = displayValue(difference.pressure_limit_m, "pressure", "m");
  const impact = difference.customer_impact;
  /** @type {[string, number | undefined, string?][]} */
  const items = [
    [say("Junctions cut off", "断水节点"), difference.cut_off_count],
    [say(`Newly under ${limit}`, `新增低于 ${limit}`), difference.low_pressure_count],
    [say("Households without water", "停水户数"), impact?.households_without_water],
    [say(`Lowest pressure, ${lowest.id}`, `最低压力 ${lowest.id}`), lowest.value * factor, unit],
  ];
  const critical = (impact?.customers ?? [])
    .filter((it) => it.critical)
    .map((it) => it.name || it.id);
  return [
    figureView({
      kind: "metrics",
      title: say("Against the model as it is, over the whole run", "与现状模型相比（全程）"),
      items: items.flatMap(([label, value, unit = null]) =>
        value === undefined ? [] : { label, value, unit },
      ),
    }),
    critical.length
      ? callout(
          "warning",
          `${say("Critical customers affected: ", "受影响的重要用户：")}${critical.join(", ")}`,
        )
      : nothing,
    notes,
  ];
}

function savedView() {
  if (hasStatus(saved.error, 403, 404)) return nothing;
  const title = say("Saved for the project", "项目中已保存的方案");
  return whenLoaded(saved, ({ scenarios }) => {
    if (scenarios.length) {
      return html`<h3 class="list-heading">${title}</h3>
        <ul class="rows" aria-label=${title}>${repeat(scenarios, (it) => it.scenario_id, rowView)}</ul>`;
    }
    return may("analysis.run")
      ? nothing
      : placeholder("scenarios", say("No scenario has been saved yet", "还没有已保存的方案"));
  });
}

/** @param {SavedScenario} scenario */
function rowView(scenario) {
  const { changes, from } = draft.value;
  const isOpen = from?.scenario_id === scenario.scenario_id;
  const isOwn = scenario.user_id === identity.data?.user_id || may("skills.write");
  const compare = () => attempt(() => compareWith(scenario).then(() => showPane("map")));
  return html`<li class="row" aria-current=${isOpen}>
    <button class="row-main" @click=${() => replaceDraft(scenario)}>
      <strong>${scenario.name}</strong>
      <small>${scenario.user_id} · ${formatInstant(scenario.saved_at)}</small>
    </button>
    ${changes.length && (!isOpen || isUnsaved.value) ? button("compare", say("Compare", "对比"), compare) : nothing}
    <span class="row-actions">
      ${isOwn && may("analysis.run") ? iconButton("trash", say("Delete", "删除"), () => confirmDeletion(scenario)) : nothing}
    </span>
  </li>`;
}

/** @param {SavedScenario} scenario */
const confirmDeletion = (scenario) =>
  openForm({
    title: say("Delete the scenario?", "删除此方案？"),
    content: html`<p>${say(`“${scenario.name}” will be gone for everyone in the project.`, `“${scenario.name}”将对项目中的所有人删除。`)}</p>`,
    verb: say("Delete", "删除"),
    destructive: true,
    submit: () => attempt(() => deleteScenario(scenario)),
  });
