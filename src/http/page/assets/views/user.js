// One user: streaks, a calendar and a timeline.

import { calendar } from "../charts/calendar.js";
import * as address from "../core/address.js";
import { earlier } from "../core/dates.js";
import { form, h, name } from "../core/dom.js";
import * as format from "../core/format.js";
import { ask, question } from "../core/questions.js";
import { ABOUT } from "../parts/definitions.js";
import { card } from "../ui/card.js";
import { addressSelect, field } from "../ui/controls.js";
import { blank, needsAdmin } from "../ui/notices.js";
import { facts, figure, numberColumns, table } from "../ui/table.js";

/** @import { Answers, User, UserEvent } from "../core/answers.js" */
/** @import { Scene } from "../core/scene.js" */

/** @param {string} id */
function lookUp(id) {
  const input = h("input", {
    value: id,
    required: true,
    spellcheck: "false",
    autocapitalize: "off",
    "data-key": "user",
  });
  const submit = h("button", { class: "primary", "data-key": "look-up" }, "Look up");
  const search = form({ class: "editor" }, () => address.go({ user: input.value }), field("User id", input), submit);
  return h("section", { class: "settings", "aria-label": "Look up a user" }, search);
}

/** @param {string | null} day */
function dateOrNone(day) {
  return day ? format.date(day) : "–";
}

/** @param {User} user */
function profile(user) {
  const inDays = (/** @type {number} */ days) => format.plural(days, "day");
  const columns = [{ title: "Earned on" }, { title: "Reward" }, ...numberColumns("Amount", "Streak")];
  const rewards = table("Rewards", columns, user.rewards.toReversed(), (reward) => [
    format.date(reward.day),
    name(reward.kind),
    format.count(reward.amount),
    inDays(reward.streak),
  ]);
  const described = facts([
    ["User", user.user_id],
    ["As of", format.date(user.on)],
    ["First seen", dateOrNone(user.first_seen)],
    ["Last seen", dateOrNone(user.last_seen)],
    ["Active days", figure(user.total_days, format.count)],
    ["Current streak", figure(user.current_streak, inDays)],
    ["Longest streak", figure(user.longest_streak, inDays)],
    ["Online now", user.online ? "Yes" : "No"],
    ["Flags", user.flags.join(", ") || "None"],
    ...Object.entries(user.traits ?? {}),
  ]);
  const earned = h("details", {}, h("summary", {}, format.plural(user.rewards.length, "reward")), rewards);
  return h("div", {}, described, user.rewards.length > 0 && earned);
}

/**
 * @param {Scene} scene
 * @param {string} id
 */
function calendarCard(scene, id) {
  const expired = () => blank("Some of these days have expired", "Choose more recent days.");

  /** @param {Answers["user-days"]} answer */
  function draw({ days, rate, longest_streak }) {
    if (days === null || !scene.range) {
      return expired();
    }
    const summary = facts([
      ["Active days", format.count(days.length)],
      ["Share of days", rate === null ? "–" : format.percent(rate)],
      ["Longest streak", figure(longest_streak, (streak) => format.plural(streak, "day"))],
    ]);
    return h("div", {}, summary, calendar(scene, scene.range, days));
  }

  return card(scene, {
    id: "calendar",
    title: "Calendar",
    about: ABOUT.userDays,
    question: question(scene, "user-days", { id }),
    draw,
    table: ({ days }) =>
      days ? table("Active days", [{ title: "Active on" }], days, (day) => [format.date(day)]) : expired(),
  });
}

/**
 * @param {Scene} scene
 * @param {string} id
 */
function timelineCard(scene, id) {
  const limit = address.get("latest") || "100";

  /** @param {UserEvent} event */
  function cellsOf({ ts, event, page, dimensions, revenue, currency }) {
    const values = Object.entries(dimensions).map((pair) => pair.join(": "));
    const paid = revenue !== null && `${format.money(revenue)} ${currency ?? ""}`.trim();
    return [
      format.moment(ts, scene.catalog.timezone).text,
      name(event),
      name(page ?? ""),
      name(values.join(", ")),
      paid,
    ];
  }

  /** @param {Answers["user-events"]} answer */
  function draw({ rows }) {
    if (rows === null) {
      return blank("These days have no timeline", "It has expired, or keep.timeline was off. Choose more recent days.");
    }
    if (rows.length === 0) {
      return blank("No events in these days", "Choose a longer range.");
    }
    const titles = [`Time, ${scene.catalog.timezone}`, "Event", "Page", "Dimensions"].map((title) => ({ title }));
    const isCut =
      rows.length === Number(limit) &&
      h("p", { class: "note" }, `The latest ${format.count(rows.length)}. There may be earlier ones.`);
    return h("div", {}, table("Timeline", [...titles, ...numberColumns("Revenue")], rows, cellsOf), isCut);
  }

  return card(scene, {
    id: "timeline",
    title: "Timeline",
    about: ABOUT.userEvents,
    controls: [
      addressSelect(
        "Show",
        "latest",
        ["100", "1000", "10000"].map((most) => [most, `Latest ${format.count(Number(most))}`]),
        "100",
      ),
    ],
    question: question(scene, "user-events", { id, set: { limit } }),
    draw,
  });
}

/** @param {Scene} scene */
export function render(scene) {
  if (!scene.isAdmin) {
    return [needsAdmin(scene, "Single users")];
  }
  const id = address.get("user");
  if (!id) {
    const leaders = h("a", { href: address.link({ view: "leaderboards" }) }, "the leaderboards");
    return [
      lookUp(id),
      h(
        "section",
        { class: "card" },
        blank("Enter a user's id", "Or follow one from a segment, or from ", leaders, "."),
      ),
    ];
  }
  const on = scene.range ? earlier(scene.range.last, scene.today) : address.get("to");
  const asked = question(scene, "user", { id, besides: ["range"], set: { on } });
  const rest = [calendarCard(scene, id), timelineCard(scene, id)];
  // An unknown user is told of once, and not by each card.
  ask(scene, asked).catch((error) => {
    for (const part of rest) {
      part.hidden = error.status === 404;
    }
  });
  const first = card(scene, { id: "user", title: "Profile", about: ABOUT.user, question: asked, draw: profile });
  return [lookUp(id), first, ...rest];
}
