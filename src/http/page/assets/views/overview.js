// The main figures on one screen.

import * as address from "../core/address.js";
import { earlier } from "../core/dates.js";
import * as format from "../core/format.js";
import { question } from "../core/questions.js";
import { activeCard, lifecycleCard } from "../parts/activity.js";
import { ABOUT } from "../parts/definitions.js";
import { curvesCard } from "../parts/retention.js";
import { pagesCard, visitorsCard } from "../parts/traffic.js";
import { soFar, tile, tiles } from "../ui/tile.js";

/** @import { Days } from "../core/dates.js" */
/** @import { Scene } from "../core/scene.js" */

/**
 * The last of them that has begun.
 * @param {Scene} scene
 * @param {Days | null} days
 */
function lastDayOf(scene, days) {
  const day = days && earlier(days.last, scene.today);
  return day ? { first: day, last: day } : null;
}

/**
 * Those who were active in so many days, up to the end of the range.
 * @param {Scene} scene
 * @param {string} title
 * @param {number} span
 */
function activeTile(scene, title, span) {
  const set = { period: "day", rolling: String(span) };
  return tile(scene, {
    title,
    about: span === 1 ? ABOUT.activeOnDay : ABOUT.rolling,
    question: question(scene, "active", { days: lastDayOf(scene, scene.range), besides: ["by"], set }),
    before: lastDayOf(scene, scene.before),
    pick: (answer) => answer.rows[0]?.users,
    note(answer) {
      const day = format.shortDate(answer.rows[0]?.window ?? "");
      return soFar(answer, span === 1 ? day : `${span} days to ${day}`);
    },
  });
}

/** @param {Scene} scene */
export function render(scene) {
  const visitors = question(scene, "uniques");
  const retention = question(scene, "retention", { set: { return_event: address.get("event") } });
  return [
    tiles(
      activeTile(scene, "Daily active", 1),
      activeTile(scene, "Weekly active", 7),
      activeTile(scene, "Monthly active", 30),
      tile(scene, {
        title: "Visitors",
        about: ABOUT.visitors,
        question: question(scene, "uniques", { besides: ["by"] }),
        pick: (answer) => answer.total.uniques,
        write: format.estimate,
        note: soFar,
      }),
      tile(scene, {
        title: "Online",
        about: ABOUT.online,
        question: question(scene, "online", { besides: ["by"] }),
        pick: (answer) => answer.users,
        note: () => "Last 5 minutes",
        compares: false,
      }),
    ),
    activeCard(scene),
    lifecycleCard(scene, { isHalf: true }),
    curvesCard(scene, retention, true),
    visitorsCard(scene, { title: "Visitors", metric: "uniques", asked: visitors, isHalf: true }),
    pagesCard(scene, { limit: "7", isHalf: true }),
  ];
}
