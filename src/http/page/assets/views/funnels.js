// Where people drop out.

import { charted, overTime } from "../charts/series.js";
import * as address from "../core/address.js";
import { h } from "../core/dom.js";
import { percent, roundPercent } from "../core/format.js";
import { readSteps } from "../core/language.js";
import { question } from "../core/questions.js";
import { ABOUT } from "../parts/definitions.js";
import { DEFAULT_WITHIN, funnelBuilder } from "../parts/funnel-builder.js";
import { funnelSteps, funnelTable } from "../parts/funnel-steps.js";
import { card } from "../ui/card.js";
import { blank } from "../ui/notices.js";

/** @import { Answers } from "../core/answers.js" */
/** @import { Scene } from "../core/scene.js" */

/**
 * The rows of the last step, whose rate is the whole funnel's.
 * @param {Answers["funnel"]} answer
 */
function lastSteps({ rows }) {
  const last = rows.at(-1)?.step;
  return rows
    .filter((row) => row.step === last)
    .map((row) => ({ ...row, window: row.window ?? "", complete: row.complete ?? true }));
}

/**
 * @param {Scene} scene
 * @param {address.Changes} set
 */
function conversionCard(scene, set) {
  const title = `Conversion by ${scene.period} of entry`;
  return card(scene, {
    id: "conversion",
    title,
    about: `The share of each window's entrants who reached the last step.\n${ABOUT.funnel}`,
    compares: !address.get("by"),
    question: question(scene, "funnel", { set }),
    ...charted((/** @type {Answers["funnel"]} */ answer, /** @type {Answers["funnel"] | null} */ before) =>
      overTime(scene, {
        title: "Conversion",
        rows: lastSteps(answer),
        before: before ? lastSteps(before) : undefined,
        // Where nobody entered there is no rate, which is not an unknown one.
        pick: (row) => (row.people === null ? null : (row.rate ?? undefined)),
        size: (row) => row.people,
        write: percent,
        writeTick: roundPercent,
      }),
    ),
  });
}

/** @param {Scene} scene */
export function render(scene) {
  const steps = readSteps(address.get("steps"));
  const builder = funnelBuilder(scene);
  if (steps && steps.length < 2) {
    const advice = blank(
      steps.length === 0 ? "Add two steps or more" : "Add a second step",
      "Each is an event or a page, in the order in which people should do them.",
    );
    return [builder, h("section", { class: "card" }, advice)];
  }
  const set = { q: address.get("steps"), within: address.get("within") || DEFAULT_WITHIN };
  const funnel = card(scene, {
    id: "funnel",
    title: "Funnel",
    about: ABOUT.funnel,
    compares: !address.get("by"),
    question: question(scene, "funnel", { besides: ["period"], set }),
    draw: funnelSteps,
    table: funnelTable,
  });
  // The first card has the server's account of a mistake.
  return steps ? [builder, funnel, conversionCard(scene, set)] : [builder, funnel];
}
