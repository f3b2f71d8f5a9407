// On an element's card: adds a change of that element to the scenario that is being built.

/** @import { Element, Kind } from "../map/network.js" */
/** @import { Change } from "./draft.js" */
import { signal } from "@preact/signals-core";
import { html, nothing } from "lit-html";
import { keyed } from "lit-html/directives/keyed.js";
import { network } from "../map/state.js";
import { displayUnit } from "../project.js";
import { may } from "../rights.js";
import { withUnit } from "../ui/format.js";
import { isNarrow, showPane } from "../ui/panes.js";
import { say } from "../ui/preferences.js";
import { attempt } from "../ui/toasts.js";
import { button, disclosure, inputValue, submitted } from "../ui/widgets.js";
import { addChange, draft } from "./draft.js";

/** @type {Kind[]} */
const LINKS = ["pipe", "pump", "valve", "shutoff_valve"];
/** @type {Kind[]} */
const NODES = ["junction", "tank", "reservoir"];

/**
 * With the name, the metric and the API's unit of its number, if it has one.
 * @type {Record<string, { of: Kind[], name: [string, string], number?: [string, string, string, string] }>}
 */
const CHANGES = {
  close_link: { of: LINKS, name: ["Close it", "关闭"] },
  open_link: { of: LINKS, name: ["Hold it open", "保持开启"] },
  set_diameter: {
    of: ["pipe"],
    name: ["Change its diameter", "更改管径"],
    number: ["Diameter", "管径", "diameter", "mm"],
  },
  pump_speed: {
    of: ["pump"],
    name: ["Change its speed", "更改转速"],
    number: ["Speed", "转速", "speed", "%"],
  },
  valve_setting: {
    of: ["valve"],
    name: ["Change its setting", "更改设定值"],
    number: ["Setting", "设定值", "pressure", "m"],
  },
  add_demand: {
    of: ["junction"],
    name: ["Add a demand", "增加用水"],
    number: ["Flow", "流量", "flow", "L/s"],
  },
  scale_demand: {
    of: ["junction"],
    name: ["Scale its demand", "按比例调整用水量"],
    number: ["Demand", "用水量", "demand", "%"],
  },
  leak: {
    of: ["junction", "pipe"],
    name: ["Add a leak", "增加漏点"],
    number: ["Flow", "流量", "flow", "L/s"],
  },
  tank_level: {
    of: ["tank"],
    name: ["Set its level", "设定液位"],
    number: ["Level", "液位", "level", "m"],
  },
  source_head: {
    of: ["reservoir"],
    name: ["Set its head", "设定水头"],
    number: ["Head", "水头", "head", "m"],
  },
  add_pipe: {
    of: NODES,
    name: ["Lay a new pipe", "新建管道"],
    number: ["Diameter", "管径", "diameter", "mm"],
  },
};

const chosen = signal("");
/** A new pipe is begun on one node's card, and ended on another's. */
const pipeStart = signal(/** @type {string | null} */ (null));

/** @param {Element} element */
export function changeFormView(element) {
  const types = Object.keys(CHANGES).filter((type) => CHANGES[type].of.includes(element.kind));
  if (!types.length || !may("analysis.run")) return nothing;
  const type = types.includes(chosen.value) ? chosen.value : types[0];
  const choose = (/** @type {Event} */ event) => {
    chosen.value = inputValue(event);
    pipeStart.value = null;
  };
  const start = pipeStart.value === element.id ? null : pipeStart.value;
  const onSubmit = submitted((fields) =>
    attempt(async () => {
      await addChange(changeOf(element, type, fields));
      pipeStart.value = null;
      if (!isNarrow.value) showPane("scenarios");
    }),
  );
  const form = html`<form class="change-form" @submit=${onSubmit}>
    <select aria-label=${say("Change", "改动")} @change=${choose}>
      ${types.map((it) => html`<option value=${it} .selected=${it === type}>${say(...CHANGES[it].name)}</option>`)}
    </select>
    ${type === "add_pipe" && !start ? pipeStartView(element) : keyed(type, fieldsView(element, type, start))}
  </form>`;
  const count = draft.value.changes.length;
  const title = say("Change it in a scenario", "在方案中修改") + (count ? ` · ${count}` : "");
  return disclosure(title, form, type === "add_pipe" && pipeStart.value !== null);
}

/** @param {Element} element */
function pipeStartView({ id }) {
  if (pipeStart.value === id) {
    return html`<p role="status">${say("Now select the node at its other end.", "请再选择另一端的节点。")}</p>`;
  }
  return button("plus", say("Begin it here", "以此为起点"), () => {
    pipeStart.value = id;
  });
}

/** @param {Element} element @param {string} type @param {string | null} start */
function fieldsView(element, type, start) {
  const number = CHANGES[type].number;
  /** @param {string} name @param {string} label @param {boolean} isRequired */
  const field = (name, label, isRequired) =>
    html`<label class="field">${label}<input name=${name} type="number" step="any" min=${type === "source_head" ? nothing : 0} ?required=${isRequired} /></label>`;
  const hours = [
    field("from_hour", say("From hour (optional)", "起始小时（选填）"), false),
    type === "tank_level"
      ? nothing
      : field("to_hour", say("To hour (optional)", "结束小时（选填）"), false),
  ];
  // Only a map that is on Earth can measure it.
  const isMeasured = Boolean(network.data?.geographic);
  const length = isMeasured
    ? say("Length, if not straight", "长度（默认直线）")
    : say("Length", "长度");
  return html`${start ? html`<p>${say(`Between ${start} and ${element.id}`, `连接 ${start} 与 ${element.id}`)}</p>` : nothing}
    ${number ? field("value", withUnit(say(number[0], number[1]), unitOf(element, type)), true) : nothing}
    ${type === "add_pipe" ? field("length_m", withUnit(length, displayUnit("length", "m").unit), !isMeasured) : hours}
    <button class="button primary">${say("Add to the scenario", "加入方案")}</button>`;
}

/** @param {Element} element @param {string} type */
function unitOf({ properties }, type) {
  const [, , metric = "", usual = ""] = CHANGES[type].number ?? [];
  return displayUnit(metric, type === "valve_setting" ? (properties.setting_unit ?? "") : usual)
    .unit;
}

/** @param {Element} element @param {string} type @param {FormData} fields @returns {Change} */
function changeOf(element, type, fields) {
  /** @type {Record<string, string>} */
  const units = { value: unitOf(element, type), length_m: displayUnit("length", "m").unit };
  const given = [...fields].filter(([, typed]) => typed !== "");
  /** @type {Change} */
  const change = { type, id: element.id, ...(type === "leak" && { on: element.kind }) };
  for (const [name, typed] of given)
    change[name] = units[name] ? `${typed} ${units[name]}` : Number(typed);
  if (type !== "add_pipe") return change;
  const [from_node, to_node] = [pipeStart.value, element.id];
  return { ...change, id: `${from_node}~${to_node}`, from_node, to_node };
}
