// Visitors, their pages and their sessions.

import { charted, overTime } from "../charts/series.js";
import * as address from "../core/address.js";
import { h } from "../core/dom.js";
import { compact, count, duration, estimate, percent, ratio, roundPercent } from "../core/format.js";
import { question } from "../core/questions.js";
import { ABOUT } from "../parts/definitions.js";
import { pagesCard, visitorsCard } from "../parts/traffic.js";
import { card } from "../ui/card.js";
import * as choices from "../ui/choices.js";
import { addressSelect, chip, chosen, row, toggles, topSelect } from "../ui/controls.js";
import { notice } from "../ui/notices.js";
import { addPicker } from "../ui/picker.js";
import { soFar, tile, tiles } from "../ui/tile.js";

/** @import { Answers, Figure } from "../core/answers.js" */
/** @import { Filter } from "../core/questions.js" */
/** @import { Scene } from "../core/scene.js" */

/** @typedef {Answers["sessions"]["total"]} Sessions */

const COUNTED = { visitor: "Visitors", ip: "IP addresses", device: "Devices" };

/**
 * Without sessions there is nothing to average, which is not the same as unknown.
 * @param {Figure} sum
 * @param {Figure} sessions
 */
function forEachSession(sum, sessions) {
  return sessions === 0 ? undefined : ratio(sum, sessions);
}

const SESSION_FIGURES = {
  sessions: {
    title: "Sessions",
    about: ABOUT.sessions,
    pick: (/** @type {Sessions} */ { sessions }) => sessions,
    write: count,
    writeTick: compact,
  },
  bounces: {
    title: "Bounce rate",
    about: ABOUT.bounces,
    pick: (/** @type {Sessions} */ { bounces, sessions }) => forEachSession(bounces, sessions),
    write: percent,
    writeTick: roundPercent,
  },
  length: {
    title: "Session length",
    about: ABOUT.sessionLength,
    pick: (/** @type {Sessions} */ { seconds, sessions }) => forEachSession(seconds, sessions),
    write: duration,
    writeTick: duration,
  },
};

/** A page's visitors are known only by their visitor ids. */
function counted() {
  return address.get("page") ? "visitor" : chosen("of", ["visitor", "ip", "device"]);
}

/**
 * @param {Scene} scene
 * @param {Filter[]} besides
 */
function visitorsQuestion(scene, besides = []) {
  const page = address.getAll("page");
  const set = { page, of: counted() === "visitor" ? null : counted() };
  return question(scene, "uniques", { without: page.length > 0 ? ["event", "by"] : [], besides, set });
}

/** @param {Scene} scene */
function settings(scene) {
  const pages = address.getAll("page");
  const remove = (/** @type {string} */ page) => address.go({ page: pages.filter((other) => other !== page) });
  const controls = row(
    pages.length === 0 && addressSelect("Tell apart by", "of", Object.entries(COUNTED), "visitor"),
    ...pages.map((page) => chip(`page: ${page}`, () => remove(page), "Only a page")),
    addPicker({
      label: "Only a page",
      choices: () => [],
      later: () => choices.pages(scene),
      typed: choices.plain,
      pick: (page) => address.go({ page: [...pages, page] }),
    }),
  );
  const limit = pages.length > 0 && notice("warning", "Sessions and top pages do not follow the choice of pages.");
  return h("section", { class: "settings", "aria-label": "Visitor settings" }, controls, limit);
}

/** @param {Scene} scene */
function totals(scene) {
  const common = { question: visitorsQuestion(scene, ["by"]), note: soFar };
  const ofSessions = Object.values(SESSION_FIGURES).map(({ title, about, pick, write }) =>
    tile(scene, {
      title,
      about,
      question: question(scene, "sessions", { besides: ["by"] }),
      pick: (answer) => pick(answer.total),
      write,
      note: soFar,
    }),
  );
  const title = COUNTED[counted()];
  return tiles(
    tile(scene, { ...common, title, about: ABOUT.visitors, pick: (answer) => answer.total.uniques, write: estimate }),
    tile(scene, { ...common, title: "Views", about: ABOUT.views, pick: (answer) => answer.total.views }),
    ...ofSessions,
  );
}

/** @param {Scene} scene */
function sessionsCard(scene) {
  const figures = SESSION_FIGURES[chosen("session", ["sessions", "bounces", "length"])];
  const split = address.get("split");
  const controls = [
    toggles(
      "Figure",
      "session",
      Object.entries(SESSION_FIGURES).map(([key, { title }]) => [key, title]),
    ),
    addressSelect("Split by", "split", [
      ["", address.get("by") ? "The breakdown" : "Nothing"],
      ["entry_page", "Entry page"],
      ["exit_page", "Exit page"],
    ]),
  ];
  return card(scene, {
    id: "sessions",
    title: figures.title,
    about: figures.about,
    controls,
    compares: !address.get("by") && !split,
    question: question(scene, "sessions", split ? { without: ["by"], set: { by: split } } : {}),
    ...charted((/** @type {Answers["sessions"]} */ { rows }, /** @type {Answers["sessions"] | null} */ before) =>
      overTime(scene, { ...figures, rows, before: before?.rows, size: (each) => each.sessions }),
    ),
  });
}

/** @param {Scene} scene */
export function render(scene) {
  const metric = chosen("traffic", ["uniques", "views"]);
  const metrics = toggles("Figure", "traffic", [
    ["uniques", COUNTED[counted()]],
    ["views", "Views"],
  ]);
  const length = topSelect("pages");
  return [
    settings(scene),
    totals(scene),
    visitorsCard(scene, {
      title: metric === "views" ? "Views" : COUNTED[counted()],
      metric,
      asked: visitorsQuestion(scene),
      controls: [metrics],
    }),
    pagesCard(scene, { limit: address.get("pages") || "10", controls: [length] }),
    sessionsCard(scene),
  ];
}
