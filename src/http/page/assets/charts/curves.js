// The averages of cohorts, as curves over their age.

import { capital } from "../core/format.js";
import { BEFORE, byValue } from "./series.js";

/** @import { Cohorts } from "../core/answers.js" */
/** @import { Format } from "../core/format.js" */
/** @import { Scene } from "../core/scene.js" */
/** @import { Chart, Series } from "./chart.js" */

/**
 * A missing average is unknown if a cohort has lived through that age, and otherwise left blank.
 * @param {Cohorts<{}>["average"]} averages
 * @param {Cohorts<{}>["rows"]} cohorts
 */
function valuesOf(averages, cohorts) {
  const isLived = (/** @type {number} */ column) => cohorts.some((row) => row.size !== 0 && column < row.ended);
  return averages.map((average, column) => (average === null && !isLived(column) ? undefined : average));
}

/**
 * @param {Scene} scene
 * @param {{ title: string, answer: Cohorts<{}>, before: Cohorts<{}> | null, write: Format, writeTick: Format }} options
 * @returns {Chart}
 */
export function curves(scene, { title, answer, before, write, writeTick }) {
  const averages = new Map(Object.entries(answer.averages ?? {}));
  /** @type {Series[]} */
  const series = [];
  for (const [value, rows] of byValue(answer.rows, (row) => row.size)) {
    if (rows.some((row) => row.size !== 0)) {
      series.push({ name: value || title, values: valuesOf(averages.get(value) ?? answer.average, rows) });
    }
  }
  if (before) {
    series.push({ name: BEFORE, values: valuesOf(before.average, before.rows), isBefore: true });
  }
  // The axis ends with the curves, or those of a short range would be squeezed into a corner.
  const last = answer.columns.findLastIndex((_, column) => series.some(({ values }) => values[column] !== undefined));
  const ages = answer.columns.slice(0, last + 1).map((column) => `${capital(scene.period)} ${column}`);
  return {
    title,
    kind: "lines",
    axis: "Age",
    labels: ages.map((age) => ({ long: age, short: age })),
    series: series.map((each) => ({ ...each, values: each.values.slice(0, ages.length) })),
    write,
    writeTick,
  };
}
