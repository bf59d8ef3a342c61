// Who comes back: the average as curves, and every cohort as a triangle.

import { triangle } from "../charts/triangle.js";
import * as address from "../core/address.js";
import { h } from "../core/dom.js";
import { cohortSegment, segmentLink } from "../core/drill.js";
import { count, percent, plural, ratio } from "../core/format.js";
import { ABOUT } from "../parts/definitions.js";
import { ANY, curvesCard, retentionQuestion, returnEvent } from "../parts/retention.js";
import { card } from "../ui/card.js";
import * as choices from "../ui/choices.js";
import { addressSelect, chosen, row, select, toggles } from "../ui/controls.js";
import { valuePicker } from "../ui/picker.js";

/** @import { Scene } from "../core/scene.js" */
/** @import { Options } from "../ui/controls.js" */

/**
 * One choice sets either `periods` or `brackets`, as the API takes only one.
 * @param {Scene} scene
 */
function columnsControl({ period }) {
  /** @type {Options} */
  const options = [["", "Default"]];
  for (const number of [7, 14, 30, 60, 90]) {
    options.push([`periods=${number}`, plural(number, period)]);
  }
  for (const spans of ["1,7,30", "1-7,8-14,15-30"]) {
    options.push([`brackets=${spans}`, `${period}s ${spans.replaceAll(",", ", ")}`]);
  }
  const given = ["brackets", "periods"].find(address.get);
  return select("Columns", options, given ? `${given}=${address.get(given)}` : "", (choice) => {
    const [parameter, value = ""] = choice.split("=");
    address.go({ periods: parameter === "periods" ? value : null, brackets: parameter === "brackets" ? value : null });
  });
}

/** @param {Scene} scene */
function settings(scene) {
  const controls = row(
    addressSelect("Cohort", "cohort", [
      ["", "First time"],
      ["active", "All who were active"],
    ]),
    valuePicker({
      label: "Came back to",
      current: returnEvent(),
      fallback: "Any event",
      choices: () => choices.events(scene, ANY),
      pick: (event) => address.go({ return_event: event }),
    }),
    !address.get("brackets") &&
      addressSelect("When", "mode", [
        ["", `In that ${scene.period}`],
        ["unbounded", "Then or later"],
      ]),
    columnsControl(scene),
  );
  return h("section", { class: "settings", "aria-label": "Retention settings" }, controls);
}

/** @param {Scene} scene */
function cohortsCard(scene) {
  const isShare = chosen("cells", ["shares", "counts"]) === "shares";
  const cells = toggles("Cells", "cells", [
    ["shares", "Shares"],
    ["counts", "Counts"],
  ]);
  return card(scene, {
    id: "cohorts",
    title: "Cohorts",
    about: ABOUT.retention,
    controls: [cells],
    question: retentionQuestion(scene),
    draw: (answer, _, asked) =>
      triangle(scene, {
        title: "Cohorts",
        answer,
        cellsOf: ({ retained, size }) => retained.map((users) => (isShare ? ratio(users, size) : users)),
        write: isShare ? percent : count,
        writeAverage: percent,
        averageName: "Average",
        isShaded: true,
        detail: ({ retained, size }, column) => `${count(retained[column] ?? 0)} of ${count(size ?? 0)}`,
        linkTo(cohort, column) {
          const segment = cohortSegment(scene, asked, cohort, column === undefined ? column : answer.columns[column]);
          return segment && segmentLink(segment);
        },
      }),
  });
}

/** @param {Scene} scene */
export function render(scene) {
  return [settings(scene), curvesCard(scene, retentionQuestion(scene), false), cohortsCard(scene)];
}
