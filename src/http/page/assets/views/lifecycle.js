// Who is new, back or gone, and on how many days they come.

import { BEFORE, byValue, charted } from "../charts/series.js";
import * as address from "../core/address.js";
import { capital, compact, count, plural } from "../core/format.js";
import { question } from "../core/questions.js";
import { lifecycleCard, STATES } from "../parts/activity.js";
import { ABOUT } from "../parts/definitions.js";
import { card } from "../ui/card.js";
import { chosen, toggles } from "../ui/controls.js";

/** @import { Chart, Series } from "../charts/chart.js" */
/** @import { Answers } from "../core/answers.js" */
/** @import { Scene } from "../core/scene.js" */

/** @param {Scene} scene */
function stickinessCard(scene) {
  /**
   * @param {Answers["stickiness"]} answer
   * @param {Answers["stickiness"] | null} before
   * @returns {Chart}
   */
  function describe({ rows }, before) {
    const spans = [...new Set(rows.map((row) => row.days))];
    /** @param {typeof rows} own */
    function valuesOf(own) {
      const known = new Map(own.map((row) => [row.days, row.users]));
      return spans.map((days) => known.get(days));
    }
    /** @type {Series[]} */
    const series = [];
    for (const [value, own] of byValue(rows, (row) => row.users)) {
      series.push({ name: value || capital(scene.noun), values: valuesOf(own) });
    }
    if (before) {
      series.push({ name: BEFORE, values: valuesOf(before.rows), isBefore: true });
    }
    const labels = spans.map((days) => ({ long: plural(days, "day"), short: plural(days, "day") }));
    return { title: "Stickiness", kind: "bars", axis: "Active on", labels, series, write: count, writeTick: compact };
  }

  return card(scene, {
    id: "stickiness",
    title: "Stickiness",
    about: ABOUT.stickiness,
    compares: !address.get("by"),
    question: question(scene, "stickiness"),
    ...charted(describe),
  });
}

/** @param {Scene} scene */
export function render(scene) {
  const parts = [lifecycleCard(scene, {})];
  if (address.get("by") || address.get("compare")) {
    const states = toggles(
      "State",
      "state",
      STATES.map((state) => [state, capital(state)]),
    );
    parts.push(lifecycleCard(scene, { state: chosen("state", STATES), controls: [states] }));
  }
  return [...parts, stickinessCard(scene)];
}
