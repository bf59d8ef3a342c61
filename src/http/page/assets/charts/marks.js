// The lines and bars of a chart. What is unfinished is dashed or pale, and what is unknown is a shaded gap.

import { svg } from "../core/dom.js";
import { colorOf } from "./colors.js";

/** @import { Chart, Series } from "./chart.js" */
/** @import { Scale } from "./scale.js" */

const WIDEST_BAR = 56;

/**
 * @param {Chart} chart
 * @param {Series} series
 * @param {Scale} scale
 */
function line({ labels, series: all }, { values, isBefore }, { x, y }) {
  const isAlone = !isBefore && all.filter((each) => !each.isBefore).length === 1;
  let solid = "";
  let dashed = "";
  let area = "";
  const dots = [];
  for (const [index, value] of values.entries()) {
    const previous = values[index - 1];
    if (typeof value !== "number") {
      continue;
    }
    const point = `${x(index).toFixed(1)} ${y(value).toFixed(1)}`;
    const isFirst = typeof previous !== "number";
    const isLast = typeof values[index + 1] !== "number";
    const isUnfinished = labels[index]?.isUnfinished && !isBefore;
    if (!isFirst && isUnfinished) {
      dashed += `M${x(index - 1)} ${y(previous)}L${point}`;
    }
    solid += `${isFirst || isUnfinished ? "M" : "L"}${point}`;
    area += `${isFirst ? `M${x(index)} ${y(0)}` : ""}L${point}${isLast ? `V${y(0)}Z` : ""}`;
    // A value without neighbours makes no line.
    if ((isFirst && isLast) || isUnfinished) {
      dots.push(svg("circle", { class: isUnfinished ? "dot open" : "dot", cx: x(index), cy: y(value), r: 3 }));
    }
  }
  return [
    isAlone && svg("path", { class: "area", d: area }),
    svg("path", { class: "line", d: solid }),
    dashed !== "" && svg("path", { class: "line unfinished", d: dashed }),
    ...dots,
  ];
}

/**
 * @param {Chart} chart
 * @param {Series} series
 * @param {Scale} scale
 */
function bars({ labels, series: all, kind }, series, { x, y, band }) {
  const barred = all.filter((each) => !each.isBefore);
  const earlier = barred.slice(0, barred.indexOf(series));
  const beneath = kind === "stacked" ? earlier.filter((each) => each.isBelow === series.isBelow) : [];
  const together = Math.min(band * 0.72, kind === "stacked" ? WIDEST_BAR : WIDEST_BAR * barred.length);
  const width = kind === "stacked" ? together : together / barred.length;
  const offset = (kind === "stacked" ? 0 : earlier.length * width) - together / 2;
  const sign = series.isBelow ? -1 : 1;
  const marks = [];
  for (const [index, value] of series.values.entries()) {
    if (!value) {
      continue;
    }
    let base = 0;
    for (const other of beneath) {
      base += other.values[index] ?? 0;
    }
    const ends = [y(sign * base), y(sign * (base + value))];
    const top = Math.min(...ends);
    const style = labels[index]?.isUnfinished ? "bar unfinished" : "bar";
    marks.push(svg("rect", { class: style, x: x(index) + offset, y: top, width, height: Math.max(...ends) - top }));
  }
  return marks;
}

/**
 * @param {Chart} chart
 * @param {number} index
 */
export function isUnknownAt({ series }, index) {
  return series.some(({ values, isBefore }) => !isBefore && values[index] === null);
}

/**
 * @param {Chart} chart
 * @param {Scale} scale
 */
export function marks(chart, scale) {
  const { x, band, top, bottom } = scale;
  const group = svg("g");
  for (const index of chart.labels.keys()) {
    if (isUnknownAt(chart, index)) {
      group.append(svg("rect", { class: "gap", x: x(index) - band / 2, y: top, width: band, height: bottom - top }));
    }
  }
  for (const series of chart.series) {
    const draw = chart.kind === "lines" || series.isBefore ? line : bars;
    const drawn = svg("g", { class: `series ${colorOf(series)}` }, ...draw(chart, series, scale));
    // The period before goes behind a line, but would be hidden behind bars.
    if (series.isBefore && chart.kind === "lines") {
      group.lastElementChild?.before(drawn);
    } else {
      group.append(drawn);
    }
  }
  return group;
}
