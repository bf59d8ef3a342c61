// Chooses the days: a preset, which moves on with the calendar, or two dates.

import * as address from "../core/address.js";
import { addDays, readDays } from "../core/dates.js";
import { button, form, h, name } from "../core/dom.js";
import * as format from "../core/format.js";
import { field } from "./controls.js";
import { icon } from "./icons.js";
import { popover } from "./popover.js";

/** @import { Scene } from "../core/scene.js" */

/**
 * @param {Scene} scene
 * @returns {[label: string, from: string, to: string][]}
 */
function presets({ today, catalog }) {
  const month = today.slice(0, 7);
  const lastMonth = addDays(`${month}-01`, -1).slice(0, 7);
  return [
    ["Latest data", "", ""],
    ["Today", "today", "today"],
    ["Yesterday", "yesterday", "yesterday"],
    ["Last 7 days", "-6d", "today"],
    ["Last 30 days", "-29d", "today"],
    ["Last 90 days", "-89d", "today"],
    ["This month", month, month],
    ["Last month", lastMonth, lastMonth],
    ["This year", today.slice(0, 4), "today"],
    ["All time", catalog.from ?? "", ""],
  ];
}

/**
 * @param {Scene} scene
 * @param {() => void} close
 */
function panel(scene, close) {
  /**
   * @param {string} from
   * @param {string} to
   */
  function choose(from, to) {
    close();
    address.go({ from, to });
  }

  const buttons = presets(scene).map(([label, from, to]) => {
    const isCurrent = from === address.get("from") && to === address.get("to");
    const attributes = { class: "quiet", "aria-pressed": String(isCurrent), "data-first": isCurrent };
    return button(attributes, () => choose(from, to), label);
  });
  const first = readDays(address.get("from"), scene.today)?.first ?? scene.range?.first;
  const last = readDays(address.get("to"), scene.today)?.last ?? scene.range?.last;
  const from = h("input", { type: "date", value: first, required: true });
  const to = h("input", { type: "date", value: last, required: true, min: first });
  from.addEventListener("input", () => to.setAttribute("min", from.value));
  const apply = h("button", { class: "primary" }, "Apply");
  return [
    h("div", { class: "presets" }, ...buttons),
    form({ class: "dates" }, () => choose(from.value, to.value), field("From", from), field("To", to), apply),
    h("p", { class: "note" }, `Days are those of ${scene.catalog.timezone}. A week, month or year is taken whole.`),
  ];
}

/** @param {Scene} scene */
export function rangePicker(scene) {
  const text = scene.range ? format.days(scene.range) : `${address.get("from")} – ${address.get("to")}`;
  return popover({
    title: "Range",
    attributes: { class: "control", "data-key": "range" },
    face: [icon("calendar"), h("span", { class: "unseen" }, "Range "), name(text), icon("down")],
    content: (close) => panel(scene, close),
  });
}
