// A range's months, with some days marked.

import { addDays, addWindows, placeInWeek, WEEKDAYS, windowDays, windowStart } from "../core/dates.js";
import { h } from "../core/dom.js";
import { capital, month } from "../core/format.js";

/** @import { Days } from "../core/dates.js" */
/** @import { Scene } from "../core/scene.js" */

const MOST_MONTHS = 24;

/**
 * @param {Scene} scene
 * @param {string} first
 * @param {Days} range
 * @param {Set<string>} marked
 */
function monthTable({ catalog, today }, first, range, marked) {
  const start = WEEKDAYS.indexOf(catalog.week_start);
  const weekdays = [...WEEKDAYS.slice(start), ...WEEKDAYS.slice(0, start)].map(capital);
  const titles = weekdays.map((weekday) => h("th", { scope: "col", abbr: weekday }, weekday.slice(0, 2)));
  const { last } = windowDays(first, "month");
  const body = h("tbody");
  for (let week = addDays(first, -placeInWeek(first, catalog.week_start)); week <= last; week = addDays(week, 7)) {
    const row = body.insertRow();
    for (const place of weekdays.keys()) {
      const day = addDays(week, place);
      const number = String(Number(day.slice(8)));
      if (day < first || day > last) {
        row.append(h("td"));
      } else if (marked.has(day)) {
        row.append(h("td", { class: "on", "data-day": day }, number, h("span", { class: "unseen" }, " active")));
      } else {
        row.append(h("td", { class: day >= range.first && day <= range.last && day <= today && "off" }, number));
      }
    }
  }
  return h("table", { class: "month" }, h("caption", {}, month(first)), h("thead", {}, h("tr", {}, ...titles)), body);
}

/**
 * @param {Scene} scene
 * @param {Days} range
 * @param {string[]} days
 */
export function calendar(scene, range, days) {
  const marked = new Set(days);
  const months = [];
  let first = windowStart(range.last, "month", scene.catalog.week_start);
  while (windowDays(first, "month").last >= range.first && months.length < MOST_MONTHS) {
    months.unshift(monthTable(scene, first, range, marked));
    first = addWindows(first, "month", -1);
  }
  const isCut = windowDays(first, "month").last >= range.first;
  const note = isCut && h("p", { class: "note" }, `The last ${MOST_MONTHS} months. The table has every day.`);
  return h("div", {}, h("div", { class: "months" }, ...months), note);
}
