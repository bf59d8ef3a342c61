// The segment behind a cohort's cell or a funnel's step. Where the language cannot say exactly who, there is none.

import * as address from "./address.js";
import { addDays, addWindows, EARLIEST, firstDayOf, later } from "./dates.js";
import { allOf, quote, readCondition, writeArguments, writeDays, writeSteps } from "./language.js";

/** @import { Days } from "./dates.js" */
/** @import { Condition, Step } from "./language.js" */
/** @import { Question } from "./questions.js" */
/** @import { Scene } from "./scene.js" */

/**
 * The segment's text says it all, so the filters that went into it are taken off the bar.
 * @param {string} segment
 * @param {address.Changes} more
 */
export function segmentLink(segment, more = {}) {
  const cleared = { event: null, where: null, segment: null, by: null, compare: null, table: null };
  return address.link({ view: "segments", q: segment, ...cleared, ...more });
}

/**
 * @param {string} by
 * @param {string} value
 */
function traitTerm(by, value) {
  return by.startsWith("trait:") ? `trait(${quote(by.slice("trait:".length))}=${quote(value)})` : "";
}

/**
 * Narrows conditions to one value of a breakdown, if that is by a dimension.
 * @param {Condition[]} conditions
 * @param {string} by
 * @param {string} value
 * @returns {Condition[]}
 */
function narrowed(conditions, by, value) {
  if (by === "" || by === "event" || by.startsWith("trait:")) {
    return conditions;
  }
  return [...conditions.filter(([dimension]) => dimension !== by), [by, value]];
}

/**
 * @param {Scene} scene
 * @param {string} window
 * @param {string} ages A column's name, such as `7` or `8-30`.
 * @returns {Days}
 */
function daysAtAges(scene, window, ages) {
  const [youngest = 0, oldest = youngest] = ages.split("-").map(Number);
  const start = firstDayOf(window);
  return {
    first: addWindows(start, scene.period, youngest),
    last: addDays(addWindows(start, scene.period, oldest + 1), -1),
  };
}

/**
 * A cohort of `retention` or `ltv`, or with `ages` those of it who came back then.
 * @param {Scene} scene
 * @param {Question} asked
 * @param {{ window: string, value?: string }} row
 * @param {string} [ages]
 */
export function cohortSegment(scene, { parameters }, { window, value }, ages) {
  if (scene.period === "hour") {
    return null;
  }
  const by = value === undefined ? "" : (parameters.get("by") ?? "");
  const event = by === "event" ? (value ?? null) : parameters.get("start_event");
  const conditions = narrowed(parameters.getAll("where").map(readCondition), by, value ?? "");
  const days = daysAtAges(scene, window, "0");
  const terms = [parameters.get("segment") ?? "", traitTerm(by, value ?? "")];
  const isOfNew = parameters.get("cohort") !== "active";
  if (isOfNew && !event) {
    terms.push(`new(${writeDays(days)})`);
  }
  if (!isOfNew || event || conditions.length > 0) {
    terms.push(`did(${writeArguments(event, writeDays(days), conditions)})`);
  }
  const storeStart = scene.catalog.from ?? EARLIEST;
  if (isOfNew && event && storeStart < days.first) {
    terms.push(`not did(${quote(event)}, ${writeDays({ first: storeStart, last: addDays(days.first, -1) })})`);
  }
  if (ages !== undefined) {
    const back = daysAtAges(scene, window, ages);
    if (parameters.get("mode") === "unbounded") {
      back.last = later(back.last, scene.catalog.to ?? back.last);
    }
    terms.push(`did(${writeArguments(parameters.get("return_event"), writeDays(back), [])})`);
  }
  return allOf(...terms);
}

/**
 * Those who reach the last of some steps.
 * @param {Step[]} steps
 * @param {string} within
 * @param {string} range
 */
function reachedTerm(steps, within, range) {
  if (steps.length > 1) {
    return `funnel(${writeSteps(steps)}, ${quote(within)}, ${range})`;
  }
  const matches = steps.flat();
  // Outside a funnel of two steps, the language has no term for a page.
  if (matches.some((match) => match.kind === "viewed")) {
    return null;
  }
  return matches.map((match) => `did(${writeArguments(match.name, range, match.conditions)})`).join(" or ");
}

/**
 * Those who reached a step, and those who reached the one before and not this one.
 * @param {Question} asked
 * @param {Step[]} steps
 * @param {{ step: number, value?: string }} row
 */
export function stepSegments({ parameters }, [entry = [], ...rest], { step, value = "" }) {
  const by = parameters.get("by") ?? "";
  const first = [];
  for (const match of entry) {
    if (by === "event" && match.kind === "viewed") {
      return { reached: null, dropped: null };
    }
    const own = match.conditions.filter(([dimension]) => dimension === by);
    const fitsValue = own.length === 0 || own.some((condition) => condition[1] === value);
    const fitsEvent = by !== "event" || match.name === null || match.name === value;
    if (fitsValue && fitsEvent) {
      const name = by === "event" ? value : match.name;
      first.push({ ...match, name, conditions: narrowed(match.conditions, by, value) });
    }
  }
  const steps = [first, ...rest];
  const within = parameters.get("within") ?? "";
  const range = writeDays({ first: parameters.get("from") ?? "", last: parameters.get("to") ?? "" });
  const among = [parameters.get("segment") ?? "", traitTerm(by, value)];
  const here = reachedTerm(steps.slice(0, step), within, range);
  const before = step > 1 && reachedTerm(steps.slice(0, step - 1), within, range);
  return {
    reached: here ? allOf(...among, here) : null,
    dropped: here && before ? allOf(...among, before, `not ${here}`) : null,
  };
}
