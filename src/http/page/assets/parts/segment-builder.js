// Builds a segment by picking: each condition is added to the text, which can also be typed.

import * as address from "../core/address.js";
import { button, fill, form, h, keepingFocus } from "../core/dom.js";
import { allOf, quote, readCondition, split, writeArguments, writeDays } from "../core/language.js";
import * as choices from "../ui/choices.js";
import { chip, row, select, textEditor } from "../ui/controls.js";
import { icon } from "../ui/icons.js";
import { addPicker, valuePicker } from "../ui/picker.js";

/** @import { Child } from "../core/dom.js" */
/** @import { Scene } from "../core/scene.js" */
/** @import { Options } from "../ui/controls.js" */

/**
 * The condition that is being put together.
 * @typedef {object} Draft
 * @property {string} join
 * @property {string} kind
 * @property {string} event
 * @property {string[]} where
 * @property {string} range
 * @property {string} days
 * @property {string} name A flag, or the value of a trait.
 */

/** @param {Scene} scene */
function kinds({ catalog }) {
  /** @type {Options} */
  const options = [
    ["did", "Did an event"],
    ["at_least", "Did it on several days"],
    ["active", "Were active"],
    ["new", "Were new"],
  ];
  if (catalog.flags.length > 0) {
    options.push(["flag", "Have a flag"]);
  }
  for (const trait of catalog.traits ?? []) {
    options.push([`trait:${trait}`, `Have the trait ${trait}`]);
  }
  return options;
}

/**
 * @param {Scene} scene
 * @returns {Options}
 */
function ranges({ range, catalog }) {
  return [
    [range ? writeDays(range) : "today", "In the range above"],
    ["-6d..today", "In the last 7 days"],
    ["-29d..today", "In the last 30 days"],
    ["-89d..today", "In the last 90 days"],
    [`${catalog.from}..today`, "Ever"],
  ];
}

/** @param {Draft} draft */
function writeTerm({ kind, event, where, range, days, name }) {
  const matching = writeArguments(event, range, where.map(readCondition));
  switch (kind) {
    case "did":
      return `did(${matching})`;
    case "at_least":
      return `at_least(${days}, ${matching})`;
    case "active":
    case "new":
      return `${kind}(${range})`;
    case "flag":
      return `flag(${quote(name)})`;
    default:
      return `trait(${quote(readCondition(kind)[1])}=${quote(name)})`;
  }
}

/**
 * @param {string} text
 * @param {Draft} draft
 */
function withTerm(text, draft) {
  const term = draft.join.endsWith("not") ? `not ${writeTerm(draft)}` : writeTerm(draft);
  return draft.join.startsWith("or") ? `${text} or ${term}` : allOf(text, term);
}

/**
 * The controls that the draft's kind needs.
 * @param {Scene} scene
 * @param {Draft} draft
 * @param {(changes: Partial<Draft>) => void} change
 * @returns {Child[]}
 */
function details(scene, draft, change) {
  const { kind, where } = draft;
  const naming = { current: draft.name, fallback: "Choose", pick: (/** @type {string} */ name) => change({ name }) };
  if (kind === "flag") {
    return [valuePicker({ label: "Flag", choices: () => scene.catalog.flags.map(choices.plain), ...naming })];
  }
  if (kind.startsWith("trait:")) {
    const values = () => choices.traitValues(scene, readCondition(kind)[1]);
    return [valuePicker({ label: "Value", choices: () => [], later: values, typed: choices.plain, ...naming })];
  }
  const when = select("When", ranges(scene), draft.range, (range) => change({ range }));
  if (kind === "active" || kind === "new") {
    return [when];
  }
  const days = h("input", { type: "number", min: 1, required: true, value: draft.days });
  days.addEventListener("input", () => {
    draft.days = days.value;
  });
  const remove = (/** @type {string} */ each) => change({ where: where.filter((other) => other !== each) });
  return [
    valuePicker({
      label: "Which",
      current: draft.event,
      fallback: "Any event",
      choices: () => choices.events(scene),
      pick: (event) => change({ event }),
    }),
    kind === "at_least" && h("label", { class: "control" }, h("span", { class: "label" }, "Days, at least"), days),
    when,
    ...where.map((each) => chip(readCondition(each).join(": "), () => remove(each), "Where")),
    addPicker({
      label: "Where",
      choices: () => choices.conditions(scene),
      pick: (each) => change({ where: [...where, each] }),
    }),
  ];
}

/**
 * @param {Scene} scene
 * @param {string} text
 */
function conditionForm(scene, text) {
  /** @type {Options} */
  const joins = [
    ["and", text ? "and" : "Those who"],
    ["and not", text ? "and not" : "All but those who"],
  ];
  if (text) {
    joins.push(["or", "or"]);
  }
  /** @type {Draft} */
  const draft = {
    join: "and",
    kind: "did",
    event: "",
    where: [],
    range: ranges(scene)[0]?.[0] ?? "",
    days: "3",
    name: "",
  };
  const element = form({ class: "row draft" }, () => address.go({ q: withTerm(text, draft) }));

  /** @param {Partial<Draft>} changes */
  function change(changes) {
    Object.assign(draft, changes);
    const lacksName = (draft.kind === "flag" || draft.kind.startsWith("trait:")) && draft.name === "";
    keepingFocus(() =>
      fill(
        element,
        select(text ? "Join with" : "Take", joins, draft.join, (join) => change({ join })),
        select("Condition", kinds(scene), draft.kind, (kind) => change({ kind, name: "" })),
        ...details(scene, draft, change),
        h("button", { disabled: lacksName, "data-key": "add-condition" }, "Add"),
      ),
    );
  }

  change({});
  return element;
}

/** @param {string} text */
function termList(text) {
  const terms = split(text, ["and", "or", "xor"]);
  const items = terms.map((term) => {
    function remove() {
      const rest = terms.filter((other) => other !== term);
      address.go({
        q: rest.map((each, index) => (index === 0 ? each.text : `${each.keyword} ${each.text}`)).join(" "),
      });
    }
    const removing = { class: "bare", "aria-label": `Remove ${term.text}`, "data-next-key": "add-condition" };
    const keyword = h("span", { class: "keyword" }, term.keyword);
    return h("li", {}, keyword, row(h("code", {}, term.text)), button(removing, remove, icon("close")));
  });
  return h("ol", { class: "terms" }, ...items);
}

/** @param {Scene} scene */
export function segmentBuilder(scene) {
  const text = address.get("q").trim();
  return h(
    "section",
    { id: "builder", class: "card builder", "aria-label": "Conditions" },
    h("h2", {}, "Conditions"),
    text !== "" && termList(text),
    conditionForm(scene, text),
    textEditor({
      label: "The segment as text",
      text,
      example: "new(-29d..today) and not did(purchase)",
      action: "Count",
      apply: (q) => address.go({ q }),
    }),
  );
}
