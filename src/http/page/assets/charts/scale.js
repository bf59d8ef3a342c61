// Where values go in a chart, and its axes.

import { svg } from "../core/dom.js";

/** @import { Chart } from "./chart.js" */

/** @typedef {ReturnType<typeof makeScale>} Scale */

export const HEIGHT = 260;
const TOP = 10;
const BOTTOM = HEIGHT - 26;
/** About the width of a character of an axis. */
const CHARACTER = 6.6;

/**
 * The lowest and the highest point that is drawn, with 0 between them.
 * @param {Chart} chart
 */
function extent({ labels, series, kind }) {
  let low = 0;
  let high = 0;
  for (const index of labels.keys()) {
    let above = 0;
    let below = 0;
    for (const { values, isBelow, isBefore } of series) {
      const value = (values[index] ?? 0) * (isBelow ? -1 : 1);
      if (kind === "stacked" && !isBefore) {
        above += Math.max(value, 0);
        below += Math.min(value, 0);
      }
      low = Math.min(low, value, below);
      high = Math.max(high, value, above);
    }
  }
  return { low, high: high === low ? 1 : high };
}

/**
 * Round values that take in everything drawn.
 * @param {Chart} chart
 */
function roundTicks(chart) {
  const { low, high } = extent(chart);
  const rough = (high - low) / 6;
  const power = 10 ** Math.floor(Math.log10(rough));
  const round = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const isWhole = chart.series.every(({ values }) => values.every((value) => Number.isInteger(value ?? 0)));
  const step = isWhole ? Math.max(round, 1) : round;
  const ticks = [];
  for (let count = Math.floor(low / step); count <= Math.ceil(high / step); count += 1) {
    ticks.push(count * step || 0);
  }
  return ticks;
}

/**
 * @param {Chart} chart
 * @param {number} width
 */
export function makeScale(chart, width) {
  // What hangs below the axis is a count all the same.
  const hangs = chart.series.some((series) => series.isBelow);
  const ticks = roundTicks(chart).map((value) => ({ value, text: chart.writeTick(hangs ? Math.abs(value) : value) }));
  const low = ticks[0]?.value ?? 0;
  const high = ticks.at(-1)?.value ?? 1;
  const left = 12 + CHARACTER * Math.max(...ticks.map((tick) => tick.text.length));
  const band = (width - left) / chart.labels.length;
  return {
    ticks,
    left,
    width,
    /** The width that each label has. */
    band,
    top: TOP,
    bottom: BOTTOM,
    x: (/** @type {number} */ index) => left + band * (index + 0.5),
    y: (/** @type {number} */ value) => BOTTOM - ((value - low) / (high - low)) * (BOTTOM - TOP),
  };
}

/**
 * @param {Chart} chart
 * @param {Scale} scale
 */
export function axes({ labels }, { ticks, left, width, band, x, y }) {
  const group = svg("g", { class: "axes" });
  for (const { value, text } of ticks) {
    group.append(
      svg("line", { class: value === 0 && "zero", x1: left, x2: width, y1: y(value), y2: y(value) }),
      svg("text", { class: "tick", x: left - 8, y: y(value) }, text),
    );
  }
  const room = CHARACTER * Math.max(...labels.map((label) => label.short.length));
  const every = Math.ceil((room + 24) / band);
  for (const [index, { short }] of labels.entries()) {
    if (index % every === 0 && x(index) + room / 2 <= width + 8) {
      group.append(svg("text", { x: Math.max(x(index), room / 2), y: HEIGHT - 6 }, short));
    }
  }
  return group;
}
