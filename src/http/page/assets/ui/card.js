// A card shows one question's answer, with its definition, table, CSV and commands.

import * as address from "../core/address.js";
import { button, fill, h } from "../core/dom.js";
import { downloadCsv } from "../core/downloads.js";
import { ask } from "../core/questions.js";
import { row } from "./controls.js";
import { failure, notFollowed, notice, warningsOf } from "./notices.js";
import { commandList, definition, isComparable, load, plan } from "./part.js";
import { popover } from "./popover.js";

/** @import { Answers } from "../core/answers.js" */
/** @import { Child } from "../core/dom.js" */
/** @import { Name, Question } from "../core/questions.js" */
/** @import { Scene } from "../core/scene.js" */

/**
 * @template {Name} N
 * @typedef {(answer: Answers[N], before: Answers[N] | null, asked: Question<N>) => Child | Promise<Child>} Drawing
 */

/**
 * @template {Name} N
 * @typedef {object} Card
 * @property {string} id
 * @property {string} title
 * @property {string} about
 * @property {Question<N>} question
 * @property {Drawing<N>} draw
 * @property {Drawing<N>} [table] Where `draw` gives none.
 * @property {boolean} [compares] It can show the period before.
 * @property {boolean} [isHalf] On a wide screen, it shares its row.
 * @property {Child[]} [controls]
 * @property {(asked: Question<N>) => Promise<Answers[N]>} [read] For an answer that is not JSON.
 * @property {(error: unknown) => Child} [remedy] Stands in for an error that a click can put right.
 */

/**
 * @param {string} id
 * @param {boolean} isOn
 */
function tableToggle(id, isOn) {
  const others = address.getAll("table").filter((other) => other !== id);
  const toggle = () => address.go({ table: isOn ? others : [...others, id] });
  return button({ class: "quiet", "aria-pressed": String(isOn), "data-key": `${id}-table` }, toggle, "Table");
}

/**
 * @param {Question} asked
 * @param {HTMLElement} trouble Where a failure is told.
 */
function csvButton(asked, trouble) {
  function download() {
    fill(trouble);
    downloadCsv(asked).catch((error) => fill(trouble, failure(error, download)));
  }
  return button({ class: "quiet", "aria-label": "Download CSV" }, download, "CSV");
}

/**
 * @template {Name} N
 * @param {Scene} scene
 * @param {Card<N>} options
 */
export function card(scene, options) {
  const { id, title, question: asked, controls = [], read = (each) => ask(scene, each) } = options;
  const { askedBefore, ignored } = plan(scene, asked, options.compares ?? false);
  const table = address.getAll("table").includes(id) ? options.table : undefined;

  async function draw() {
    /** @type {string[]} */
    const warnings = [];
    const readingBefore =
      askedBefore &&
      read(askedBefore).catch((error) => {
        warnings.push(`The period before: ${error.message}`);
        return null;
      });
    const [answer, earlier] = await Promise.all([read(asked), readingBefore]);
    const before = earlier && isComparable(answer, earlier) ? earlier : null;
    if (earlier && !before) {
      warnings.push("The period before is in another currency, and is left out.");
    }
    const own = warningsOf(answer);
    const ofBefore = warningsOf(before ?? {}).filter((text) => !own.includes(text));
    warnings.push(...own, ...ofBefore.map((text) => `The period before: ${text}`));
    const drawn = await (table ?? options.draw)(answer, before, asked);
    return [...warnings.map((text) => notice("warning", text)), drawn];
  }

  const body = h("div", { class: "body" });
  load(scene, body, draw, (error, retry) => options.remedy?.(error) || failure(error, retry));
  const trouble = h("div");
  const commands = popover({
    title: `Commands for ${title}`,
    attributes: { class: "quiet" },
    face: ["Query"],
    content: () => commandList(scene, asked, askedBefore),
  });
  const toggle = options.table && tableToggle(id, table !== undefined);
  return h(
    "section",
    { id, class: options.isHalf ? "card half" : "card", "aria-label": title },
    h(
      "header",
      {},
      h("div", { class: "title" }, h("h2", {}, title), definition(title, options.about)),
      h("div", { class: "actions" }, toggle, csvButton(asked, trouble), commands),
    ),
    controls.some(Boolean) && row(...controls),
    notFollowed(ignored),
    trouble,
    body,
  );
}
