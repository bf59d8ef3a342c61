// Who is in a segment: how many, and for an admin, which users.

import * as address from "../core/address.js";
import { h, name } from "../core/dom.js";
import { firstIds } from "../core/downloads.js";
import { count, plural } from "../core/format.js";
import { question } from "../core/questions.js";
import { ABOUT } from "../parts/definitions.js";
import { segmentBuilder } from "../parts/segment-builder.js";
import { card } from "../ui/card.js";
import { row } from "../ui/controls.js";
import { blank, needsAdmin } from "../ui/notices.js";
import { figure } from "../ui/table.js";

/** @import { Answers } from "../core/answers.js" */
/** @import { Scene } from "../core/scene.js" */

const MOST_IDS = 60;

/**
 * @param {Scene} scene
 * @param {string} q
 */
function sizeCard(scene, q) {
  /**
   * @param {string} view
   * @param {string} text
   */
  const narrowing = (view, text) => h("a", { class: "control", href: address.link({ view, segment: q }) }, text);
  return card(scene, {
    id: "segment",
    title: "Size",
    about: ABOUT.segment,
    question: question(scene, "segment", { set: { q } }),
    draw: ({ users }) =>
      h(
        "div",
        { class: "total" },
        h("p", {}, h("strong", { class: "value" }, figure(users, count)), ` ${scene.noun}`),
        users === null &&
          h("p", { class: "note" }, "Some of the days that it needs have expired. Choose more recent ones."),
        row(
          narrowing("trends", "Their trends"),
          narrowing("retention", "Their retention"),
          narrowing("revenue", "Their revenue"),
        ),
      ),
  });
}

/** @param {Answers["segment-users"]} answer */
function idList({ ids, count: all, guests }) {
  const leftOut = guests > 0 ? ` Left out, as they have no id to list: ${plural(guests, "guest")}.` : "";
  if (all === 0) {
    return blank("No user is in this segment", leftOut || "Take a condition away, or choose a longer range.");
  }
  const items = ids.map((user) => h("li", {}, h("a", { href: address.link({ view: "user", user }) }, name(user))));
  const extent =
    all > ids.length
      ? `The first ${ids.length} of ${count(all)} users. The CSV has them all.`
      : `${plural(all, "user")}.`;
  return h("div", {}, h("ul", { class: "ids" }, ...items), h("p", { class: "note" }, extent, leftOut));
}

/**
 * @param {Scene} scene
 * @param {string} q
 */
function usersCard(scene, q) {
  if (!scene.isAdmin) {
    return needsAdmin(scene, "A segment's ids");
  }
  return card(scene, {
    id: "members",
    title: "Users",
    about: ABOUT.segmentUsers,
    question: question(scene, "segment-users", { set: { q } }),
    read: (asked) => firstIds(asked, MOST_IDS, scene.signal),
    draw: idList,
  });
}

/** @param {Scene} scene */
export function render(scene) {
  const q = address.get("q");
  if (!q) {
    const advice = blank(
      "Add a condition",
      "A segment is a group that you can count, list, and narrow any other view to.",
    );
    return [segmentBuilder(scene), h("section", { class: "card" }, advice)];
  }
  return [segmentBuilder(scene), sizeCard(scene, q), usersCard(scene, q)];
}
