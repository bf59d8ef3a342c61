// Retention's question and its curves, for the overview and for its own view.

import { curves } from "../charts/curves.js";
import { charted } from "../charts/series.js";
import * as address from "../core/address.js";
import { percent, roundPercent } from "../core/format.js";
import { question } from "../core/questions.js";
import { card } from "../ui/card.js";
import { ABOUT } from "./definitions.js";

/** @import { Answers } from "../core/answers.js" */
/** @import { Question } from "../core/questions.js" */
/** @import { Scene } from "../core/scene.js" */

/** Stands for any event in the address, where no value means the bar's event. */
export const ANY = "*";

/** The event that counts as coming back, or nothing for any. */
export function returnEvent() {
  const chosen = address.get("return_event") || address.get("event");
  return chosen === ANY ? "" : chosen;
}

/**
 * With the choices of the retention view.
 * @param {Scene} scene
 */
export function retentionQuestion(scene) {
  const brackets = address.get("brackets");
  const set = {
    return_event: returnEvent(),
    cohort: address.get("cohort"),
    brackets,
    // Brackets go with neither of these.
    mode: brackets ? "" : address.get("mode"),
    periods: brackets ? "" : address.get("periods"),
  };
  return question(scene, "retention", { set });
}

/**
 * @param {Scene} scene
 * @param {Question<"retention">} asked
 * @param {boolean} isHalf
 */
export function curvesCard(scene, asked, isHalf) {
  const title = "Average retention";
  return card(scene, {
    id: "curves",
    title,
    about: ABOUT.retention,
    isHalf,
    compares: !address.get("by"),
    question: asked,
    ...charted((/** @type {Answers["retention"]} */ answer, /** @type {Answers["retention"] | null} */ before) =>
      curves(scene, { title, answer, before, write: percent, writeTick: roundPercent }),
    ),
  });
}
