// A tile shows one figure, and how it changed since the period before.

import { button, h } from "../core/dom.js";
import * as format from "../core/format.js";
import { ask } from "../core/questions.js";
import { notFollowed, warningsOf } from "./notices.js";
import { commandList, definition, isComparable, load, plan } from "./part.js";
import { figure } from "./table.js";

/** @import { Answers, Figure } from "../core/answers.js" */
/** @import { Days } from "../core/dates.js" */
/** @import { Child } from "../core/dom.js" */
/** @import { Name, Question } from "../core/questions.js" */
/** @import { Scene } from "../core/scene.js" */

/**
 * @template {Name} N
 * @typedef {object} Tile
 * @property {string} title
 * @property {string} about
 * @property {Question<N>} question
 * @property {(answer: Answers[N]) => Figure | undefined} pick Undefined where there is nothing to take a share of.
 * @property {format.Format} [write]
 * @property {(answer: Answers[N]) => string} [note]
 * @property {boolean} [compares]
 * @property {Days | null} [before] What to compare with, if not the whole period before.
 * @property {(error: unknown) => Child} [remedy] Stands in for an error that is explained elsewhere.
 */

/**
 * @param {Figure | undefined} now
 * @param {Figure | undefined} before
 * @param {format.Format} write
 */
function comparison(now, before, write) {
  const growth = typeof now === "number" && before && before > 0 ? (now - before) / before : null;
  return h(
    "p",
    { class: "change" },
    growth !== null && h("b", {}, `${format.change(growth)} `),
    growth === null ? "before: " : "from ",
    before === undefined ? "none" : figure(before, write),
  );
}

/**
 * @param {unknown} error
 * @param {() => void} retry
 */
function explain(error, retry) {
  const message = error instanceof Error ? error.message : String(error);
  return h("div", {}, h("p", { class: "caveat" }, message), button({ class: "quiet" }, retry, "Try again"));
}

/**
 * @param {{ rows: { complete: boolean }[] }} answer
 * @param {string} span
 */
export function soFar({ rows }, span = "In the range") {
  return rows.some((each) => !each.complete) ? `${span}, so far` : span;
}

/**
 * @template {Name} N
 * @param {Scene} scene
 * @param {Tile<N>} options
 */
export function tile(scene, options) {
  const { title, about, question: asked, pick, write = format.count, note, compares = true, remedy } = options;
  const { askedBefore, ignored } = plan(scene, asked, compares, options.before);

  async function draw() {
    const [answer, before] = await Promise.all([
      ask(scene, asked),
      askedBefore && ask(scene, askedBefore).catch(() => null),
    ]);
    const value = pick(answer);
    const warnings = warningsOf(answer);
    const caveat =
      warnings.length > 0 && h("details", { class: "caveat" }, h("summary", {}, "Warning"), warnings.join(" "));
    return [
      h("strong", { class: "value" }, value === undefined ? "–" : figure(value, write)),
      askedBefore && comparison(value, before && isComparable(answer, before) ? pick(before) : null, write),
      h("p", { class: "note" }, note?.(answer)),
      caveat,
    ];
  }

  const body = h("div", { class: "body" });
  load(scene, body, draw, (error, retry) => remedy?.(error) || explain(error, retry));
  const defined = definition(title, about, () => commandList(scene, asked, askedBefore));
  return h(
    "div",
    { class: "tile", role: "group", "aria-label": title },
    h("div", { class: "title" }, h("h2", {}, title), defined),
    body,
    notFollowed(ignored),
  );
}

/** @param {HTMLElement[]} all */
export function tiles(...all) {
  return h("div", { class: "tiles" }, ...all);
}
