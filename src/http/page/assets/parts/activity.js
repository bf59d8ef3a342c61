// Cards of active users, for the overview and for views of their own.

import { charted, overTime, timeAxis } from "../charts/series.js";
import * as address from "../core/address.js";
import { compact, count } from "../core/format.js";
import { question } from "../core/questions.js";
import { card } from "../ui/card.js";
import { ABOUT } from "./definitions.js";

/** @import { Answers } from "../core/answers.js" */
/** @import { Child } from "../core/dom.js" */
/** @import { Scene } from "../core/scene.js" */
/** @import { Chart } from "../charts/chart.js" */

export const STATES = /** @type {const} */ (["new", "returning", "resurrected", "dormant"]);
const STATE_NAMES = { new: "New", returning: "Returning", resurrected: "Resurrected", dormant: "Dormant" };

/**
 * @param {Scene} scene
 * @param {{ metric?: "users" | "events", rolling?: string, kind?: Chart["kind"], controls?: Child[] }} options
 */
export function activeCard(scene, { metric = "users", rolling = "", kind, controls } = {}) {
  const counted = metric === "users" ? `Active ${scene.noun}` : "Events";
  const title = rolling ? `${counted}, rolling ${rolling} days` : counted;
  return card(scene, {
    id: "active",
    title,
    about: metric === "users" ? ABOUT.active : ABOUT.events,
    controls,
    compares: !address.get("by"),
    question: question(scene, "active", { set: { rolling } }),
    ...charted((/** @type {Answers["active"]} */ { rows }, /** @type {Answers["active"] | null} */ before) =>
      overTime(scene, { title, rows, before: before?.rows, pick: (row) => row[metric], kind }),
    ),
  });
}

/**
 * @param {Scene} scene
 * @param {Answers["lifecycle"]["rows"]} rows
 * @returns {Chart}
 */
function allStates(scene, rows) {
  const { axis, labels, valuesOf } = timeAxis(scene, rows);
  const series = STATES.map((state) => ({
    name: STATE_NAMES[state],
    values: valuesOf(rows, (row) => row[state]),
    color: state,
    isBelow: state === "dormant",
  }));
  return { title: "Lifecycle", kind: "stacked", axis, labels, series, write: count, writeTick: compact };
}

/**
 * All four states stacked or, with `state`, that one alone, which leaves room for a breakdown or a comparison.
 * @param {Scene} scene
 * @param {{ state?: (typeof STATES)[number], isHalf?: boolean, controls?: Child[] }} options
 */
export function lifecycleCard(scene, { state, isHalf, controls }) {
  const title = state ? `${STATE_NAMES[state]} ${scene.noun}` : "Lifecycle";
  return card(scene, {
    id: state ? "state" : "lifecycle",
    title,
    about: ABOUT.lifecycle,
    isHalf,
    controls,
    compares: state !== undefined && !address.get("by"),
    question: question(scene, "lifecycle", { without: state ? [] : ["by"] }),
    ...charted((/** @type {Answers["lifecycle"]} */ { rows }, /** @type {Answers["lifecycle"] | null} */ before) =>
      state
        ? overTime(scene, { title, rows, before: before?.rows, pick: (row) => row[state] })
        : allStates(scene, rows),
    ),
  });
}
