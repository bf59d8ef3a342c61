// The colours of series. A breakdown's value keeps its colour from chart to chart, as far as there are enough.

/** @import { Series } from "./chart.js" */

/** More than these cannot be told apart. The style sheet has a class for each. */
export const COLORS = ["0", "1", "2", "3", "4", "5", "6", "7"];

/** @type {Map<string, string>} By the series' name. */
const given = new Map();

/**
 * @param {Series[]} all No more than there are colours.
 * @returns {Series[]}
 */
export function colored(all) {
  const plain = all.filter((series) => !series.color && !series.isBefore);
  if (plain.length < 2) {
    return all;
  }
  const free = new Set(COLORS);
  // Those that can keep their colour take it first.
  const newcomers = plain.filter(({ name }) => !free.delete(given.get(name) ?? ""));
  const left = [...free];
  for (const { name } of newcomers) {
    given.set(name, left.shift() ?? "0");
  }
  return all.map((series) => (plain.includes(series) ? { ...series, color: given.get(series.name) } : series));
}

/**
 * The class that gives a series its colour.
 * @param {Series} series
 */
export function colorOf({ isBefore, color = "0" }) {
  return isBefore ? "before" : `color-${color}`;
}
