// The users with the most active days, and with the longest streaks.

import { meter } from "../charts/meter.js";
import { nobody } from "../charts/series.js";
import * as address from "../core/address.js";
import { h, name } from "../core/dom.js";
import { count } from "../core/format.js";
import { question } from "../core/questions.js";
import { ABOUT } from "../parts/definitions.js";
import { card } from "../ui/card.js";
import { row, topSelect } from "../ui/controls.js";
import { blank, needsAdmin } from "../ui/notices.js";
import { numberColumns, table } from "../ui/table.js";

/** @import { Answers } from "../core/answers.js" */
/** @import { Scene } from "../core/scene.js" */

/**
 * @param {Scene} scene
 * @param {"days" | "streak"} by
 * @param {string} title
 * @param {string} about
 */
function leadersCard(scene, by, title, about) {
  /** @param {Answers["leaderboard"]} answer */
  function draw({ rows }) {
    if (rows === null) {
      return blank("Some of these days have expired", "Choose more recent days.");
    }
    if (rows.length === 0) {
      return nobody();
    }
    const most = rows[0]?.value ?? 1;
    return table(title, [{ title: "Rank" }, { title: "User" }, ...numberColumns("Days")], rows, (leader) => {
      const href = address.link({ view: "user", user: leader.user_id });
      return [
        String(leader.rank),
        meter(leader.value / most, h("a", { href }, name(leader.user_id))),
        count(leader.value),
      ];
    });
  }

  const set = { by, limit: address.get("leaders") || "10" };
  return card(scene, {
    id: by,
    title,
    about,
    isHalf: true,
    question: question(scene, "leaderboard", { set }),
    draw,
  });
}

/** @param {Scene} scene */
export function render(scene) {
  if (!scene.isAdmin) {
    return [needsAdmin(scene, "Leaderboards")];
  }
  const length = topSelect("leaders");
  return [
    h("section", { class: "settings", "aria-label": "Leaderboard settings" }, row(length)),
    leadersCard(scene, "days", "Most active days", ABOUT.mostDays),
    leadersCard(scene, "streak", "Longest streaks", ABOUT.longestStreak),
  ];
}
