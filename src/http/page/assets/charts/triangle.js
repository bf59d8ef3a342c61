// Cohorts as a shaded table. Its cells are links, among which the arrow keys move.

import { h, name } from "../core/dom.js";
import { capital, count, windowName } from "../core/format.js";
import { isToCome } from "../core/scene.js";
import { figure, pager, scroller } from "../ui/table.js";
import { byValue, nobody } from "./series.js";

/** @import { Cohorts, Figure } from "../core/answers.js" */
/** @import { Format } from "../core/format.js" */
/** @import { Scene } from "../core/scene.js" */

/**
 * @template Row
 * @typedef {object} Triangle
 * @property {string} title
 * @property {Cohorts<Row>} answer
 * @property {(row: Cohorts<Row>["rows"][number]) => Figure[]} cellsOf
 * @property {Format} write
 * @property {Format} writeAverage
 * @property {string} averageName
 * @property {(row: Cohorts<Row>["rows"][number], column?: number) => string | null} linkTo Without a column, the cohort.
 * @property {(row: Cohorts<Row>["rows"][number], column: number) => string} [detail]
 * @property {boolean} [isShaded]
 */

/**
 * Makes the table one stop of the Tab key, and not hundreds.
 * @param {HTMLTableElement} table
 */
function moveByArrows(table) {
  let current = table.querySelector("a");
  current?.setAttribute("tabindex", "0");
  /** @type {Record<string, [number, number]>} */
  const moves = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
  table.addEventListener("keydown", (event) => {
    const cell = event.target instanceof Element ? event.target.closest("td") : null;
    const move = moves[event.key];
    if (!cell || !move || event.altKey) {
      return;
    }
    event.preventDefault();
    let row = cell.closest("tr")?.rowIndex ?? 0;
    let column = cell.cellIndex;
    let next = null;
    while (!next && table.rows[row] && table.rows[0]?.cells[column]) {
      row += move[0];
      column += move[1];
      next = table.rows[row]?.cells[column]?.querySelector("a");
    }
    if (next) {
      current?.setAttribute("tabindex", "-1");
      current = next;
      next.setAttribute("tabindex", "0");
      next.focus();
    }
  });
}

/**
 * @param {string | null} href
 * @param {string} text
 * @param {string} [title]
 */
function linked(href, text, title) {
  return href ? h("a", { href, tabindex: -1, title }, text) : h("span", { title }, text);
}

/**
 * @template Row
 * @param {Scene} scene
 * @param {Triangle<Row>} options
 */
export function triangle(
  scene,
  { title, answer, cellsOf, write, writeAverage, averageName, linkTo, detail, isShaded },
) {
  const begun = answer.rows.filter((row) => !isToCome(scene, row.window));
  const groups = byValue(begun, (row) => row.size);
  const rows = groups.flatMap(([, own]) => own);
  if (rows.every((row) => row.size === 0)) {
    return nobody();
  }
  // Age 0 is nearly always everybody, and would leave the rest pale.
  let darkest = 0;
  for (const row of rows) {
    darkest = Math.max(
      darkest,
      ...cellsOf(row).map((value, column) => (answer.columns[column] === "0" ? 0 : (value ?? 0))),
    );
  }

  /** @param {(typeof rows)[number]} row */
  function cohortRow(row) {
    const cells = cellsOf(row).map((value, column) => {
      const hasEnded = column < row.ended;
      if (value === null) {
        return h("td", {}, hasEnded && row.size !== 0 && figure(null, write));
      }
      const link = linked(value > 0 ? linkTo(row, column) : null, write(value), detail?.(row, column));
      const mark = !hasEnded && h("span", { class: "unseen" }, " (unfinished)");
      const cell = h("td", { class: hasEnded ? "cell" : "cell unfinished" }, link, mark);
      cell.style.setProperty("--shade", String(isShaded ? Math.max(0, Math.min(value / (darkest || 1), 1)) : 0));
      return cell;
    });
    const value = row.value !== undefined && h("span", { class: "unseen" }, `${row.value}, `);
    const heading = h("th", { scope: "row" }, value, windowName(row.window, scene.period).long);
    const size = row.size ? linked(linkTo(row), count(row.size)) : figure(row.size, count);
    return h("tr", {}, heading, h("td", { class: "size" }, size), ...cells);
  }

  /** @param {string} value */
  function valueRow(value) {
    return h("tr", { class: "group" }, h("td", { colspan: answer.columns.length + 2 }, name(value)));
  }

  /** @param {Figure[]} averages */
  function averageRow(averages) {
    const heading = h("th", { scope: "row" }, averageName);
    const cells = averages.map((average) => h("td", {}, average !== null && writeAverage(average)));
    return h("tr", { class: "average" }, heading, h("td"), ...cells);
  }

  const averages = new Map(Object.entries(answer.averages ?? {}));
  const lines = [() => averageRow(answer.average)];
  for (const [value, own] of groups) {
    const average = averages.get(value);
    if (average) {
      lines.push(
        () => valueRow(value),
        () => averageRow(average),
      );
    }
    lines.push(...own.map((row) => () => cohortRow(row)));
  }
  const titles = ["Cohort", "Size", ...answer.columns.map((ages) => `${capital(scene.period)} ${ages}`)];
  const head = h("thead", {}, h("tr", {}, ...titles.map((text) => h("th", { scope: "col" }, text))));
  const body = h("tbody");
  const table = h("table", { class: "triangle", "aria-label": title }, head, body);
  const more = pager(body, lines, (line) => line());
  moveByArrows(table);
  const hint = scene.period === "hour" ? "" : " A link opens the segment behind it; the arrow keys move among them.";
  const note = h(
    "p",
    { class: "note" },
    `Cells with a dashed edge are unfinished, and stay out of the average.${hint}`,
  );
  return h("div", {}, scroller(title, table), more, note);
}
