// Warnings, errors and blank states. Each says what to do next.

import { ApiError } from "../core/api.js";
import { button, h } from "../core/dom.js";
import { icon } from "./icons.js";

/** @import { Caveats } from "../core/answers.js" */
/** @import { Child } from "../core/dom.js" */
/** @import { Filter } from "../core/questions.js" */
/** @import { Scene } from "../core/scene.js" */

/** @type {Record<Filter, string>} */
const FILTER_NAMES = {
  range: "range",
  period: "period",
  who: "choice of users or people",
  event: "event",
  where: "filters",
  segment: "segment",
  by: "breakdown",
  compare: "comparison",
};

/** @type {Record<number, string>} By status. */
const ADVICE = {
  0: "Check your connection, and that Tallyfold is running.",
  400: "Change what is asked above.",
  403: "Ask whoever runs Tallyfold for a token that allows this.",
  404: "Check the spelling: capitals count.",
  410: "Choose more recent days.",
  429: "The server is busy. Try again in a moment.",
  503: "Try again, or choose a shorter range.",
};

/**
 * @param {"warning" | "error"} kind
 * @param {Child[]} children
 */
export function notice(kind, ...children) {
  return h("div", { class: `notice ${kind}` }, icon("warning"), h("div", {}, ...children));
}

/**
 * @param {string} title
 * @param {Child[]} advice
 */
export function blank(title, ...advice) {
  return h("div", { class: "blank" }, h("strong", {}, title), h("p", {}, ...advice));
}

/**
 * @param {unknown} error
 * @param {() => void} retry
 */
export function failure(error, retry) {
  const status = error instanceof ApiError ? error.status : -1;
  const mayPass = status <= 0 || status === 429 || status >= 500;
  const element = notice(
    "error",
    h("strong", {}, error instanceof Error ? error.message : String(error)),
    h("p", {}, ADVICE[status] ?? "If this goes on, tell whoever runs Tallyfold."),
    mayPass && button({}, retry, "Try again"),
  );
  element.setAttribute("role", "alert");
  return element;
}

/** @param {Caveats} answer */
export function warningsOf({ warnings = [], truncated }) {
  const limit =
    "Some events may be missed here, as the store had more combinations of names than limits.series allows.";
  return truncated ? [...warnings, limit] : warnings;
}

/** @param {Filter[]} filters */
export function notFollowed(filters) {
  const names = new Intl.ListFormat("en-GB", { type: "disjunction" }).format(filters.map((each) => FILTER_NAMES[each]));
  return filters.length > 0 && h("p", { class: "ignored" }, `Does not follow the ${names}`);
}

/**
 * @param {Scene} scene
 * @param {string} what
 */
export function needsAdmin(scene, what) {
  const change = button({}, scene.signOut, "Sign in with another token");
  const advice = blank(`${what} need the admin token`, "Yours opens counts, and nothing about single users.");
  return h("section", { class: "card locked" }, advice, change);
}
