// What cards and tiles share: a part asks its own question and draws when that is answered, whatever the others do.

import * as address from "../core/address.js";
import { commandsFor } from "../core/commands.js";
import { fill, h } from "../core/dom.js";
import { aboutDays } from "../core/questions.js";
import { command } from "./command.js";
import { icon } from "./icons.js";
import { popover } from "./popover.js";

/** @import { Child } from "../core/dom.js" */
/** @import { Days } from "../core/dates.js" */
/** @import { Filter, Name, Question } from "../core/questions.js" */
/** @import { Scene } from "../core/scene.js" */

/**
 * A question's twin for the period before, and the filters that its part does not follow.
 * @template {Name} N
 * @param {Scene} scene
 * @param {Question<N>} asked
 * @param {boolean} compares
 * @param {Days | null} before
 */
export function plan(scene, asked, compares, before = scene.before) {
  /** @type {Filter[]} */
  const unfollowed = address.get("compare") && !compares ? [...asked.ignored, "compare"] : asked.ignored;
  const ignored = scene.view.hasNoFilters ? [] : unfollowed;
  return { askedBefore: compares && before ? aboutDays(asked, before) : null, ignored };
}

/**
 * Answers in two currencies cannot be compared, as nothing is converted.
 * @param {object} answer
 * @param {object} before
 */
export function isComparable(answer, before) {
  const [now, then] = [answer, before].map((each) => ("currency" in each ? each.currency : null));
  return !now || !then || now === then;
}

/**
 * Fills `body` with what `draw` gives, and marks it busy until then.
 * @param {Scene} scene
 * @param {HTMLElement} body
 * @param {() => Promise<Child[]>} draw
 * @param {(error: unknown, retry: () => void) => Child} explain
 */
export async function load(scene, body, draw, explain) {
  function retry() {
    // The button that has the focus is about to go.
    body.tabIndex = -1;
    body.focus({ preventScroll: true });
    load(scene, body, draw, explain);
  }

  body.setAttribute("aria-busy", "true");
  fill(body, h("div", { class: "loading" }, h("span", { class: "unseen" }, "Loading")));
  try {
    fill(body, ...(await draw()));
  } catch (error) {
    if (scene.signal.aborted) {
      return;
    }
    fill(body, explain(error, retry));
  }
  body.removeAttribute("aria-busy");
}

/**
 * @param {Scene} scene
 * @param {Question} asked
 * @param {Question | null} askedBefore
 * @returns {Child[]}
 */
export function commandList(scene, asked, askedBefore) {
  const commands = [h("h3", {}, "The same from a terminal"), ...commandsFor(asked, scene.access).map(command)];
  if (askedBefore) {
    commands.push(h("h3", {}, "For the period before"), ...commandsFor(askedBefore, scene.access).map(command));
  }
  return commands;
}

/**
 * @param {string} title
 * @param {string} about Paragraphs are lines.
 * @param {() => Child[]} more
 */
export function definition(title, about, more = () => []) {
  return popover({
    title,
    attributes: { class: "bare", "aria-label": `About ${title}` },
    face: [icon("info")],
    content: () => [...about.split("\n").map((line) => h("p", {}, line)), ...more()],
  });
}
