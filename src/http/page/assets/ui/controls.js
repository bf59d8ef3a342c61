// Small controls. Those that take a parameter's name read it from the address, and write it there.

import * as address from "../core/address.js";
import { button, form, h, name } from "../core/dom.js";
import { icon } from "./icons.js";

/** @import { Child } from "../core/dom.js" */
/** @typedef {[value: string, label: string][]} Options */

/**
 * @param {string} label
 * @param {Options} options
 * @param {string} current
 * @param {(value: string) => void} pick
 */
export function select(label, options, current, pick) {
  const all = options.some(([value]) => value === current) ? options : [...options, [current, current]];
  const items = all.map(([value, text]) => h("option", { value, selected: value === current }, text));
  const element = h("select", { "data-key": label, "aria-label": label }, ...items);
  element.addEventListener("change", () => pick(element.value));
  return h("label", { class: "control select" }, h("span", { class: "label" }, label), element, icon("down"));
}

/**
 * @param {string} label
 * @param {string} parameter
 * @param {Options} options
 * @param {string} fallback What stands where the address has no value.
 */
export function addressSelect(label, parameter, options, fallback = "") {
  const pick = (/** @type {string} */ value) => address.go({ [parameter]: value === fallback ? null : value });
  return select(label, options, address.get(parameter) || fallback, pick);
}

/**
 * How many rows of a ranking to show.
 * @param {string} parameter
 */
export function topSelect(parameter) {
  return addressSelect(
    "Show",
    parameter,
    ["10", "100", "1000"].map((limit) => [limit, `Top ${limit}`]),
    "10",
  );
}

/**
 * The option that the address names, or else the first.
 * @template {string} Value
 * @param {string} parameter
 * @param {readonly [Value, ...Value[]]} values
 */
export function chosen(parameter, values) {
  return values.find((value) => value === address.get(parameter)) ?? values[0];
}

/**
 * A few options side by side. The first is the default.
 * @param {string} label
 * @param {string} parameter
 * @param {Options} options
 */
export function toggles(label, parameter, options) {
  const current = options.find(([value]) => value === address.get(parameter)) ?? options[0];
  const buttons = options.map((option) => {
    const [value, text] = option;
    const attributes = { "aria-pressed": String(option === current), "data-key": `${parameter}-${value}` };
    return button(attributes, () => address.go({ [parameter]: option === options[0] ? null : value }), text);
  });
  return h("div", { class: "toggles", role: "group", "aria-label": label }, ...buttons);
}

/**
 * Something that was added, and can be taken away.
 * @param {string} text
 * @param {() => void} remove
 * @param {string} nextKey The control that gets the focus afterwards.
 */
export function chip(text, remove, nextKey) {
  const attributes = { class: "bare", "aria-label": `Remove ${text}`, "data-next-key": nextKey };
  return h("span", { class: "chip" }, name(text), button(attributes, remove, icon("close")));
}

/**
 * The text of a segment or a funnel. Enter applies it.
 * @param {{ label: string, text: string, example: string, action: string, apply: (text: string) => void }} options
 */
export function textEditor({ label, text, example, action, apply }) {
  const area = h(
    "textarea",
    {
      rows: 2,
      placeholder: example,
      spellcheck: "false",
      autocapitalize: "off",
      "data-key": label,
      "data-first": true,
    },
    text,
  );
  area.setSelectionRange(text.length, text.length);
  const submit = h("button", { class: "primary", "data-key": `${label}-apply` }, action);
  const element = form({ class: "editor" }, () => apply(area.value.trim()), field(label, area), submit);
  area.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing) {
      event.preventDefault();
      element.requestSubmit();
    }
  });
  return element;
}

/**
 * @param {string} label
 * @param {HTMLElement} input
 */
export function field(label, input) {
  input.setAttribute("aria-label", label);
  return h("label", { class: "field" }, label, input);
}

/** @param {Child[]} controls */
export function row(...controls) {
  return h("div", { class: "row" }, ...controls);
}
