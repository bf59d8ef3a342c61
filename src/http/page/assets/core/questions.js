// Puts the filter bar's choices into a question, and notes those that the question cannot take.

import * as address from "./address.js";
import { getShared } from "./api.js";

/** @import { Answers } from "./answers.js" */
/** @import { Days } from "./dates.js" */
/** @import { Scene } from "./scene.js" */

/** @typedef {"range" | "period" | "who" | "event" | "where" | "segment" | "by" | "compare"} Filter */
/** @typedef {keyof Answers} Name */

/**
 * @template {Name} [N=Name]
 * @typedef {object} Question
 * @property {N} name
 * @property {string} id The user that it is about, if any.
 * @property {URLSearchParams} parameters
 * @property {Filter[]} ignored The filters that are set, and that it does not follow.
 */

/** @type {Record<Name, Filter[]>} */
const TAKES = {
  active: ["range", "period", "who", "event", "where", "segment", "by"],
  lifecycle: ["range", "period", "who", "event", "where", "segment", "by"],
  stickiness: ["range", "who", "event", "where", "segment", "by"],
  retention: ["range", "period", "who", "event", "where", "segment", "by"],
  funnel: ["range", "period", "segment", "by"],
  uniques: ["range", "period", "event", "where", "by"],
  pages: ["range", "where"],
  sessions: ["range", "period", "where", "segment", "by"],
  revenue: ["range", "period", "event", "where", "segment", "by"],
  ltv: ["range", "period", "event", "where", "segment", "by"],
  online: ["who"],
  segment: ["who"],
  "segment-users": ["who"],
  user: ["event"],
  "user-days": ["range", "event"],
  "user-events": ["range"],
  leaderboard: ["range", "event"],
  status: [],
  rejected: [],
};

/** @type {Partial<Record<Name, string>>} Whom these count, whatever `who` says. */
const ALWAYS_COUNTS = {
  funnel: "people",
  sessions: "people",
  revenue: "people",
  ltv: "people",
  "user-events": "people",
  user: "users",
  "user-days": "users",
  leaderboard: "users",
};

/** @type {Partial<Record<Name, string>>} Where the path under `v1/` is not the name. */
const PATHS = {
  "segment-users": "segment/users",
  user: "users/{id}",
  "user-days": "users/{id}/days",
  "user-events": "users/{id}/events",
};

/**
 * @typedef {object} Options
 * @property {Days | null} [days] In place of the bar's range.
 * @property {string} [id]
 * @property {Filter[]} [without] Filters that this use of the question cannot follow.
 * @property {Filter[]} [besides] Filters that are followed by other means, or that have no bearing.
 * @property {address.Changes} [set] Further parameters.
 */

/**
 * @template {Name} N
 * @param {Scene} scene
 * @param {N} name
 * @param {Options} options
 * @returns {Question<N>}
 */
export function question(scene, name, { days = scene.range, id = "", without = [], besides = [], set = {} } = {}) {
  const takes = TAKES[name].filter((filter) => !without.includes(filter) && !besides.includes(filter));
  /** @type {address.Changes} */
  const values = {};
  /** @type {Filter[]} */
  const ignored = [];
  if (takes.includes("range")) {
    values.from = days?.first ?? address.get("from");
    values.to = days?.last ?? address.get("to");
  } else if ((address.get("from") || address.get("to")) && !besides.includes("range")) {
    ignored.push("range");
  }
  if (takes.includes("period")) {
    // As written, so that the API can say what is wrong with it.
    values.period = address.get("period") || scene.period;
  }
  for (const filter of /** @type {const} */ (["who", "event", "where", "segment", "by"])) {
    const chosen = filter === "where" ? address.getAll(filter) : address.get(filter);
    const holdsAnyway = besides.includes(filter) || (filter === "who" && chosen === ALWAYS_COUNTS[name]);
    // A trait belongs to a person, and a visitor is none.
    const isTraitOfVisitors = name === "uniques" && filter === "by" && address.get("by").startsWith("trait:");
    if (takes.includes(filter) && !isTraitOfVisitors) {
      values[filter === "event" && (name === "retention" || name === "ltv") ? "start_event" : filter] = chosen;
    } else if (chosen.length > 0 && !holdsAnyway) {
      ignored.push(filter);
    }
  }
  const parameters = new URLSearchParams();
  for (const [key, all] of Object.entries({ ...values, ...set })) {
    for (const value of [all].flat()) {
      if (value) {
        parameters.append(key, value);
      }
    }
  }
  return { name, id, parameters, ignored };
}

/**
 * The same question about other days.
 * @template {Name} N
 * @param {Question<N>} asked
 * @param {Days} days
 * @returns {Question<N>}
 */
export function aboutDays(asked, { first, last }) {
  const parameters = new URLSearchParams(asked.parameters);
  parameters.set("from", first);
  parameters.set("to", last);
  return { ...asked, parameters };
}

/**
 * Under `v1/`, with the query string.
 * @param {Question} asked
 */
export function pathOf({ name, id, parameters }) {
  const path = PATHS[name]?.replace("{id}", encodeURIComponent(id)) ?? name;
  return parameters.size > 0 ? `${path}?${parameters}` : path;
}

/**
 * @template {Name} N
 * @param {Scene} scene
 * @param {Question<N>} asked
 * @returns {Promise<Answers[N]>}
 */
export function ask(scene, asked) {
  return getShared(pathOf(asked), scene.signal);
}
