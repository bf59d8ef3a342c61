// Arranges an answer's rows as a chart's labels and series.

import { capital, compact, count, windowName } from "../core/format.js";
import { isToCome } from "../core/scene.js";
import { blank } from "../ui/notices.js";
import { chart, chartTable } from "./chart.js";

/** @import { Figure, WindowRow } from "../core/answers.js" */
/** @import { Format } from "../core/format.js" */
/** @import { Scene } from "../core/scene.js" */
/** @import { Chart, Series } from "./chart.js" */

export const BEFORE = "Period before";

/**
 * A breakdown's rows by value, the largest first. Rows without a value are under `""`.
 * @template {{ value?: string }} Row
 * @param {Row[]} rows
 * @param {(row: Row) => Figure | undefined} size
 * @returns {[string, Row[]][]}
 */
export function byValue(rows, size) {
  const groups = [...Map.groupBy(rows, (row) => row.value ?? "")];
  const sizes = new Map();
  for (const row of rows) {
    sizes.set(row.value ?? "", (sizes.get(row.value ?? "") ?? 0) + Math.abs(size(row) ?? 0));
  }
  return groups.sort(([a], [b]) => sizes.get(b) - sizes.get(a));
}

/**
 * The windows of some rows, in order, and how to line a figure up with them.
 * @template {WindowRow} Row
 * @param {Scene} scene
 * @param {Row[]} rows
 */
export function timeAxis(scene, rows) {
  const windows = [...new Map(rows.map((row) => [row.window, row.complete]))];
  const labels = windows.map(([window, complete]) => {
    const toCome = isToCome(scene, window);
    return { ...windowName(window, scene.period), isToCome: toCome, isUnfinished: !complete && !toCome };
  });

  /**
   * @param {Row[]} own
   * @param {(row: Row) => Figure | undefined} pick
   */
  function valuesOf(own, pick) {
    const known = new Map(own.map((row) => [row.window, pick(row)]));
    return windows.map(([window], index) => (labels[index]?.isToCome ? undefined : known.get(window)));
  }

  return { axis: capital(scene.period), labels, valuesOf };
}

/**
 * One figure over time: a series for each value of a breakdown, or else one, with the period before.
 * @template {WindowRow} Row
 * @param {Scene} scene
 * @param {object} options
 * @param {string} options.title
 * @param {Row[]} options.rows
 * @param {Row[] | undefined} options.before
 * @param {(row: Row) => Figure | undefined} options.pick
 * @param {(row: Row) => Figure | undefined} [options.size] What orders a breakdown, if not the figure itself.
 * @param {Format} [options.write]
 * @param {Format} [options.writeTick]
 * @param {Chart["kind"]} [options.kind]
 * @returns {Chart}
 */
export function overTime(scene, options) {
  const { title, rows, before, pick, size = pick, write = count, writeTick = compact, kind = "lines" } = options;
  const { axis, labels, valuesOf } = timeAxis(scene, rows);
  /** @type {Series[]} */
  const series = byValue(rows, size).map(([value, own]) => ({ name: value || title, values: valuesOf(own, pick) }));
  if (before) {
    const lined = before.slice(0, labels.length);
    const names = lined.map((row) => windowName(row.window, scene.period).long);
    series.push({ name: BEFORE, names, values: lined.map(pick), isBefore: true });
  }
  return { title, kind, axis, labels, series, write, writeTick };
}

export function nobody() {
  return blank("Nothing in these days", "Choose a longer range, or take a filter away.");
}

/**
 * A card's `draw` and `table`, from one description of its chart.
 * @template {unknown[]} Arguments
 * @param {(...all: Arguments) => Chart} describe
 */
export function charted(describe) {
  /** @param {(whole: Chart) => HTMLElement} draw */
  function unlessEmpty(draw) {
    return (/** @type {Arguments} */ ...all) => {
      const whole = describe(...all);
      if (whole.series.length === 0) {
        return nobody();
      }
      return whole.labels.length > 0 ? draw(whole) : blank("Too early to tell", "Choose a range that starts earlier.");
    };
  }
  return { draw: unlessEmpty(chart), table: unlessEmpty(chartTable) };
}
