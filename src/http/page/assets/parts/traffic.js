// Cards of visitors and pages, for the overview and for their own view.

import { meter } from "../charts/meter.js";
import { charted, overTime } from "../charts/series.js";
import * as address from "../core/address.js";
import { addDays } from "../core/dates.js";
import { h, name } from "../core/dom.js";
import { count, estimate, days as writeDays } from "../core/format.js";
import { ask, question } from "../core/questions.js";
import { card } from "../ui/card.js";
import { blank } from "../ui/notices.js";
import { numberColumns, table } from "../ui/table.js";
import { ABOUT } from "./definitions.js";

/** @import { Answers } from "../core/answers.js" */
/** @import { Child } from "../core/dom.js" */
/** @import { Question } from "../core/questions.js" */
/** @import { Scene } from "../core/scene.js" */

/**
 * @param {Scene} scene
 * @param {object} options
 * @param {string} options.title
 * @param {"uniques" | "views"} options.metric
 * @param {Question<"uniques">} options.asked
 * @param {boolean} [options.isHalf]
 * @param {Child[]} [options.controls]
 */
export function visitorsCard(scene, { title, metric, asked, isHalf, controls }) {
  const write = metric === "uniques" ? estimate : count;
  return card(scene, {
    id: "visitors",
    title,
    about: metric === "uniques" ? ABOUT.visitors : ABOUT.views,
    isHalf,
    controls,
    compares: !asked.parameters.has("by"),
    question: asked,
    ...charted((/** @type {Answers["uniques"]} */ { rows }, /** @type {Answers["uniques"] | null} */ before) =>
      overTime(scene, { title, rows, before: before?.rows, pick: (row) => row[metric], write }),
    ),
  });
}

/**
 * Says that the ranking is unknown, and offers the days for which it is known.
 * @param {Scene} scene
 */
async function expiredPages(scene) {
  // Any one page's days are null just where the pages are not known.
  const probe = question(scene, "uniques", { without: ["event", "by"], set: { period: "day", page: "/" } });
  const { rows } = await ask(scene, probe).catch(() => ({ rows: [] }));
  const lastUnknown = rows.findLast((row) => row.views === null)?.window;
  const last = scene.range?.last ?? "";
  const title = "The pages of some of these days are not known";
  if (!lastUnknown || lastUnknown >= last) {
    return blank(title, "They have expired, or lack what the filter needs. Choose more recent days.");
  }
  const first = addDays(lastUnknown, 1);
  const href = address.link({ from: first, to: last, period: null });
  return blank(
    title,
    "They have expired, or lack what the filter needs. ",
    h("a", { href }, `Show ${writeDays({ first, last })}`),
  );
}

/**
 * @param {Scene} scene
 * @param {{ limit: string, isHalf?: boolean, controls?: Child[] }} options
 */
export function pagesCard(scene, { limit, isHalf, controls }) {
  /** @param {Answers["pages"]} answer */
  function draw({ rows }) {
    if (rows === null) {
      return expiredPages(scene);
    }
    if (rows.length === 0) {
      return blank("No page was visited", "Choose other days, or send events that have a page and a visitor_id.");
    }
    const most = Math.max(...rows.map((row) => row.uniques));
    return table("Top pages", [{ title: "Page" }, ...numberColumns("Visitors", "Views")], rows, (row) => {
      const href = address.link({ view: "visitors", page: row.page, of: null });
      return [meter(row.uniques / most, h("a", { href }, name(row.page))), estimate(row.uniques), count(row.views)];
    });
  }

  return card(scene, {
    id: "pages",
    title: "Top pages",
    about: ABOUT.pages,
    isHalf,
    controls,
    question: question(scene, "pages", { set: { limit } }),
    draw,
  });
}
