// Turns the address's `from` and `to` into days, once, so that every part of a view asks about the same ones.

import { addDays, addWindows, countDays, EARLIEST, later, readDays, windowDays, windowStart } from "./dates.js";

/** @import { Catalog } from "./answers.js" */
/** @import { Days, Period } from "./dates.js" */

/** As in the API. */
const DEFAULT_WINDOWS = 30;

/**
 * @param {string} last
 * @param {Period} period
 * @param {Catalog} catalog
 */
function defaultFirst(last, period, catalog) {
  if (period === "hour") {
    return addDays(last, -1);
  }
  const first = addWindows(windowStart(last, period, catalog.week_start), period, 1 - DEFAULT_WINDOWS);
  // Thirty years of nothing would squeeze the data into a corner.
  if (period !== "day" && catalog.from && catalog.from <= last) {
    return later(first, catalog.from);
  }
  return first;
}

/**
 * The whole windows that the bounds touch. Null if they make no range, which is left to the API to explain.
 * @param {{ from: string, to: string, period: Period, today: string, catalog: Catalog }} choice
 * @returns {Days | null}
 */
export function resolveRange({ from, to, period, today, catalog }) {
  const start = from ? readDays(from, today)?.first : "";
  let end = to ? readDays(to, today)?.last : (catalog.to ?? today);
  if (start === undefined || end === undefined) {
    return null;
  }
  if (!to && start > end) {
    end = later(start, today);
  }
  if (start > end) {
    return null;
  }
  const first = windowStart(start || defaultFirst(end, period, catalog), period, catalog.week_start);
  const { last } = windowDays(windowStart(end, period, catalog.week_start), period);
  return { first: later(first, EARLIEST), last };
}

/**
 * As many windows again, ending where the range begins.
 * @param {Days} range
 * @param {Period} period
 * @returns {Days}
 */
export function rangeBefore(range, period) {
  const last = addDays(range.first, -1);
  if (period !== "month" && period !== "year") {
    return { first: addDays(range.first, -countDays(range)), last };
  }
  let count = 1;
  while (addWindows(range.first, period, count) <= range.last) {
    count += 1;
  }
  return { first: addWindows(range.first, period, -count), last };
}
