// Whether events are arriving, and which records were turned away.

import * as address from "../core/address.js";
import { get } from "../core/api.js";
import { curl } from "../core/commands.js";
import { h } from "../core/dom.js";
import { bytes, count, moment } from "../core/format.js";
import { question } from "../core/questions.js";
import { ABOUT } from "../parts/definitions.js";
import { ingestNotices } from "../ui/banner.js";
import { card } from "../ui/card.js";
import { command } from "../ui/command.js";
import { addressSelect } from "../ui/controls.js";
import { blank, failure, needsAdmin } from "../ui/notices.js";
import { definition, load } from "../ui/part.js";
import { facts, numberColumns, table } from "../ui/table.js";

/** @import { Answers, Ingest } from "../core/answers.js" */
/** @import { Scene } from "../core/scene.js" */

/** @param {Scene} scene */
function ingestCard(scene) {
  async function draw() {
    /** @type {Ingest} */
    const ingest = await get("ingest", scene.signal);
    const trouble = ingestNotices(ingest);
    const state = trouble.length === 0 ? h("span", { class: "healthy" }, "No trouble reported") : "Needs attention";
    const described = facts([
      ["State", state],
      ["Lag, in records", count(ingest.lag)],
      ["Store on disk", bytes(ingest.store_bytes)],
    ]);
    return [
      described,
      trouble.length > 0 &&
        h("p", { class: "note" }, "Pass the message at the top of the page to whoever runs Tallyfold."),
    ];
  }

  const body = h("div", { class: "body" });
  load(scene, body, draw, failure);
  const about = definition("Ingest", ABOUT.ingest, () => [command(curl("ingest", scene.access))]);
  const header = h("header", {}, h("div", { class: "title" }, h("h2", {}, "Ingest"), about));
  return h("section", { id: "ingest", class: "card", "aria-label": "Ingest" }, header, body);
}

/** @param {Record<string, number>} byReason */
function sum(byReason) {
  return Object.values(byReason).reduce((total, records) => total + records, 0);
}

/**
 * @param {Scene} scene
 * @param {Answers["status"]} status
 */
function statusFacts({ catalog }, status) {
  const described = facts([
    ["Accepted", count(status.events)],
    ["Rejected", count(sum(status.rejected))],
    ["Skipped", count(sum(status.skipped))],
    ["Known users", count(status.users)],
    ["Guests", count(status.guests ?? 0)],
    ["Linked ids", count(status.links ?? 0)],
    ["Series", count(status.series)],
    [
      `Newest event, ${catalog.timezone}`,
      status.newest_event ? moment(status.newest_event, catalog.timezone).text : "None",
    ],
  ]);
  const reasons = [];
  for (const [outcome, byReason] of Object.entries({ Rejected: status.rejected, Skipped: status.skipped })) {
    for (const [reason, records] of Object.entries(byReason)) {
      if (records > 0) {
        reasons.push([outcome, reason, count(records)]);
      }
    }
  }
  const columns = [{ title: "Outcome" }, { title: "Reason" }, ...numberColumns("Records")];
  return h("div", {}, described, reasons.length > 0 && table("Reasons", columns, reasons, (cells) => cells));
}

/** @param {Scene} scene */
function rejectedCard(scene) {
  if (!scene.isAdmin) {
    return needsAdmin(scene, "Rejected records");
  }

  /** @param {Answers["rejected"]} answer */
  function draw({ rows }) {
    if (rows.length === 0) {
      return blank("No record was rejected", "One that cannot be read would be listed here, with the reason.");
    }
    const items = rows.map(({ at, source, position, reason, record }) => {
      const origin = `${moment(at, scene.catalog.timezone).text} · ${source} ${position}`;
      return h("li", {}, h("strong", {}, reason), h("span", { class: "note" }, origin), h("code", {}, record));
    });
    return h("ol", { class: "records" }, ...items);
  }

  const set = { limit: address.get("records") || "20" };
  return card(scene, {
    id: "rejected",
    title: "Rejected records",
    about: ABOUT.rejected,
    controls: [
      addressSelect(
        "Show",
        "records",
        ["20", "100", "1000"].map((limit) => [limit, `Latest ${limit}`]),
        "20",
      ),
    ],
    question: question(scene, "rejected", { set }),
    draw,
  });
}

/** @param {Scene} scene */
export function render(scene) {
  const records = card(scene, {
    id: "status",
    title: "Records",
    about: ABOUT.status,
    question: question(scene, "status"),
    draw: (status) => statusFacts(scene, status),
  });
  return [ingestCard(scene), records, rejectedCard(scene)];
}
