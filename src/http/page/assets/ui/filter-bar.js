// The one bar of filters above every view.

import * as address from "../core/address.js";
import { PERIODS } from "../core/dates.js";
import { button, h, name } from "../core/dom.js";
import * as format from "../core/format.js";
import { readCondition } from "../core/language.js";
import * as choices from "./choices.js";
import { addressSelect, chip, row, textEditor } from "./controls.js";
import { icon } from "./icons.js";
import { addPicker, valuePicker } from "./picker.js";
import { popover } from "./popover.js";
import { rangePicker } from "./range-picker.js";

/** @import { Scene } from "../core/scene.js" */
/** @import { Options } from "./controls.js" */

function segmentControl() {
  const current = address.get("segment");

  /** @param {() => void} close */
  function content(close) {
    /** @param {string} segment */
    function apply(segment) {
      close();
      address.go({ segment });
    }
    const example = "did(purchase, -29d..today)";
    const builder = address.link({ view: "segments", q: current || address.get("q"), segment: null });
    return [
      textEditor({ label: "Only those in this segment", text: current, example, action: "Apply", apply }),
      row(
        h("a", { href: builder }, "Build it by picking"),
        current !== "" && button({ class: "quiet" }, () => apply(""), "Remove"),
      ),
    ];
  }

  return popover({
    title: "Segment",
    attributes: { class: current ? "control chosen" : "control", "data-key": "segment" },
    face: [h("span", { class: "label" }, "Segment"), " ", name(current || "Everybody"), icon("down")],
    content,
  });
}

/** @param {Scene} scene */
function conditionControls(scene) {
  const all = address.getAll("where");
  const chips = all.map((where) => {
    const remove = () => address.go({ where: all.filter((other) => other !== where) });
    return chip(readCondition(where).join(": "), remove, "Filter");
  });
  const add = addPicker({
    label: "Filter",
    choices: () => choices.conditions(scene).filter((choice) => !all.includes(choice.value)),
    pick: (where) => address.go({ where: [...all, where] }),
  });
  return [...chips, add];
}

/** @param {Scene} scene */
function whoControl({ catalog }) {
  /** @type {Options} */
  const options = [
    ["users", "Users"],
    ["people", "People, with guests"],
  ];
  return addressSelect("Count", "who", catalog.who ? options : [["", "As configured"], ...options], catalog.who);
}

/** @param {Scene} scene */
function compareControl({ before }) {
  const isOn = address.get("compare") !== "";
  const attributes = {
    class: isOn ? "control chosen" : "control",
    "aria-pressed": String(isOn),
    "data-key": "compare",
  };
  const face = before ? `Compared with ${format.days(before)}` : "Compare";
  return button(attributes, () => address.go({ compare: isOn ? null : "previous" }), face);
}

/** @param {Scene} scene */
export function filterBar(scene) {
  /** @type {Options} */
  const periods = PERIODS.map((period) => [period, format.capital(period)]);
  const event = valuePicker({
    label: "Event",
    current: address.get("event"),
    fallback: "Any",
    choices: () => choices.events(scene),
    pick: (value) => address.go({ event: value }),
  });
  const breakdown = valuePicker({
    label: "Breakdown",
    current: address.get("by").replace(/^trait:/, ""),
    fallback: "None",
    choices: () => choices.breakdowns(scene),
    pick: (by) => address.go({ by }),
  });
  const narrowing = ["event", "where", "segment", "by"];
  const clear = () => address.go(Object.fromEntries(narrowing.map((each) => [each, null])));
  return h(
    "section",
    { id: "filters", "aria-label": "Filters" },
    row(
      rangePicker(scene),
      !scene.view.countsDays && addressSelect("Period", "period", periods, "day"),
      whoControl(scene),
      compareControl(scene),
    ),
    row(
      event,
      segmentControl(),
      breakdown,
      ...conditionControls(scene),
      narrowing.some(address.get) && button({ class: "quiet", "data-next-key": "Filter" }, clear, "Clear"),
    ),
  );
}
