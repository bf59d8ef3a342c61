// What people pay, and what a cohort is worth over time.

import { curves } from "../charts/curves.js";
import { charted, overTime } from "../charts/series.js";
import { triangle } from "../charts/triangle.js";
import * as address from "../core/address.js";
import { h, name } from "../core/dom.js";
import { cohortSegment, segmentLink } from "../core/drill.js";
import { averageMoney, compact, count, money } from "../core/format.js";
import { question } from "../core/questions.js";
import { ABOUT } from "../parts/definitions.js";
import { card } from "../ui/card.js";
import { chip, chosen, row, toggles } from "../ui/controls.js";
import { blank } from "../ui/notices.js";
import { soFar, tile, tiles } from "../ui/tile.js";

/** @import { Answers } from "../core/answers.js" */
/** @import { Scene } from "../core/scene.js" */

const FIGURES = {
  revenue: { title: "Revenue", about: ABOUT.revenue, write: money },
  payments: { title: "Payments", about: ABOUT.payments, write: count },
  payers: { title: "Payers", about: ABOUT.payers, write: count },
};
const KEYS = /** @type {const} */ (["revenue", "payments", "payers"]);

/**
 * Where there are several currencies, the API refuses and lists them. That list is the only one there is.
 * @param {unknown} error
 */
function currenciesIn(error) {
  const listed =
    error instanceof Error && /^currency: these days hold (.*), and nothing is converted/.exec(error.message);
  return listed ? listed[1]?.split(", ") : undefined;
}

/** @param {unknown} error */
function askForCurrency(error) {
  const links = currenciesIn(error)?.map((currency) =>
    h("a", { class: "control", href: address.link({ currency }) }, name(currency)),
  );
  return (
    links &&
    h(
      "div",
      { class: "currencies" },
      blank("Choose a currency", "These days hold several, and nothing is converted."),
      row(...links),
    )
  );
}

/**
 * @param {string} title
 * @param {string | null} currency
 */
function inCurrency(title, currency) {
  return currency && currency !== "(none)" ? `${title}, ${currency}` : title;
}

/** @param {Scene} scene */
function totals(scene) {
  const set = { currency: address.get("currency") };
  const each = KEYS.map((key) =>
    tile(scene, {
      ...FIGURES[key],
      question: question(scene, "revenue", { besides: ["by"], set }),
      pick: (answer) => answer.total[key],
      note: (answer) => soFar(answer, key === "revenue" && answer.currency ? `In ${answer.currency}` : undefined),
      remedy: (error) => currenciesIn(error) && h("p", { class: "note" }, "Choose a currency below"),
    }),
  );
  return tiles(...each);
}

/** @param {Scene} scene */
function revenueCard(scene) {
  const key = chosen("paid", KEYS);
  const { title, about, write } = FIGURES[key];
  return card(scene, {
    id: "revenue",
    title,
    about,
    controls: [
      toggles(
        "Figure",
        "paid",
        KEYS.map((each) => [each, FIGURES[each].title]),
      ),
    ],
    compares: !address.get("by"),
    question: question(scene, "revenue", { set: { currency: address.get("currency") } }),
    remedy: askForCurrency,
    ...charted((/** @type {Answers["revenue"]} */ answer, /** @type {Answers["revenue"] | null} */ before) =>
      overTime(scene, {
        title: key === "revenue" ? inCurrency(title, answer.currency) : title,
        rows: answer.rows,
        before: before?.rows,
        pick: (each) => each[key],
        write,
        kind: address.get("by") ? "lines" : "bars",
      }),
    ),
  });
}

/** @param {Scene} scene */
function lifetimeCards(scene) {
  const common = {
    about: ABOUT.ltv,
    question: question(scene, "ltv", { set: { currency: address.get("currency") } }),
    remedy: askForCurrency,
  };
  const average = card(scene, {
    ...common,
    id: "ltv",
    title: "Lifetime value for each person",
    compares: !address.get("by"),
    ...charted((/** @type {Answers["ltv"]} */ answer, /** @type {Answers["ltv"] | null} */ before) =>
      curves(scene, {
        title: inCurrency("Lifetime value", answer.currency),
        answer,
        before,
        write: averageMoney,
        writeTick: compact,
      }),
    ),
  });
  const cohorts = card(scene, {
    ...common,
    id: "paid",
    title: "Revenue by cohort",
    draw: (answer, _, asked) =>
      triangle(scene, {
        title: "Revenue by cohort",
        answer,
        cellsOf: (cohort) => cohort.revenue,
        write: money,
        writeAverage: averageMoney,
        averageName: inCurrency("For each person", answer.currency),
        linkTo(cohort, column) {
          const segment = column === undefined ? cohortSegment(scene, asked, cohort) : null;
          return segment && segmentLink(segment, { who: "people" });
        },
      }),
  });
  return [average, cohorts];
}

/** @param {Scene} scene */
export function render(scene) {
  const parts = [totals(scene), revenueCard(scene), ...lifetimeCards(scene)];
  const currency = address.get("currency");
  if (!currency) {
    return parts;
  }
  const chosenCurrency = chip(`currency: ${currency}`, () => address.go({ currency: null }), "paid-revenue");
  return [h("section", { class: "settings", "aria-label": "Revenue settings" }, row(chosenCurrency)), ...parts];
}
