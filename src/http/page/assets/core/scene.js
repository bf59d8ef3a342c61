// A scene is all that one drawing of a view depends on: the filters, the store's names and the visitor's rights.

import * as address from "./address.js";
import { firstDayOf, PERIODS, todayIn } from "./dates.js";
import { rangeBefore, resolveRange } from "./range.js";

/** @import { Access, Catalog } from "./answers.js" */
/** @import { View } from "../views/index.js" */

/**
 * @typedef {object} Setting
 * @property {View} view
 * @property {Catalog} catalog
 * @property {Access} access
 * @property {AbortSignal} signal Aborted when the next drawing begins.
 * @property {() => void} signOut
 * @property {() => void} refresh
 */

/** @typedef {ReturnType<typeof makeScene>} Scene */

/** @param {Setting} setting */
export function makeScene(setting) {
  const { catalog, view } = setting;
  const today = todayIn(catalog.timezone);
  const chosenPeriod = PERIODS.find((each) => each === address.get("period")) ?? "day";
  const period = view.countsDays ? "day" : chosenPeriod;
  const range = resolveRange({ from: address.get("from"), to: address.get("to"), period, today, catalog });
  return {
    ...setting,
    today,
    period,
    range,
    /** The range to compare with, if that is asked for. */
    before: range && address.get("compare") ? rangeBefore(range, period) : null,
    /** What to call those who are counted. */
    noun: (address.get("who") || catalog.who) === "people" ? "people" : "users",
    isAdmin: setting.access.access === "admin",
  };
}

/**
 * Whether a window has yet to begin. The API gives such a window 0, which a chart must not draw.
 * @param {Scene} scene
 * @param {string} label
 */
export function isToCome(scene, label) {
  return label.includes("T") ? Date.parse(label) > Date.now() : firstDayOf(label) > scene.today;
}
