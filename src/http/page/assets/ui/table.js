// Tables, and how a figure is written in one.

import { button, h, name } from "../core/dom.js";
import { count } from "../core/format.js";

/** @import { Child } from "../core/dom.js" */
/** @import { Format } from "../core/format.js" */

/** @typedef {{ title: string, isNumber?: boolean }} Column */

const ROWS_AT_ONCE = 200;
/** A value of more characters gets a row of its own. */
const LONG_FACT = 24;

/**
 * @param {number | null | undefined} value Null is unknown, and undefined has yet to come.
 * @param {Format} format
 * @returns {Child}
 */
export function figure(value, format) {
  if (value === undefined) {
    return "";
  }
  return value === null ? h("span", { class: "unknown" }, "unknown") : format(value);
}

/** @param {string[]} titles */
export function numberColumns(...titles) {
  return titles.map((title) => ({ title, isNumber: true }));
}

/**
 * Adds rows to a table's body a part at a time, and says so while some are left.
 * @template Row
 * @param {HTMLElement} body
 * @param {Row[]} rows
 * @param {(row: Row) => HTMLElement} draw
 */
export function pager(body, rows, draw) {
  const status = h("span", { role: "status" });
  const more = button({}, showMore, "Show more");
  const element = h("p", { class: "pager note", tabindex: -1, hidden: rows.length <= ROWS_AT_ONCE }, status, more);
  let shown = 0;

  function showMore() {
    body.append(...rows.slice(shown, shown + ROWS_AT_ONCE).map(draw));
    shown = Math.min(shown + ROWS_AT_ONCE, rows.length);
    status.textContent = `${count(shown)} of ${count(rows.length)} rows`;
    if (shown === rows.length) {
      element.focus({ preventScroll: true });
      more.remove();
    }
  }

  showMore();
  return element;
}

/**
 * A frame that the keyboard can scroll.
 * @param {string} label
 * @param {HTMLElement} content
 */
export function scroller(label, content) {
  return h("div", { class: "scroller", role: "group", "aria-label": label, tabindex: 0 }, content);
}

/**
 * @template Row
 * @param {string} label
 * @param {Column[]} columns
 * @param {Row[]} rows
 * @param {(row: Row) => Child[]} cellsOf The first heads its row.
 */
export function table(label, columns, rows, cellsOf) {
  const style = (/** @type {number} */ index) => columns[index]?.isNumber && "number";
  const titles = columns.map(({ title }, index) => h("th", { scope: "col", class: style(index) }, name(title)));
  const body = h("tbody");

  /** @param {Row} row */
  function draw(row) {
    const cells = cellsOf(row).map((cell, index) =>
      index === 0 ? h("th", { scope: "row", class: style(0) }, cell) : h("td", { class: style(index) }, cell),
    );
    return h("tr", {}, ...cells);
  }

  const element = h("table", { "aria-label": label }, h("thead", {}, h("tr", {}, ...titles)), body);
  return h("div", {}, scroller(label, element), pager(body, rows, draw));
}

/**
 * Names with their values.
 * @param {[string, Child][]} pairs
 */
export function facts(pairs) {
  const items = pairs.map(([title, value]) => {
    const isLong = typeof value === "string" && value.length > LONG_FACT;
    return h("div", { class: isLong && "long" }, h("dt", {}, title), h("dd", {}, value));
  });
  return h("dl", { class: "facts" }, ...items);
}
