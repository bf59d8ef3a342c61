// The averages of cohorts, as curves over their age.

import { capital } from "../core/format.js";
import { BEFORE, byValue } from "./series.js";

/** @import { Cohorts, Figure } from "../core/answers.js" */
/** @import { Format } from "../core/format.js" */
/** @import { Scene } from "../core/scene.js" */
/** @import { Chart, Series } from "./chart.js" */

/**
 * An age that no cohort has lived through has no average, and is left blank.
 * @param {Figure[]} averages
 */
function reached(averages) {
  return averages.map((average) => average ?? undefined);
}

/**
 * @param {Scene} scene
 * @param {{ title: string, answer: Cohorts<{}>, before: Cohorts<{}> | null, write: Format, writeTick: Format }} options
 * @returns {Chart}
 */
export function curves(scene, { title, answer, before, write, writeTick }) {
  const unit = capital(scene.period);
  const averages = new Map(Object.entries(answer.averages ?? {}));
  /** @type {Series[]} */
  const series = [];
  for (const [value, rows] of byValue(answer.rows, (row) => row.size)) {
    if (rows.some((row) => row.size !== 0)) {
      series.push({ name: value || title, values: reached(averages.get(value) ?? answer.average) });
    }
  }
  if (before) {
    series.push({ name: BEFORE, values: reached(before.average), isBefore: true });
  }
  const labels = answer.columns.map((ages, column) => ({
    long: `${unit} ${ages}`,
    short: `${unit} ${ages}`,
    isToCome: answer.average[column] === null && answer.rows.every((row) => column >= row.ended),
  }));
  // Where a cohort has lived through it, the missing average is unknown.
  for (const { values, isBefore } of series) {
    for (const column of labels.keys()) {
      if (
        !isBefore &&
        answer.average[column] === null &&
        answer.rows.some((row) => row.size !== 0 && column < row.ended)
      ) {
        values[column] = null;
      }
    }
  }
  return { title, kind: "lines", axis: "Age", labels, series, write, writeTick };
}
