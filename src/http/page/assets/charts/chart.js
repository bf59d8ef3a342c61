// A chart of lines or bars, drawn to the width that it is given, and the same values as a table.

import { fill, h, name, svg } from "../core/dom.js";
import { count } from "../core/format.js";
import { figure, numberColumns, table } from "../ui/table.js";
import { COLORS, colored, colorOf } from "./colors.js";
import { Cursor } from "./cursor.js";
import { isUnknownAt, marks } from "./marks.js";
import { axes, HEIGHT, makeScale } from "./scale.js";

/** @import { Format } from "../core/format.js" */

/** @typedef {{ long: string, short: string, isUnfinished?: boolean, isToCome?: boolean }} Label */

/**
 * @typedef {object} Series
 * @property {string} name
 * @property {(number | null | undefined)[]} values By label. Null is unknown, and undefined is left blank.
 * @property {string[]} [names] Its name at each label, where that differs.
 * @property {string} [color]
 * @property {boolean} [isBefore] It is of the period before.
 * @property {boolean} [isBelow] It hangs below the axis.
 */

/**
 * @typedef {object} Chart
 * @property {string} title
 * @property {"lines" | "bars" | "stacked"} kind
 * @property {string} axis What the labels are.
 * @property {Label[]} labels
 * @property {Series[]} series The largest first.
 * @property {Format} write
 * @property {Format} writeTick
 */

const MOST_SERIES = COLORS.length;
/** With more, a table has a row for each series and label. */
const MOST_COLUMNS = 24;

/**
 * @param {Chart} shown
 * @param {number} leftOut
 */
function legend(shown, leftOut) {
  const item = (/** @type {string} */ style, /** @type {string} */ text) =>
    h("li", {}, h("i", { class: `swatch ${style}` }), name(text));
  const all = count(MOST_SERIES + leftOut);
  return h(
    "ul",
    { class: "legend" },
    ...shown.series.map((series) => item(colorOf(series), series.name)),
    shown.labels.some((label) => label.isUnfinished) && item(`unfinished ${shown.kind}`, "Unfinished"),
    shown.labels.some((_, index) => isUnknownAt(shown, index)) && item("gap", "Unknown: expired, or never recorded"),
    leftOut > 0 && h("li", {}, `The ${MOST_SERIES} largest of ${all}. The table has them all.`),
  );
}

/** @param {Chart} whole */
export function chart(whole) {
  const shown = { ...whole, series: colored(whole.series.slice(0, MOST_SERIES)) };
  const picture = svg("svg", { width: "100%", height: HEIGHT, "aria-hidden": "true" });
  const plot = h("div", { class: "plot" }, picture);
  const cursor = new Cursor(shown, plot);
  plot.append(cursor.tip);
  const observer = new ResizeObserver(() => {
    if (!plot.isConnected) {
      observer.disconnect();
      return;
    }
    const scale = makeScale(shown, plot.clientWidth);
    if (scale.band <= 0) {
      return;
    }
    cursor.scale = scale;
    cursor.hide();
    fill(picture, axes(shown, scale), marks(shown, scale), cursor.layer);
  });
  observer.observe(plot);
  return h("div", { class: "chart" }, plot, legend(shown, whole.series.length - shown.series.length));
}

/** @param {Label} label */
function heading({ long, isUnfinished }) {
  return h("span", {}, long, isUnfinished && h("small", { class: "tag" }, "unfinished"));
}

/** @param {Chart} whole */
export function chartTable({ title, axis, labels, series, write }) {
  if (series.length <= MOST_COLUMNS) {
    const columns = [{ title: axis }, ...numberColumns(...series.map((each) => each.name))];
    return table(title, columns, [...labels.entries()], ([index, label]) => [
      heading(label),
      ...series.map((each) => figure(each.values[index], write)),
    ]);
  }
  const rows = series.flatMap((each) => labels.map((label, index) => ({ each, label, index })));
  return table(
    title,
    [{ title: "Value" }, { title: axis }, ...numberColumns(title)],
    rows,
    ({ each, label, index }) => [name(each.name), heading(label), figure(each.values[index], write)],
  );
}
